"""Link models by name. Nothing heavy is imported until one is asked for."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from purlrec.errors import InputError

if TYPE_CHECKING:
    from purlrec.tasks.links.model import LinkModel

DEFAULT_LINK_MODEL = "combined"
_BASELINES = ("common-neighbours", "adamic-adar", "resource-allocation")
_INDUCTIVE = ("biasimc", "shiftimc")
_COMPLETION = ("biasmc", "shiftmc", *_INDUCTIVE)
LINK_MODELS = (DEFAULT_LINK_MODEL, *_COMPLETION, *_BASELINES, "katz", "low-rank-katz")
FEATURE_MODELS = (DEFAULT_LINK_MODEL, *_INDUCTIVE)


def usual_name(name: Any) -> str:
    """The name as `LINK_MODELS` has it, however it was spelled."""
    if name is None:
        return DEFAULT_LINK_MODEL
    usual = str(name).lower().replace("_", "-").replace("neighbors", "neighbours")
    if usual not in LINK_MODELS:
        raise InputError(
            f"There is no link model {name!r}. Choose one of {', '.join(LINK_MODELS)}."
        )
    return usual


def with_baselines(names: Iterable[str]) -> list[str]:
    """The named models, or else the default, and then the neighbour heuristics. Each comes once."""
    chosen = [usual_name(name) for name in names] or [DEFAULT_LINK_MODEL]
    return list(dict.fromkeys([*chosen, *_BASELINES]))


def link_model(name: Any) -> "LinkModel":
    from purlrec.models.biasmc import BiasMC
    from purlrec.models.inductive import BiasIMC, ShiftIMC
    from purlrec.models.shiftmc import ShiftMC
    from purlrec.tasks.links import heuristics
    from purlrec.tasks.links.combined import CombinedModel
    from purlrec.tasks.links.completion import LowRankModel

    models = {
        DEFAULT_LINK_MODEL: CombinedModel(),
        "biasmc": LowRankModel(BiasMC()),
        "shiftmc": LowRankModel(ShiftMC()),
        "biasimc": LowRankModel(BiasIMC()),
        "shiftimc": LowRankModel(ShiftIMC()),
        "common-neighbours": heuristics.NeighbourModel(heuristics.common_neighbours),
        "adamic-adar": heuristics.NeighbourModel(heuristics.adamic_adar),
        "resource-allocation": heuristics.NeighbourModel(heuristics.resource_allocation),
        "katz": heuristics.KatzModel(),
        "low-rank-katz": heuristics.LowRankKatzModel(),
    }
    return models[usual_name(name)]
