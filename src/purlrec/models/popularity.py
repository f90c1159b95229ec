"""The baseline that every other model has to beat."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from purlrec.models.fitting import Fitting, Settings
from purlrec.models.recommender import Recommender
from purlrec.scoring.popular import Popular


@dataclass(kw_only=True, eq=False)
class Popularity(Recommender):
    """An item's score is the share of users who logged it, whoever asks."""

    name = "popularity"

    def _choose_settings(self, fitting: Fitting, prior: float) -> Settings:
        return {}

    def _train(self, log: csr_array, settings: Settings, fitting: Fitting) -> Popular:
        return Popular.from_log(log)
