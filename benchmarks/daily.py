"""New users without a refit, and the cost of an update: python benchmarks/daily.py [PART...]"""

import tempfile
import warnings
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
from report import data_folder, gowalla_model, print_header, print_row, run_command, run_parts

import purlrec

DISCOUNTS = 1 / np.log2(np.arange(20) + 2)


def split(name: str) -> list[pd.DataFrame]:
    folder = data_folder() / "splits" / name
    return [pd.read_csv(folder / f"{part}.csv.gz", dtype=str) for part in ("train", "test")]


def ndcg(lists: pd.DataFrame, test: pd.DataFrame) -> float:
    hits, sizes = lists.merge(test), test.groupby("user").size().clip(upper=20)
    ideal = pd.Series(np.cumsum(DISCOUNTS)[sizes - 1], sizes.index)
    return float((DISCOUNTS[hits["rank"] - 1] / ideal[hits["user"]]).sum() / len(sizes))


def new_users() -> None:
    """A tenth of the users is left out of the fit. The refit has them, and the same settings."""
    print_header("NDCG@20 of a tenth of the users", "log", "model", "refit", "history", "update")
    for name, models in [
        ("ml-latest-small", [purlrec.Auto(), purlrec.BiasMC(), purlrec.PURL()]),
        ("citeulike", [purlrec.Auto()]),
    ]:
        train, test = split(name)
        late = np.random.default_rng(0).permutation(train["user"].unique())[::10]
        is_late, test = train["user"].isin(late), test[test["user"].isin(late)]
        for model in models:
            early = model.set_params(probabilities=False, prior=None).fit(train[~is_late])
            refit = ndcg(copy(early).fit(train, like=early).recommend(late, 20), test)
            folded = ndcg(early.recommend(k=20, history=train[is_late]), test)
            updated = ndcg(early.update(train[is_late]).recommend(late, 20), test)
            ratios = (f"{found:.3f} ({found / refit:.2f})" for found in (folded, updated))
            print_row(name, model.name, refit, *ratios)


def update_time() -> None:
    """Whole processes, from files to a model file. The new rows are drawn from the test's."""
    train, test = split("gowalla")
    rows = test.sample(len(train) // 100, random_state=0)
    with tempfile.TemporaryDirectory() as scratch:
        new, both, output = (Path(scratch, name) for name in ("new.csv", "both.csv", "out.purl"))
        rows.to_csv(new, index=False)
        pd.concat([train, rows]).to_csv(both, index=False)
        model = gowalla_model(scratch)
        update = min(run_command("update", model, new, "-o", output)[0] for _ in range(2))
        refit, _ = run_command("fit", both, "--like", model, "-o", output)
    print_header("Gowalla with 1% new rows, seconds", "fit --like", "update", "ratio")
    print_row(f"{refit:.0f}", f"{update:.1f}", update / refit)


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    run_parts(new_users, update_time)
