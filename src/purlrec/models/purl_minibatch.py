"""The settings of PURL's two uses of the paper's loop: `preset="paper"` and `backbone="ncf"`."""

import numpy as np
from scipy.sparse import csr_array

from purlrec.errors import InputError
from purlrec.models.fitting import Settings
from purlrec.models.purl_runs import PPT_INTERVAL, PRESET_WARM_UP, MinibatchRun
from purlrec.solvers.minibatch import Schedule

_NCF_STEPS_PER_EPOCH = 32
_NCF_BATCH_SIZES = 256, 16_384
_NCF = Schedule(learning_rate=0.005, positive_share=0.2, unlogged_only=False, start_spread=0.01)


def check_device(device: object, backbone: str) -> None:
    """For NCF this imports PyTorch, so that its absence shows before any long work."""
    if device is not None and not isinstance(device, str):
        raise InputError(f"device must be a name, such as 'cpu' or 'cuda:0', not {device!r}.")
    if backbone == "ncf":
        from purlrec.torch.devices import usable_device

        usable_device(device)
    elif device not in (None, "cpu"):
        raise InputError(
            f"Matrix factorisation trains on the CPU, so it has no use for device={device}. "
            "Add backbone=ncf, or leave out the device."
        )


def preset_settings(given: Settings) -> Settings:
    """The preset's settings, wherever none is given. With no epochs, it trains until it stalls."""
    paper = Schedule()
    settings = {
        "preset": "paper",
        "backbone": "mf",
        "risk": paper.risk,
        "loss": paper.loss,
        "boost": 1.0,
        "prior": "ppt",
        "rank": paper.rank,
        "penalty": paper.penalty,
        "epochs": None,
    }
    return settings | {name: given[name] for name in settings if given[name] is not None}


def minibatch_run(
    log: csr_array, settings: Settings, seed: int, device: str | None
) -> MinibatchRun:
    is_preset = settings.get("preset") is not None
    schedule = Schedule() if is_preset else _ncf_schedule(log)
    return MinibatchRun(
        log,
        schedule._replace(**{name: settings[name] for name in ("risk", "loss", "rank", "penalty")}),
        seed,
        prior=settings["prior"],
        boost=settings["boost"],
        warm_up=PRESET_WARM_UP if is_preset else PPT_INTERVAL,
        backbone=settings["backbone"],
        device=device,
    )


def _ncf_schedule(log: csr_array) -> Schedule:
    """Every step moves all factors, so a larger log gets larger batches before it gets more."""
    batch_size = log.nnz / _NCF.positive_share / _NCF_STEPS_PER_EPOCH
    return _NCF._replace(batch_size=int(np.clip(batch_size, *_NCF_BATCH_SIZES)))
