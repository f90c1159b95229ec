"""The base class of every model: ids, filters, fallbacks and saving."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np

from purlrec.data.frames import FrameKind, make_frame
from purlrec.data.ids import Vocabulary
from purlrec.data.labels import read_labels
from purlrec.data.reader import read
from purlrec.data.side_tables import read_ids, read_pairs
from purlrec.errors import InputError, warn
from purlrec.kernels.pool import Pool
from purlrec.models import answers
from purlrec.models.checks import (
    check_flag,
    check_number,
    check_whole,
)
from purlrec.models.filters import read_cell_filter
from purlrec.models.fitted import Fitted
from purlrec.models.fitting import Fitting, Progress, Settings
from purlrec.models.label_sample import sample_table
from purlrec.models.learner import Learner
from purlrec.models.model_file import FORMAT_VERSION, read_model_file, write_model_file


class NotFittedError(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "prior_")` is false before `fit`."""


@dataclass(kw_only=True, eq=False)
class Recommender(Learner):
    """The verbs that every model has. `Learner` has the settings that they all take."""

    def __post_init__(self) -> None:
        self._fitted: Fitted | None = None
        self._frame_kind: FrameKind = "pandas"

    def fit(
        self,
        log: Any,
        *,
        labels: Any = None,
        users: Any = None,
        items: Any = None,
        like: "Recommender | str | PathLike[str] | None" = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn from a log, starting afresh.

        Args:
            log: Anything that `purlrec.read` takes, or the Log that it returns.
            labels: True answers for random pairs, as in `purlrec.estimate_prior`.
            users: More users for the grid, as in `purlrec.read`.
            items: More items for the grid, likewise.
            like: A fitted model of this kind, or its file, whose settings to use with no search.
            progress: Called as `progress(stage, done, total)`.
        """
        self._check_settings()
        budget, other = self._budget(), None if like is None else self._state_of(like)
        log = read(log, users=users, items=items)
        self._check_log(log)
        true_answers = None if labels is None else read_labels(labels, log)
        with Pool(self.threads) as pool:
            fitting = Fitting(self._own_weights(log), int(self.seed), pool, progress)
            fitting.budget, fitting.timed_log = budget, None if log.events is None else log
            fitting.warnings += log.account.warnings
            self._fitted = self._fit(log, true_answers, other, fitting)
        self._frame_kind = log.frame_kind
        return self

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        allow: Any = None,
        deny: Any = None,
        include_seen: bool | None = None,
        min_probability: float | None = None,
    ) -> Any:
        """The best k items for each user: `user, item, rank, score, probability`.

        A list is shorter than k if too few items are left. A user of whom the model knows nothing
        gets popular items, with a warning.

        Args:
            users: One id, or a sequence, table or `Path` of ids. By default, every user.
            k: The length of each list.
            allow: List only these: item ids, or a table or file of items or of `user, item` pairs.
            deny: Never list these, given likewise.
            include_seen: Whether a user's logged items may be listed. By default, only if
                the model was fitted with `repeats`.
            min_probability: Leave out the rows whose probability is below this.
        """
        tables = list(self._list_tables(users, k, allow, deny, include_seen, min_probability))
        columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        return make_frame(columns, self._frame_kind)

    def recommend_blocks(
        self,
        users: Any = None,
        k: int = 10,
        *,
        allow: Any = None,
        deny: Any = None,
        include_seen: bool | None = None,
        min_probability: float | None = None,
    ) -> Iterator[Any]:
        """`recommend` as a series of frames, for more rows than memory holds. No list is split."""
        tables = self._list_tables(users, k, allow, deny, include_seen, min_probability)
        return (make_frame(table, self._frame_kind) for table in tables)

    def predict(self, pairs: Any) -> Any:
        """`user, item, score, probability` for each pair, in the order asked.

        Args:
            pairs: A table or file, or a list of (user, item). An unknown id gives an empty score.
        """
        fitted, asked = self._state, read_pairs(pairs, with_labels=False)
        table = answers.pair_table(fitted, asked.users, asked.items, self.threads)
        return make_frame(table, asked.frame_kind or self._frame_kind)

    def sample(self, n: int = 2000, *, seed: int = 0) -> Any:
        """Unlogged pairs worth labelling: `user, item, weight`.

        Likely pairs are drawn more often, and `weight` undoes that. Add a `label` column, and
        pass the table as `labels` to `fit` or `purlrec.estimate_prior`.
        """
        self._check_calibrated("A sample")
        check_whole("n", n, least=1)
        check_whole("seed", seed, least=0)
        with Pool(self.threads) as pool:
            return make_frame(sample_table(self._state, int(n), int(seed), pool), self._frame_kind)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `purlrec.load` opens. An earlier file is replaced only on success."""
        # The threads belong to this machine, not to the model.
        given = self.get_params() | {"threads": None}
        write_model_file(path, {"model": self.name, "given": given, "fitted": self._state})

    def summary(self) -> dict[str, Any]:
        """What `purlrec info --json` prints."""
        fitted = self._state
        return {
            "model": self.name,
            "settings": self.settings_,
            "positives": int(fitted.log.nnz),
            **fitted.estimate.summary(),
            "training_prior": fitted.training_prior,
            "probability": fitted.meaning,
            "warnings": self.warnings_,
            "accuracy": fitted.accuracy,
            "tried": fitted.tried,
            "format_version": FORMAT_VERSION,
        }

    @property
    def prior_(self) -> float:
        """The share of the grid that is truly positive, logged positives included."""
        return self._state.estimate.prior

    @property
    def training_prior_(self) -> float:
        """The prior that training ended with. It differs from `prior_` only under PPT."""
        return self._state.training_prior

    @property
    def settings_(self) -> Settings:
        """The settings that the final training used, given or chosen."""
        return deepcopy({k: v for k, v in self._state.settings.items() if not k.startswith("_")})

    @property
    def warnings_(self) -> list[str]:
        return list(self._state.warnings)

    @property
    def users_(self) -> Vocabulary:
        return self._state.users

    @property
    def items_(self) -> Vocabulary:
        return self._state.items

    @property
    def _state(self) -> Fitted:
        if self._fitted is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    def _state_of(self, like: "Recommender | str | PathLike[str]") -> Fitted:
        if isinstance(like, Recommender):
            name, given, fitted = like.name, like.get_params(), like._state
        else:
            content = read_model_file(like)
            name, given, fitted = content["model"], content["given"], content["fitted"]
        if name != self.name:
            raise InputError(f"The --like model is {name}, so it has no settings for {self.name}.")
        if given.get("use_counts") and not self.get_params()["use_counts"]:
            warn("The --like model used counts, and this one does not. Set use_counts to match it.")
        return fitted

    def _check_calibrated(self, purpose: str) -> None:
        if self._state.calibration is None:
            remedy = "on a larger log" if self.probabilities else "with probabilities=true"
            raise InputError(
                f"{purpose} needs probabilities, and this model was fitted without them. "
                f"Fit it again {remedy}."
            )

    def _list_tables(
        self,
        users: Any,
        k: int,
        allow: Any,
        deny: Any,
        include_seen: bool | None,
        min_probability: float | None,
    ) -> Iterator[answers.Columns]:
        fitted = self._state
        check_whole("k", k, least=1)
        include_seen = fitted.trained.repeats if include_seen is None else include_seen
        check_flag("include_seen", include_seen)
        if min_probability is not None:
            check_number("min_probability", min_probability, 0, 1)
            self._check_calibrated("min_probability")
        if users is None:
            rows = np.arange(len(fitted.users))
            ids = fitted.users.take(rows)
        else:
            ids = read_ids([users] if isinstance(users, str) else users)
            rows = fitted.users.find(ids)
        filters = [
            read_cell_filter(source, allows, ids, fitted.users, fitted.items)
            for source, allows in ((allow, True), (deny, False))
            if source is not None
        ]
        answers.warn_of_fallbacks(fitted, ids, rows)
        request = answers.ListRequest(ids, rows, int(k), include_seen, min_probability, filters)
        return answers.list_tables(fitted, request, self.threads)
