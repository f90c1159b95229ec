"""PU matrix completion of the adjacency matrix (Hsieh, Natarajan and Dhillon 2015)."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from purlrec.models.biasmc import BiasMC
from purlrec.models.estimation import find_prior
from purlrec.models.fitting import Fitting, Settings
from purlrec.models.shiftmc import ShiftMC
from purlrec.scoring.scorer import Scorer
from purlrec.tasks.links.model import LinkModel, is_directed, symmetric


@dataclass(frozen=True)
class LowRankModel(LinkModel):
    """A low-rank recommender for which each node is both a user and an item."""

    recommender: BiasMC | ShiftMC

    def choose_settings(self, fitting: Fitting) -> Settings:
        return self.recommender._choose_settings(fitting, find_prior(fitting).prior)

    def train(self, adjacency: csr_array, settings: Settings, fitting: Fitting) -> Scorer:
        scorer = self.recommender._train(adjacency, settings, fitting)
        return scorer if is_directed(fitting) else symmetric(scorer)
