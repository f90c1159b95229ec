"""What `--because` and `forget` cost on Gowalla: python benchmarks/reasons.py [PART...]"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from report import data_folder, gowalla_model, print_header, print_row, run_command, run_parts

import purlrec

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)


def in_process(model, because: bool) -> float:
    start = time.perf_counter()
    for _ in model.recommend_blocks(because=because):
        pass
    return time.perf_counter() - start


def print_figures(name: str, first: float, second: float) -> None:
    print_row(name, *(f"{figure:.2f}" for figure in (first, second, second / first)))


def because() -> None:
    """Ten items for every user."""
    path = gowalla_model(SCRATCH.name)
    # So that no kernel is compiled on the clock.
    run_command("recommend", path, 0, 1, "--because")
    command = "recommend", path, "-o", FOLDER / "lists.parquet"
    (plain, plain_bytes), (full, full_bytes) = (
        run_command(*command, *flags) for flags in ([], ["--because"])
    )
    print_header("Lists for all Gowalla users", "", "plain", "--because", "ratio")
    print_figures("the command, seconds", plain, full)
    print_figures("its peak memory, GB", plain_bytes / 1e9, full_bytes / 1e9)
    model = purlrec.load(path)
    model.recommend(model.users_[:2], because=True)
    plain, full = in_process(model, False), in_process(model, True)
    print_figures("a loaded model, seconds", plain, full)


def forget() -> None:
    """Whole processes. The update adds one new row for each of 100 users."""
    path, output = gowalla_model(SCRATCH.name), FOLDER / "out.purl"
    test = pd.read_csv(data_folder() / "splits" / "gowalla" / "test.csv.gz")
    rows = test.drop_duplicates("user").sample(100, random_state=0)
    rows.to_csv(FOLDER / "rows.csv", index=False)
    rows[["user"]].to_csv(FOLDER / "users.csv", index=False)
    update, erasure = (
        min(run_command(*command, "-o", output)[0] for _ in range(2))
        for command in (
            ("update", path, FOLDER / "rows.csv"),
            ("forget", path, "--users", FOLDER / "users.csv"),
        )
    )
    print_header("100 users of Gowalla", "", "update", "forget", "ratio")
    print_figures("the command, seconds", update, erasure)


def others_lists() -> None:
    """For 2,000 users who had no withdrawn item: the rows that stay, against `deny`."""
    model, random = purlrec.load(gowalla_model(SCRATCH.name)), np.random.default_rng(0)
    erased = random.choice(len(model.users_), 100, replace=False)
    withdrawn = random.choice(len(model.items_), 100, replace=False)
    had_none = np.flatnonzero(model.state_.interactions[:, withdrawn].sum(axis=1) == 0)
    asked = model.users_[random.choice(np.setdiff1d(had_none, erased), 2000, replace=False)]
    users, items = model.users_[erased], model.items_[withdrawn]
    print_header("Rows of the others' lists that stay", "erased", "in the list", "at their rank")
    for name, ids in [("100 users", {"users": users}), ("100 items too", {"items": items})]:
        before = model.recommend(asked, deny=ids.get("items"))
        after = model.forget(**ids).recommend(asked)
        keys = ["user", "item"], ["user", "item", "rank"]
        print_row(name, *(f"{len(before.merge(after, on=on)) / len(before):.2%}" for on in keys))


if __name__ == "__main__":
    with SCRATCH:
        run_parts(because, forget, others_lists)
