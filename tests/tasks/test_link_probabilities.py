import numpy as np
import pytest
from planted_logs import calibration_gap
from scipy.sparse import csr_array

import purlrec

# The true graph is twelve cliques of 25 nodes, and half its edges are known.
GROUPS = np.arange(300) // 25
TRUTH = (GROUPS[:, None] == GROUPS) & ~np.eye(300, dtype=bool)
KNOWN = csr_array(np.triu(TRUTH) & (np.random.default_rng(0).random(TRUTH.shape) < 0.5))
MISSING = TRUTH.sum() // 2 - KNOWN.nnz


@pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")
# A graph this small gives a prior some 5% low, which is twice as much of the missing links.
# With the true prior, the gap still varies from 0.05 to 0.08 with the seed.
@pytest.mark.parametrize(
    ("prior", "gap", "slack"), [(None, 0.12, 0.25), (TRUTH.mean(), 0.08, 0.15)]
)
@pytest.mark.parametrize("model", ["combined", "biasmc", "adamic-adar"])
def test_probabilities_are_near_the_truth(model, prior, gap, slack):
    links = purlrec.predict_links(KNOWN, n=5000, model=model, prior=prior)

    assert calibration_gap(links["probability"], TRUTH[links["source"], links["target"]]) < gap
    assert links["probability"].sum() == pytest.approx(MISSING, rel=slack)


def test_with_an_estimated_prior_true_links_are_likely_and_others_are_not():
    links = purlrec.predict_links(KNOWN, n=5000, model="adamic-adar")

    is_true = TRUTH[links["source"], links["target"]]
    assert links["probability"][is_true].mean() > 0.7
    assert links["probability"][~is_true].mean() < 0.02


def test_min_probability_cuts_the_links():
    asked = {"n": 5000, "model": "adamic-adar", "prior": TRUTH.mean()}
    links = purlrec.predict_links(KNOWN, **asked)

    cut = purlrec.predict_links(KNOWN, min_probability=0.5, **asked)

    assert len(cut) == pytest.approx(MISSING, rel=0.1)
    assert cut.equals(links[links["probability"] >= 0.5])
