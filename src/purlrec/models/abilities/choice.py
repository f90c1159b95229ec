"""Which abilities a single model's Scorer has."""

from scipy.sparse import csr_array

from purlrec.models.abilities.base import Abilities, ItemWeightAbilities, PopularAbilities
from purlrec.models.abilities.factors import DescentAbilities, LeastSquaresAbilities
from purlrec.models.fitting import Settings
from purlrec.scoring.item_weights import ItemWeights
from purlrec.scoring.low_rank import LowRank
from purlrec.scoring.popular import Popular
from purlrec.scoring.scorer import Scorer


def abilities_of(scorer: Scorer, settings: Settings, log: csr_array) -> Abilities:
    """`settings` and `log` are what it was trained with."""
    match scorer:
        case Popular():
            return PopularAbilities(scorer)
        case ItemWeights():
            return ItemWeightAbilities(scorer)
        case LowRank() if "risk" in settings:
            return DescentAbilities(scorer, settings, log)
        case LowRank():
            return LeastSquaresAbilities(scorer, settings, log)
    return Abilities("A neural network")
