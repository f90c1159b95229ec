"""Everything that a fit leaves behind. It is all that a model needs, and all that is saved."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack
from scipy.sparse.csgraph import connected_components

from purlrec.arrays import Floats, Ints, column_counts, row_counts, stored_at, unit_rows
from purlrec.data.baskets import Guests
from purlrec.data.catalog import Catalog
from purlrec.data.context import Context
from purlrec.data.events import Events, UndatedEvents
from purlrec.data.ids import Vocabulary
from purlrec.data.log import Log
from purlrec.data.reading import Reading
from purlrec.data.report import ReadReport
from purlrec.data.side_features import Features
from purlrec.data.sources import Sources
from purlrec.data.titles import Titles
from purlrec.data.train_data import TrainData
from purlrec.errors import InputError
from purlrec.models.records import FitFigures, UpdateRecord
from purlrec.pu.calibration import Calibration, capped, given_the_log
from purlrec.pu.prior import PriorEstimate
from purlrec.scoring.base import Queries, Scorer
from purlrec.scoring.carts import Carts, WithCarts
from purlrec.scoring.cold_start import ColdItems, ColdUsers, WithColdItems, WithColdUsers
from purlrec.scoring.exposure import Exposure, WithExposure
from purlrec.scoring.popular import Popular, WithFallback
from purlrec.scoring.recency import TimeParameters
from purlrec.scoring.together import BasketCounts
from purlrec.solvers.relevance import column_weights
from purlrec.training.accuracy import Accuracy
from purlrec.training.context import TrainContext
from purlrec.training.trainer import Fit


@dataclass(frozen=True, eq=False)
class FeatureSide:
    """The features that a model keeps of its users, or of its items."""

    features: Features
    weights: np.ndarray
    """How much each column of the table counts in a product of two rows. 0 leaves it out."""

    @classmethod
    def whole(cls, features: Features) -> Self:
        return cls(features, np.ones(len(features.encoding.columns)))

    @classmethod
    def relevant(cls, features: Features, ids: Vocabulary, interactions: csr_array) -> Self:
        """Columns count by how much they say of `interactions`, which has a row for each id."""
        widths = [column.width for column in features.encoding.columns]
        weights = column_weights(features.aligned(ids), widths, interactions)
        return cls(features, weights / (weights.sum() or 1))

    @property
    def used_columns(self) -> list[str]:
        columns = zip(self.features.encoding.columns, self.weights, strict=True)
        return [column.name for column, weight in columns if weight]

    @property
    def width(self) -> int:
        """The number of features in the columns that count."""
        columns = zip(self.features.encoding.columns, self.weights, strict=True)
        return sum(column.width for column, weight in columns if weight)

    def matrix(self, ids: Vocabulary) -> csr_array:
        """What the solvers see: a row for each id, of the columns that count."""
        widths = [column.width for column in self.features.encoding.columns]
        scales = np.repeat(np.sqrt(self.weights), widths).astype(np.float32)
        matrix = self.features.aligned(ids) @ diags_array(scales, format="csr")[:, scales > 0]
        matrix.sort_indices()
        return matrix


@dataclass(frozen=True, eq=False)
class StoredRows:
    """What a model keeps of its log besides the pairs, so that more rows can be added later."""

    counts: np.ndarray | None
    """For each positive, or None if all are 1. This and the next two are as in `Log`."""
    weights: np.ndarray | None
    events: Events | None
    usual_amount: float | None
    """See `Confidence`."""
    fingerprints: list[str]
    """Of the log that was fitted, and then of each update. Empty until the first of these."""
    fitted_positives: int
    fitted_day: float | None
    """The last moment of the log that was fitted."""
    written_days: np.ndarray | None = None
    """Each event's day as an update gave it, if `events` has clipped some, as at the clock."""
    sources: Sources | None = None
    undated: UndatedEvents | None = None

    @classmethod
    def of(cls, log: Log, usual_amount: float | None) -> Self:
        return cls(
            counts=None if (log.counts.data == 1).all() else log.counts.data,
            weights=log.weights,
            events=log.events,
            usual_amount=usual_amount,
            fingerprints=[],
            fitted_positives=log.positives,
            fitted_day=None if log.events is None else float(log.events.days.max()),
            sources=log.sources,
            undated=log.undated,
        )

    @property
    def any_events(self) -> Events | UndatedEvents | None:
        return self.events or self.undated

    def after_update(self, log: Log, fingerprints: list[str]) -> Self:
        """`log` has the old rows and the new."""
        return replace(
            self.of(log, self.usual_amount),
            fingerprints=fingerprints,
            fitted_positives=self.fitted_positives,
            fitted_day=self.fitted_day,
            written_days=None if log.written is None else log.written.days,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelState:
    users: Vocabulary
    items: Vocabulary
    interactions: csr_array
    """Each positive's confidence weight."""
    trained: Scorer
    popular: Popular
    """The scores for users with no history."""
    score_range: Sequence[float]
    """See `Trainer.score_range`."""
    parameters: Any
    """The Trainer's: the given hyperparameters and the chosen ones."""
    seed: int
    estimate: PriorEstimate
    training_prior: float
    calibration: Calibration | None
    accuracy: dict[str, float]
    tried: list[dict[str, Any]]
    warnings: list[str]
    stored: StoredRows | None
    """None in a file of format 1."""
    time: TimeParameters | None = None
    titles: Titles | None = None
    title_column: str | None = None
    catalog: Catalog | None = None
    """The `items` of the fit and of its updates, which rules read if they are given no other."""
    user_side: FeatureSide | None = None
    item_side: FeatureSide | None = None
    cold_users: ColdUsers | None = None
    cold_items: ColdItems | None = None
    exposure: Exposure | None = None
    """If sources or labels correct the lists. The scores are then chances already."""
    reading: Reading | None = None
    """How the log was read. None for a matrix, and in a file of format 1 or 2."""
    context: Context | None = None
    """The rows that are not positives. Only the negatives, if the Trainer has no use for more."""
    guests: Guests | None = None
    fits: list[FitFigures] = field(default_factory=list)
    """Of the fits that led to this one by --like, and last its own. Empty in an older file."""
    updates: UpdateRecord | None = None
    """None until the first update."""
    is_next: bool = False
    """Whether lists are for each user's next basket."""
    carts: Carts | None = None
    """What ranks for the users of a request who have a cart, if a column named the baskets."""

    @classmethod
    def of(
        cls, fit: Fit[Any], estimate: PriorEstimate, context: TrainContext, /, **rest: Any
    ) -> Self:
        """From what training gave and recorded. `rest` has the fields that come from the log."""
        record = context.record
        figures = FitFigures(rest["stored"].fitted_positives, Accuracy.pooled(record.held_out))
        return cls(
            trained=fit.scorer,
            popular=fit.popular,
            parameters=fit.parameters,
            seed=context.seed,
            estimate=estimate,
            training_prior=fit.training_prior or estimate.working_prior,
            calibration=fit.calibration,
            accuracy=record.accuracy,
            tried=[trial.summary() for trial in record.trials],
            warnings=record.warnings,
            fits=[figures],
            time=fit.time,
            cold_users=fit.cold_users,
            cold_items=fit.cold_items,
            **rest,
        )

    @cached_property
    def data(self) -> TrainData:
        """The positives without their times, the context and the features."""
        return TrainData(
            self.interactions,
            user_features=self.user_side and self.user_side.matrix(self.users),
            item_features=self.item_side and self.item_side.matrix(self.items),
            context=self.context,
            negatives=self.negatives,
        )

    @cached_property
    def negatives(self) -> csr_array | None:
        return None if self.context is None else self.context.negatives(self.interactions)

    @cached_property
    def scorer(self) -> Scorer:
        """The one that every answer comes from."""
        scorer = self.uncorrected if self.exposure is None else self.corrected_by(self.exposure)
        if self.carts is None or self.carts.is_open is None:
            return scorer
        return WithCarts(scorer, self.carts)

    def corrected_by(self, exposure: Exposure) -> WithExposure:
        is_cold_item = np.zeros(len(self.items), bool)
        if self.cold_items is not None:
            is_cold_item[self.cold_items.signals.items] = True
        have_rates = self.cold_users is not None
        return WithExposure(
            self.uncorrected, exposure, self._is_cold_user, have_rates, is_cold_item
        )

    @cached_property
    def uncorrected(self) -> Scorer:
        """For every user and item: by history if there is one, else by features or popularity."""
        scorer: Scorer = WithFallback(self.trained, self.popular)
        if self.cold_users is not None:
            by_features = self.cold_users.scorer(self.data, self.popular if self.time else None)
            scorer = WithColdUsers(scorer, by_features, self._is_cold_user)
        elif self._is_cold_user.any():
            scorer = WithColdUsers(scorer, self.trained, self._is_cold_user)
        if self.cold_items is not None and len(self.cold_items.signals.items):
            scorer = WithColdItems(scorer, self.cold_items, self.data.item_features)
        return scorer

    @property
    def scores_cold_items(self) -> bool:
        """Whether features stand in for an item's positives."""
        return self.cold_items is not None or self.trained.reads_item_features

    @cached_property
    def is_informative(self) -> np.ndarray:
        """Which items say something of a user who has them."""
        is_informative = column_counts(self.known_pairs) > 0
        if self.trained.reads_item_features:
            is_informative |= row_counts(self.data.item_features) > 0
        return is_informative

    @cached_property
    def item_components(self) -> Ints:
        """Two items have the same number if a chain of users and their items links them."""
        pairs, (users, items) = self.known_pairs, self.interactions.shape
        # Items are the first nodes, and each user points to theirs.
        edges = pairs.data, pairs.indices, np.pad(pairs.indptr, (items, 0))
        graph = csr_array(edges, shape=(items + users,) * 2)
        return connected_components(graph, directed=False)[1][:items]

    @cached_property
    def item_directions(self) -> csr_array:
        """Rows of length 1 whose product is two items' cosine: by their users, and by features."""
        sides = (self.interactions > 0).T.tocsr().astype(np.float32), self.data.item_features
        return unit_rows(hstack([unit_rows(rows) for rows in sides if rows is not None], "csr"))

    @cached_property
    def known_pairs(self) -> csr_array:
        """The positives, and any context that the model takes as history."""
        if self.context is None or not self.trained.has_context(self.context.users).any():
            return self.interactions
        return self.interactions + self.context.matrix(self.interactions.shape)

    def is_cold_user(self, rows: Ints) -> np.ndarray:
        """Which users have no history, and features that stand in for it."""
        return self._is_cold_user[rows] & (rows >= 0)

    @cached_property
    def _is_cold_user(self) -> np.ndarray:
        if self.user_side is None or not (self.cold_users or self.trained.reads_user_features):
            return np.zeros(len(self.users), bool)
        assert self.data.user_features is not None
        is_logged, features = self.data.user_counts > 0, abs(self.data.user_features)
        # A feature that no logged user has says nothing.
        has_features = features @ (is_logged @ features) > 0
        return has_features & (self.counts(np.arange(len(self.users))) == 0)

    def log(self) -> Log:
        """The log as it was read, with all updates."""
        stored, pairs = self.stored, self.interactions
        if stored is None:
            if self.time is not None or (pairs.data != 1).any():
                raise InputError(
                    "The model's file has format 1, which kept no times and no weights, and this "
                    "needs them. Fit the model again: --like makes that quick."
                )
            stored = StoredRows(None, None, None, None, [], pairs.nnz, None)
        matrix, account = self._logged_counts, ReadReport("the model", pairs.nnz)
        log = Log(self.users, self.items, matrix, stored.weights, "pandas", account, stored.events)
        log = replace(log, sources=stored.sources, context=self.context)
        log = replace(log, undated=stored.undated, guests=self.guests)
        if stored.events is None or stored.written_days is None:
            return log
        return replace(log, written=replace(stored.events, days=stored.written_days))

    @cached_property
    def _logged_counts(self) -> csr_array:
        """Kept, so that one session does not cost as much as the whole log."""
        pairs, counts = self.interactions, self.stored and self.stored.counts
        counts = np.ones(pairs.nnz, np.float32) if counts is None else counts
        return csr_array((counts, pairs.indices, pairs.indptr), shape=pairs.shape)

    @property
    def has_baskets(self) -> bool:
        """Whether it keeps times, an order or named baskets."""
        return self.stored is not None and self.stored.any_events is not None

    @cached_property
    def basket_counts(self) -> BasketCounts:
        return BasketCounts.of(self.log())

    @cached_property
    def now(self) -> float | None:
        """A timed model's clock: the last moment that it has seen, in days since 1970."""
        events = None if self.time is None else self.log().events
        return None if events is None else float(events.days.max())

    @property
    def looks_ahead(self) -> bool:
        """Whether a probability is of being logged later, and not of being a true positive."""
        return self.time is not None or self.is_next

    @property
    def meaning(self) -> str | None:
        """What the `probability` column is."""
        if self.calibration is None:
            return None
        if self.is_next:
            return "the chance that the item is in the user's next basket, if there is one"
        if self.time is None:
            more = ""
            if self.exposure is not None:
                more = " and its own label rate" if self.exposure.rates else " and the labels"
            return f"the chance that the pair is a true positive, given the log{more}"
        return f"the chance that the pair is logged within the next {self.time.horizon:.4g} days"

    def clip(self, scores: Floats) -> Floats:
        """Scores as they are shown."""
        if not self.score_range or self.exposure is not None:
            return scores
        lowest, highest = self.score_range
        return scores.clip(lowest, highest)

    def queries(self, rows: Ints) -> Queries:
        return Queries.of(self.interactions, rows, self.negatives)

    def counts(self, rows: Ints) -> Ints:
        """How many items each user has logged: see `Scorer.activity`. One at −1 has none."""
        indptr = self.interactions.indptr
        return self.trained.activity(rows, np.where(rows >= 0, indptr[rows + 1] - indptr[rows], 0))

    def is_logged(self, rows: Ints, items: Ints) -> np.ndarray:
        return (stored_at(self.interactions, rows.clip(min=0), items) > 0) & (rows >= 0)

    def is_negative(self, rows: Ints, items: Ints) -> np.ndarray:
        if self.negatives is None:
            return np.zeros(len(rows), bool)
        return (stored_at(self.negatives, rows.clip(min=0), items) > 0) & (rows >= 0)

    def has_history(self, rows: Ints) -> np.ndarray:
        """Which users have a positive, or context that the model reads."""
        return self.counts(rows) > 0

    def probabilities(self, rows: Ints, items: Ints, scores: Floats) -> Floats:
        """See `meaning`. 0 for a negative, and NaN where it is not known."""
        chances = self._chances(rows, items, scores)
        if self.carts is not None and self.carts.is_open is not None:
            in_carts = self.carts.chances(rows, scores)
            chances = np.where(self.carts.are_open(rows), in_carts, chances)
        return np.where(self.is_negative(rows, items), np.float32(0), chances)

    def _chances(self, rows: Ints, items: Ints, scores: Floats) -> Floats:
        if self.calibration is None:
            return np.full(len(rows), np.nan, np.float32)
        if self.exposure is not None:
            return np.where(self.is_logged(rows, items), np.float32(1), capped(scores))
        counts, is_new = self.counts(rows), rows < 0
        if self.cold_users is not None:
            is_new |= self.is_cold_user(rows)
        else:  # An inductive model scores them as it does logged users, on a typical curve.
            counts[self.is_cold_user(rows)] = self.calibration.typical_count
        chances, is_logged = self.calibration.chances(scores, counts), self.is_logged(rows, items)
        if not self.looks_ahead:
            return given_the_log(
                chances, scores, is_new, is_logged, self.estimate.working_label_rate
            )
        return chances if self.trained.repeats else np.where(is_logged, np.float32("nan"), chances)
