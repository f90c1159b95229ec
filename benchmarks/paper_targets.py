"""PURL beside the paper's figures: Coat under its protocol, trained on the whole file."""

import warnings

import numpy as np
from report import data_folder, print_header, print_row

import purlrec
from purlrec import datasets
from purlrec.evaluation.holdout import make_holdout
from purlrec.evaluation.metrics import measure

SEEDS = range(5)
LENGTHS = (1, 3, 5)
VARIANTS = {
    "preset=paper": {"preset": "paper"},
    "defaults": {},
    "preset=paper, backbone=ncf": {"preset": "paper", "backbone": "ncf"},
    "backbone=ncf": {"backbone": "ncf"},
}


def coat() -> None:
    data = datasets.coat(data_folder() / "coat")
    holdout = make_holdout(purlrec.read(data.train, where="label = 1"), data.test, protocol="paper")

    def ndcg(model) -> list[float]:
        model.set_params(probabilities=False, threads=1).fit(holdout.train)
        return [measure(model, holdout, k, protocol="paper").ndcg.mean() for k in LENGTHS]

    title = "Coat, the paper's protocol: mean ± standard deviation over 5 seeds"
    print_header(title, "model", *(f"NDCG@{k}" for k in LENGTHS))
    print_row("PURL, as published in its Table 1", 0.552, 0.555, 0.589)
    print_row("popularity", *ndcg(purlrec.Popularity()))
    for name, settings in VARIANTS.items():
        runs = np.array([ndcg(purlrec.PURL(seed=seed, **settings)) for seed in SEEDS])
        print_row(name, *(f"{at_k.mean():.3f} ± {at_k.std(ddof=1):.3f}" for at_k in runs.T))


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    coat()
