"""The base class of every model: from settings to a Trainer, and the verbs of a fitted model.

The reader and pandas are imported where they are used: a list for named users needs neither, and
they would add a third to its process's time.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from threading import Lock
from typing import Any, ClassVar, Self, cast

import numpy as np

import purlrec
from purlrec.arrays import Ints
from purlrec.checks import (
    check_flag,
    check_number,
    check_prior_fits,
    check_seed_and_threads,
    check_whole,
)
from purlrec.data.events import date_text
from purlrec.data.ids import Vocabulary, as_ids
from purlrec.data.log import FrameKind, Log
from purlrec.data.train_data import Confidence
from purlrec.errors import InputError, NotFittedError, warn
from purlrec.io.frames import make_frame
from purlrec.io.inputs import FeaturesLike, Frame, Id, IdsLike, LogLike, TableLike
from purlrec.kernels.pool import Pool
from purlrec.models.description import summary_html
from purlrec.models.fitting import check_memory, fit_state
from purlrec.models.gate import check_gate, compared, raise_or_warn, with_own_accuracy
from purlrec.models.items import audience_table, explanation_table, known_items, similar_table
from purlrec.models.label_sample import sample_table
from purlrec.models.later_order import warn_of_lost_order
from purlrec.models.lists import Columns, ListRequest, list_tables, pair_table, warn_of_fallbacks
from purlrec.models.log_alarms import log_alarms
from purlrec.models.masks import FilterLike, read_audience_masks, read_masks
from purlrec.models.newcomers import fold_in, with_new_ids
from purlrec.models.persistence.archive import FORMAT_VERSION, HEAD_BYTES
from purlrec.models.persistence.model_file import pack_model, unpickle_attributes
from purlrec.models.persistence.saving import check_replaceable, locking, real_path, replace_model
from purlrec.models.record_summary import record_summary
from purlrec.models.registry import MODEL_NAMES
from purlrec.models.rules import CatalogLike, MaxPer, Only, RuleOptions, read_rules
from purlrec.models.sessions import join_session
from purlrec.models.state import ModelState
from purlrec.models.together import together_table
from purlrec.models.update import update_state
from purlrec.progress import takes_progress
from purlrec.training.context import Budget, Progress, TrainContext
from purlrec.training.trainer import Trainer


@dataclass(eq=False)
class _Writes:
    """What keeps a model's updates from undoing each other, in memory and in its files."""

    heads: dict[str, bytes] = field(default_factory=dict)
    """Of each file, by its real path, as the model last loaded or saved it."""
    is_updated: bool = False
    lock: Lock = field(default_factory=Lock)

    def __copy__(self) -> "_Writes":
        return _Writes(dict(self.heads), self.is_updated)


@dataclass(kw_only=True, eq=False)
class Recommender(ABC):
    """A model adds its settings as fields, and turns them into a Trainer.

    Args:
        prior: The share of the grid that is truly positive. Estimated if not given.
        probabilities: False skips the calibration, and leaves that column empty.
        seed: The same seed gives the same model, whatever the number of threads.
        threads: By default, every core that the process may use.
    """

    name: ClassVar[str]
    """In model files and on the command line."""
    by_name: ClassVar[dict[str, type["Recommender"]]] = {}

    prior: float | str | None = None
    probabilities: bool = True
    seed: int = 0
    threads: int | None = None

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls) and not (cls.name in MODEL_NAMES and cls.name in cls.by_name):
            cls.by_name[cls.name] = cls

    def __post_init__(self) -> None:
        self._state: ModelState | None = None
        self._frame_kind: FrameKind = "pandas"
        self._format_version = FORMAT_VERSION
        self._writes = _Writes()

    # Settings

    @abstractmethod
    def make_trainer(self) -> Trainer[Any]:
        """The Trainer for this model's settings."""

    def check_settings(self, log: Log | None = None) -> None:
        """Raise an `InputError` if a setting is wrong in itself, or for this log."""
        check_seed_and_threads(self.seed, self.threads)
        check_flag("probabilities", self.probabilities)
        if self.prior is not None and not self._estimates_own_prior:
            check_number("prior", self.prior, 0, 1, ends="(]")
        if log is not None and self.given_prior is not None:
            check_prior_fits(self.given_prior, log.density)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as in scikit-learn."""
        return {setting.name: getattr(self, setting.name) for setting in fields(self)}

    def set_params(self, **settings: Any) -> Self:
        known = self.get_params()
        for unknown in sorted(settings.keys() - known.keys()):
            raise InputError(
                f"{self.name} has no setting {unknown!r}. It has {', '.join(sorted(known))}."
            )
        vars(self).update(settings)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    @property
    def given_prior(self) -> float | None:
        return None if self.prior is None or isinstance(self.prior, str) else float(self.prior)

    @property
    def confidence(self) -> Confidence:
        """How the positives of a log are weighed."""
        return Confidence()

    @property
    def _estimates_own_prior(self) -> bool:
        return False

    @property
    def _time_limit(self) -> float:
        return math.inf

    # The verbs that change a model

    @takes_progress
    def fit(
        self,
        log: LogLike,
        *,
        labels: TableLike | None = None,
        users: FeaturesLike | None = None,
        items: FeaturesLike | None = None,
        feature_kinds: Mapping[str, str] | None = None,
        like: "Recommender | str | PathLike[str] | None" = None,
        gate: bool | None = False,
        progress: Progress | bool | None = None,
        **options: Any,
    ) -> Self:
        """Learn from a log, starting afresh.

        Args:
            log: Anything that `purlrec.read` takes, or the Log that it returns.
            labels: True answers for random pairs, as in `purlrec.estimate_prior`.
            users: More users for the grid, and their features, as in `purlrec.read`.
            items: More items for the grid, likewise.
            feature_kinds: The kind of some feature columns, in place of the inferred one.
            like: A fitted model of this kind, or its file, whose settings to use with no search.
                The log is read as that model's was. A warning says if the new model, or its log,
                is clearly worse than that one.
            gate: With `like`: raise a `GateError` in place of such a warning, and leave this
                model as it was. None compares nothing, for a log that is meant to differ.
            progress: True for a bar, or a function to call as `progress(stage, done, total)`.
            options: Keywords of `purlrec.read`, which win over those that `like` remembers.
        """
        from purlrec.io.labels import read_labels
        from purlrec.io.remembered import read_like

        self.check_settings()
        budget = Budget(self._time_limit)
        check_gate(gate, like is not None)
        like = like if like is None or isinstance(like, Recommender) else purlrec.load(like)
        earlier = None if like is None else self.state_to_reuse(like)
        rival = None if gate is None else earlier
        trainer = self.make_trainer()
        tables = {"users": users, "items": items, "feature_kinds": feature_kinds}
        log = read_like(log, None if earlier is None else earlier.reading, **tables, **options)
        log.check_positives()
        alarms = [] if rival is None else log_alarms(log, rival)
        raise_or_warn(alarms, bool(gate))
        self.check_settings(log)
        check_memory(trainer, log, self.given_prior is None, has_rank="rank" in self.get_params())
        true_answers = None if labels is None else read_labels(labels, log)
        with Pool(self.threads) as pool:
            context = TrainContext(int(self.seed), pool, cast(Progress | None, progress), budget)
            state = fit_state(
                trainer,
                log,
                context,
                confidence=self.confidence,
                prior=self.given_prior,
                labels=true_answers,
                like=earlier,
                calibrated=self.probabilities,
                measured=rival is not None,
            )
            if rival is not None and like is not None:
                # Settings that are given would replace the earlier ones. Auto's horizon should.
                own = trainer if trainer.uses_times else like.make_trainer()
                rival = with_own_accuracy(rival, own, state, context)
                state = compared(state, log, rival, alarms, bool(gate))
        if (reading := log.account.reading) is not None:
            has_times = trainer.uses_times and log.events is not None
            if log.events is not None and not has_times:  # It only broke ties of time.
                reading = reading.without("order_col")
            state = replace(state, reading=reading if has_times else reading.without_times())
        with self._writes.lock:
            self._state, self._writes.heads, self._writes.is_updated = state, {}, False
            self._frame_kind, self._format_version = log.frame_kind, FORMAT_VERSION
        return self

    def update(
        self,
        log: LogLike | None = None,
        *,
        users: FeaturesLike | None = None,
        items: FeaturesLike | None = None,
        **options: Any,
    ) -> Self:
        """Add new rows, users and items to the model, with no search.

        First it scores the model on those rows, and keeps the figures: see `summary()`. It warns
        when a refit is due, and adds nothing if it has had the same rows before. If it fails, the
        model stays as it was. Threads that update one model take turns.

        Args:
            log: The new rows. A file or a table is read as the fitted log was.
            users: A table of users, whose features are added or replaced.
            items: Likewise for items.
            options: Keywords of `purlrec.read`, which win over those that the model remembers.
        """
        from purlrec.io.remembered import read_new_rows

        if log is None and options:
            raise InputError(f"{next(iter(options))} says how to read a log, and none is given.")
        if log is None and users is None and items is None:
            raise InputError("An update needs something new. Give a log, --users or --items.")
        new = None if log is None else read_new_rows(log, self.state_.reading, **options)
        with self._writes.lock, Pool(self.threads) as pool:
            state = self.state_
            context, confidence = TrainContext(int(self.seed), pool), self._fitted_confidence(state)
            self._state = update_state(
                self.make_trainer(), state, new, users, items, confidence, context
            )
            self._format_version, self._writes.is_updated = FORMAT_VERSION, True
        return self

    def forget(self, users: IdsLike | None = None, items: IdsLike | None = None) -> Self:
        """Erase users and withdraw items: their ids, rows, features, titles and own factors.

        Nothing is trained again, so what the other ids learned from those rows stays until the
        next fit. Unknown ids are counted in a warning. If it fails, the model stays as it was.

        Args:
            users: One id, or a sequence, table, path or URL of ids.
            items: Likewise for items.
        """
        from purlrec.models.erasure.forget import forget_state
        from purlrec.models.erasure.reading import read_erased

        erased = read_erased(self.state_, users, items)
        with self._writes.lock:
            self._state = forget_state(self.state_, *erased)
            self._format_version, self._writes.is_updated = FORMAT_VERSION, True
        return self

    # The verbs that ask

    def recommend(
        self,
        users: IdsLike | None = None,
        k: int = 10,
        *,
        allow: FilterLike | None = None,
        deny: FilterLike | None = None,
        include_seen: bool | None = None,
        min_probability: float | None = None,
        history: IdsLike | LogLike | None = None,
        session: IdsLike | LogLike | None = None,
        new_users: FeaturesLike | None = None,
        new_items: FeaturesLike | None = None,
        because: bool = False,
        catalog: CatalogLike | None = None,
        only: Only | None = None,
        max_per: MaxPer | None = None,
        diversity: float | None = None,
        value: str | None = None,
        capacity: str | None = None,
    ) -> Frame:
        """The best k items for each user: `user, item, rank, score, probability`.

        A list is shorter than k if too few items are left. A user of whom the model knows nothing
        gets popular items, with a warning.

        Args:
            users: One id, or a sequence, table or `Path` of ids. By default, every user.
            k: The length of each list.
            allow: List only these: item ids, or a table or file of items or of `user, item` pairs.
                Of a list of several tables or `Path`s, each must allow an item.
            deny: Never list these, given likewise. Of several, any one denies an item.
            include_seen: Whether a user's logged items may be listed. By default, only if
                the model was fitted with `repeats`.
            min_probability: Leave out the rows whose probability is below this.
            history: List for the users of this log, from its rows alone. A sequence of item ids
                is one anonymous basket. If the model was fitted with `positive` or `negative`,
                they apply here too, also to a basket of dicts such as `{"item": 7, "rating": 2}`.
                With `users` whom the model knows, a basket is their `session`.
            session: Rows to put on top of each user's stored history, given like `history`. The
                model stays as it is. A basket goes to each of `users`, and with a log they are by
                default its own.
            new_users: A table of users whom the model has not seen, with their features.
            new_items: Likewise for items. They join the lists, and the model stays as it is.
            because: Add a column `because`: the user's item with the largest share in `explain`,
                by title if it has one. It is empty where none of their items speaks for the row.
            catalog: Today's table of items, with ids in its first column. No other item is listed.
                By default the next rules read the `items` of the fit.
            only: List only the catalogue's items that meet this SQL condition, or all of several.
            max_per: The most items of each category or tag in a list, as in `{"brand": 2}`.
            diversity: From 0 to 1: how much accuracy to trade for items that are unlike each other.
            value: Rank by probability times this column of the catalogue. That is the last column.
            capacity: The catalogue's column of the most lists that each item may be in. The places
                go where they add most to the total value, or else to the total probability.
        """
        request = replace(self.list_request(k, include_seen, min_probability), because=because)
        rules = RuleOptions(catalog, only, max_per, diversity, value, capacity)
        tables = list(
            self._list_tables(
                users, request, rules, allow, deny, history, session, new_users, new_items
            )
        )
        columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        return make_frame(columns, self._frame_kind)

    def recommend_blocks(
        self,
        users: IdsLike | None = None,
        k: int = 10,
        *,
        allow: FilterLike | None = None,
        deny: FilterLike | None = None,
        include_seen: bool | None = None,
        min_probability: float | None = None,
        history: IdsLike | LogLike | None = None,
        session: IdsLike | LogLike | None = None,
        new_users: FeaturesLike | None = None,
        new_items: FeaturesLike | None = None,
        because: bool = False,
        catalog: CatalogLike | None = None,
        only: Only | None = None,
        max_per: MaxPer | None = None,
        diversity: float | None = None,
        value: str | None = None,
        capacity: str | None = None,
    ) -> Iterator[Frame]:
        """`recommend` as a series of frames, for more rows than memory holds. No list is split."""
        request = replace(self.list_request(k, include_seen, min_probability), because=because)
        rules = RuleOptions(catalog, only, max_per, diversity, value, capacity)
        tables = self._list_tables(
            users, request, rules, allow, deny, history, session, new_users, new_items
        )
        return (make_frame(table, self._frame_kind) for table in tables)

    def predict(
        self,
        pairs: LogLike,
        *,
        new_users: FeaturesLike | None = None,
        new_items: FeaturesLike | None = None,
    ) -> Frame:
        """`user, item, score, probability` for each pair, in the order asked.

        Args:
            pairs: A table or file, or a list of (user, item). An unknown id gives an empty score.
            new_users: A table of users whom the model has not seen, with their features.
            new_items: Likewise for items.
        """
        from purlrec.io.side_tables import read_pairs

        state = self._state_for(None, new_users, new_items)
        asked = read_pairs(pairs, with_labels=False)
        table = pair_table(state, asked.users, asked.items, self.threads)
        return make_frame(table, asked.frame_kind or self._frame_kind)

    def similar(
        self,
        items: IdsLike | None = None,
        k: int = 10,
        *,
        allow: FilterLike | None = None,
        deny: FilterLike | None = None,
        catalog: CatalogLike | None = None,
        only: Only | None = None,
        max_per: MaxPer | None = None,
        diversity: float | None = None,
        together: bool = False,
    ) -> Frame:
        """The k items most like each of `items`: `item, similar, rank, score`.

        Args:
            items: One id, or a sequence, table or `Path` of ids. By default, every item.
            k: The length of each list. It is shorter if too few items are related at all.
            allow: List only these: item ids, or a table or file of items or of `item, similar`
                pairs. Of a list of several tables or `Path`s, each must allow an item.
            deny: Never list these, given likewise.
            catalog: This and the other rules are those of `recommend`.
            together: Rank by the baskets that two items share, and add `confidence` and `lift`.
        """
        check_flag("together", together)
        state, request = self.state_, ListRequest(k=k)
        ids = as_ids(state.items) if items is None else known_items(state, _item_ids(items))[0]
        request = replace(
            request,
            masks=read_masks(allow, deny, ids, state.items, state.items, role="item"),
            rules=read_rules(RuleOptions(catalog, only, max_per, diversity), state, state),
        )
        with Pool(self.threads) as pool:
            table = (together_table if together else similar_table)(state, ids, request, pool)
        return make_frame(table, self._frame_kind)

    def audience(
        self,
        items: IdsLike,
        k: int = 10,
        *,
        include_seen: bool | None = None,
        allow: FilterLike | None = None,
        deny: FilterLike | None = None,
    ) -> Frame:
        """The k users most likely to want each of `items`: `item, user, rank, score, probability`.

        Args:
            items: One id, or a sequence, table or `Path` of ids.
            k: The length of each list.
            include_seen: Whether users who have the item may be listed, as in `recommend`.
            allow: List only these: user ids, or a table or file of users, of items or of
                `user, item` pairs. Of a list of several tables or `Path`s, each must allow a row.
            deny: Never list these, given likewise.
        """
        state, request = self.state_, self.list_request(k, include_seen)
        masks = read_audience_masks(allow, deny, state.users, state.items)
        with Pool(self.threads) as pool:
            table = audience_table(
                state, _item_ids(items), int(k), request.include_seen, masks, pool
            )
        return make_frame(table, self._frame_kind)

    def explain(
        self, user: Id | Sequence[Id], item: Id | Sequence[Id], k: int | None = None
    ) -> Frame:
        """Where a pair's score comes from: `reason, item, share, exact`. The shares add up to it.

        The user's logged items come first, the largest share first. Then come popularity, the
        trend, features and a baseline, where they count. `exact` is false for an approximation.
        With `k`, only so many items are named, and the row `other items` has the sum of the rest.
        """
        if k is not None:
            check_whole("k", k, least=1)
        users, items = as_ids(user), as_ids(item)
        if len(users) != 1 or len(items) != 1:
            raise InputError("explain takes one user and one item. Call it once for each pair.")
        return make_frame(explanation_table(self.state_, users, items, k), self._frame_kind)

    def sample(
        self,
        n: int = 2000,
        *,
        users: IdsLike | None = None,
        max_users: int | None = None,
        seed: int = 0,
    ) -> Frame:
        """Unlogged pairs worth labelling: `user, item, weight`, and `title` if the model has them.

        Likely pairs are drawn more often, and `weight` undoes that. Add a `label` column, and
        pass the table as `labels` to `fit` or `purlrec.estimate_prior`.

        Args:
            n: How many pairs.
            users: Only these users' pairs. Each stands for those who are about as active.
            max_users: Only the pairs of so many users, drawn at random.
            seed: The same seed gives the same pairs.
        """
        self._check_calibrated("A sample")
        check_whole("n", n, least=1)
        check_whole("seed", seed, least=0)
        if max_users is not None:
            check_whole("max_users", max_users, least=1)
            if users is not None:
                raise InputError("Name the users, or have --max-users draw them. Give only one.")
        ids = None if users is None else _user_ids(users)
        with Pool(self.threads) as pool:
            table = sample_table(self.state_, int(n), ids, max_users, int(seed), pool)
        return make_frame(table, self._frame_kind)

    def list_request(
        self, k: int, include_seen: bool | None = None, min_probability: float | None = None
    ) -> ListRequest:
        """A request that this model can answer, with its defaults filled in."""
        include_seen = self.state_.trained.repeats if include_seen is None else include_seen
        request = ListRequest(k=k, include_seen=include_seen, min_probability=min_probability)
        if min_probability is not None:
            self._check_calibrated("min_probability")
        return request

    def _history_for(
        self,
        named: np.ndarray | None,
        history: IdsLike | LogLike | None,
        session: IdsLike | LogLike | None,
    ) -> tuple[Log, Ints] | None:
        """The rows to fold in, if any. Also where the model has each of their users, or −1."""
        if history is None and session is None:
            return None
        if history is not None and session is not None:
            raise InputError(
                "--history lists from its rows alone, and --session adds them to the stored ones. "
                "Give only one."
            )
        from purlrec.io.history import read_history

        state = self.state_
        is_session = session is not None
        log = read_history(session if is_session else history, state.reading, is_session)
        warn_of_lost_order(log, state)
        if is_session or (log.is_basket and named is not None):
            return join_session(state, log, named)
        return log, np.full(len(log.users), -1)

    def _state_for(
        self,
        history: tuple[Log, Ints] | None,
        new_users: FeaturesLike | None,
        new_items: FeaturesLike | None,
    ) -> ModelState:
        """The model as one request sees it: with new ids, or for the users of a history."""
        if history is not None and new_users is not None:
            raise InputError("Lists for a history or a session use rows alone. Leave out --users.")
        state = self.state_
        if history is None and new_users is None and new_items is None:
            return state
        with Pool(self.threads) as pool:
            wider, items = with_new_ids(state, new_users, new_items, pool)
            if history is None:
                return wider
            return fold_in(state, *history, self._fitted_confidence(state), wider, items, pool)

    def _list_tables(
        self,
        users: IdsLike | None,
        request: ListRequest,
        options: RuleOptions,
        allow: FilterLike | None,
        deny: FilterLike | None,
        history: IdsLike | LogLike | None,
        session: IdsLike | LogLike | None,
        new_users: FeaturesLike | None,
        new_items: FeaturesLike | None,
    ) -> Iterator[Columns]:
        for name in ("value", "capacity"):
            if getattr(options, name) is not None:
                self._check_calibrated(f"--{name}")
        named = None if users is None else _user_ids(users)
        folded_in = self._history_for(named, history, session)
        state = self._state_for(folded_in, new_users, new_items)
        if named is None:
            rows = np.arange(len(state.users))
            ids = state.users.take(rows)
        else:
            rows = state.users.find(named)
            ids = state.users.as_logged(named, rows)
        if folded_in is not None:  # Whoever has no item that the model knows is an unknown user.
            is_known = state.counts(rows) > 0
            if state.context is not None:
                is_known |= np.isin(rows, state.context.users)
            rows = np.where(is_known, rows, -1)
        masks = read_masks(allow, deny, ids, state.users, state.items)
        request = replace(request, masks=masks, rules=read_rules(options, state, self.state_))
        warn_of_fallbacks(state, ids, rows)
        return list_tables(state, ids, rows, request, self.threads)

    def _fitted_confidence(self, state: ModelState) -> Confidence:
        return replace(
            self.confidence, usual_amount=state.stored.usual_amount if state.stored else None
        )

    def _check_calibrated(self, purpose: str) -> None:
        if self.state_.calibration is None:
            remedy = "on a larger log" if self.probabilities else "with probabilities=true"
            raise InputError(
                f"{purpose} needs probabilities, and this model was fitted without them. "
                f"Fit it again {remedy}."
            )

    # What a fit left behind

    @property
    def state_(self) -> ModelState:
        """All that the fit left behind, for code that extends purlrec. It is never changed."""
        if self._state is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    def with_state(
        self,
        state: ModelState,
        *,
        frame_kind: FrameKind | None = None,
        format_version: int | None = None,
    ) -> Self:
        """A model with the same settings and this state."""
        model = copy(self)
        model._state, model._frame_kind = state, frame_kind or self._frame_kind
        model._format_version = format_version or self._format_version
        return model

    def state_to_reuse(self, like: "Recommender | str | PathLike[str]") -> ModelState:
        """The state of a model, or of a file, if its hyperparameters can serve this one."""
        other = like if isinstance(like, Recommender) else purlrec.load(like)
        if other.name != self.name:
            raise InputError(
                f"The --like model is {other.name}, so it has no settings for {self.name}."
            )
        if other.confidence.use_counts and not self.confidence.use_counts:
            warn("The --like model used counts, and this one does not. Set use_counts to match it.")
        return other.state_

    def summary(self) -> dict[str, Any]:
        """What `purlrec info --json` prints."""
        state = self.state_
        sides = {"users": state.user_side, "items": state.item_side}
        clock = None if state.stored is None else state.now
        return {
            "model": self.name,
            "settings": self.settings_,
            "positives": int(state.interactions.nnz),
            **state.estimate.summary(),
            "training_prior": state.training_prior,
            "probability": state.meaning,
            "warnings": self.warnings_,
            **record_summary(state, self.name),
            "tried": state.tried,
            "features": {name: side.used_columns for name, side in sides.items() if side},
            "clock": None if clock is None else date_text(clock),
            "updates": 0 if state.stored is None else len(state.stored.fingerprints[1:]),
            "format_version": self._format_version,
            "reading": deepcopy(state.reading.options) if state.reading else {},
        }

    @property
    def prior_(self) -> float:
        """The share of the grid that is truly positive, logged positives included.

        It may be a floor, or rest on an assumption: see `evidence` and `range` in `summary()`.
        """
        return self.state_.estimate.prior

    @property
    def training_prior_(self) -> float:
        """The prior that training ended with. It differs from `prior_` under PPT or repeats."""
        return self.state_.training_prior

    @property
    def settings_(self) -> dict[str, Any]:
        """The settings that the final training used, given or chosen."""
        return self.make_trainer().describe(self.state_.parameters) | {"seed": self.state_.seed}

    @property
    def warnings_(self) -> list[str]:
        return list(self.state_.warnings)

    @property
    def users_(self) -> Vocabulary:
        return self.state_.users

    @property
    def items_(self) -> Vocabulary:
        return self.state_.items

    @property
    def item_factors_(self) -> Frame:
        """A frame with a row for each item. In pandas its index has the ids, else its first column.

        Its product with `user_factors_` is the score of a low-rank model, or of that part of Auto.
        """
        return self._factor_frame("item", self.items_, self.state_.trained.factors()[1])

    @property
    def user_factors_(self) -> Frame:
        """Like `item_factors_`."""
        return self._factor_frame("user", self.users_, self.state_.trained.factors()[0])

    def _factor_frame(self, role: str, ids: Vocabulary, factors: np.ndarray) -> Frame:
        names = [f"factor_{number}" for number in range(factors.shape[1])]
        if self._frame_kind == "pandas":
            import pandas as pd

            return pd.DataFrame(factors.copy(), pd.Index(as_ids(ids), name=role), names)
        columns = dict(zip(names, factors.T.copy(), strict=True))
        return make_frame({role: as_ids(ids)} | columns, self._frame_kind)

    def _repr_html_(self) -> str | None:
        """What a notebook shows. Before a fit, that is the usual text."""
        return None if self._state is None else summary_html(self.summary())

    # Files, pickles and copies

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `purlrec.load` opens. An earlier model is replaced only on success.

        Raises:
            InputError: If the path holds something other than a model. Also if this model has
                been updated, and another writer has changed its file in the meantime.
        """
        check_replaceable(path)
        writes = self._writes
        with locking(path), writes.lock:
            # The threads belong to this machine, not to the model.
            content = pack_model(self.name, self.get_params() | {"threads": None}, self.state_)
            expected = writes.heads.get(real_path(path)) if writes.is_updated else None
            replace_model(path, content, expected)
            self._note_file(path, content[:HEAD_BYTES])

    def _note_file(self, path: str | PathLike[str], head: bytes) -> None:
        self._writes.heads[real_path(path)] = head

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model file's bytes and names no class of ours, so those may move."""
        is_ours = type(self).__module__.startswith("purlrec.")
        content = self._state and pack_model(self.name, {}, self._state)
        attributes = vars(self) | {"_state": content}
        del attributes["_writes"]
        return purlrec._unpickle_model, (self.name if is_ours else type(self),), attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(unpickle_attributes(self.name, attributes), _writes=_Writes())

    def __copy__(self) -> Self:
        model = object.__new__(type(self))
        vars(model).update(vars(self), _writes=copy(self._writes))
        return model

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The state is never changed, so copies share it."""
        model = copy(self)
        own = {
            name: value for name, value in vars(self).items() if name not in ("_state", "_writes")
        }
        vars(model).update(deepcopy(own, memo))
        return model


def _user_ids(users: IdsLike) -> np.ndarray:
    if isinstance(users, str | list):
        return as_ids(users)
    from purlrec.io.side_tables import read_ids

    return read_ids(users)


def _item_ids(items: IdsLike) -> np.ndarray:
    from purlrec.io.side_tables import read_filter

    return read_filter([items] if isinstance(items, str) else items).items
