"""The examples of the pages on models of your own run, and do what the pages say."""

from unittest.mock import patch

import numpy as np
import pytest
from contract import assert_same_lists, fit_quietly, two_tastes

import purlrec
from purlrec.extend import Recommender
from purlrec.models.persistence.parts import PARTS


def test_architecture(follow):
    # The page registers its classes, under names that test_new_model.py uses too.
    with patch.dict(PARTS), patch.dict(Recommender.by_name):
        model = fit_quietly(follow("docs/architecture.md").names["Lift"](), two_tastes())
        model.save("lift.purl")

        assert_same_lists(purlrec.load("lift.purl"), model)

    assert len({trial["settings"]["shrinkage"] for trial in model.summary()["tried"]}) > 1
    listed = model.recommend("cook0", k=3)
    assert listed["item"].str.startswith("pan").all() and (listed["probability"] > 0).all()


def test_torch(follow):
    torch = pytest.importorskip("torch")
    two_tastes().to_csv("orders.csv", index=False)

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        found = follow("docs/torch.md").names

    assert found["best"].shape == (120, 10)
    best = zip(found["log"].users.take(np.arange(120)), found["best"][:, 0], strict=True)
    assert (
        np.mean([user.startswith("cook") == item.startswith("pan") for user, item in best]) > 0.95
    )
