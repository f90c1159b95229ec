"""Articles that nobody has logged, ranked from their tags: python benchmarks/cold_start.py

CiteULike's two files are pooled, and every article whose id is a multiple of 5 is held out.
The peers' settings are chosen by holding out a quarter of the other articles in the same way.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from report import data_folder, print_header, print_row, run_command, run_parts
from scipy.linalg import solve
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer

import purlrec
from purlrec.training.folds import list_ndcgs

FOLDER = data_folder() / "splits" / "citeulike"
ROWS = pd.concat([pd.read_csv(FOLDER / f"{part}.csv.gz") for part in ("train", "test")])
TAGS = pd.read_csv(FOLDER / "item-tags.csv.gz")
ITEMS = np.arange(max(ROWS["item"].max(), TAGS["item"].max()) + 1)
COLD, WARM = ITEMS[ITEMS % 5 == 0], ITEMS[ITEMS % 5 != 0]
PENALTIES, EPOCHS = (1, 2, 3, 5, 10, 30), (5, 15, 30, 60)


def matrix(rows, columns, shape) -> csr_array:
    cells = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    return csr_array((np.ones(len(rows), np.float32), cells), shape=shape)


LOG = matrix(ROWS["user"], ROWS["item"], (ROWS["user"].max() + 1, len(ITEMS)))
_numbers, _names = pd.factorize(TAGS["tag"])
_tagged = matrix(TAGS["item"], _numbers, (len(ITEMS), len(_names)))
TF_IDF = csr_array(TfidfTransformer().fit_transform(_tagged))


def ndcg(scores: np.ndarray, cold: np.ndarray) -> float:
    truth = LOG[:, cold]
    return float(list_ndcgs(scores.astype(np.float32), truth)[truth.sum(axis=1) > 0].mean())


def ours() -> None:
    """Through the command line, for its time and its memory."""
    print_header("Cold articles", "model", "NDCG@20", "seconds", "GB")
    with tempfile.TemporaryDirectory() as scratch:
        log, model = Path(scratch, "log.csv"), Path(scratch, "model.purl")
        ROWS[ROWS["item"] % 5 != 0].to_csv(log, index=False)
        seconds, peak = run_command("fit", log, "--items", FOLDER / "item-tags.csv.gz", "-o", model)
        lists = purlrec.load(model).recommend(k=20, allow=COLD)
    scores = np.full((LOG.shape[0], len(COLD)), -np.inf)
    scores[lists["user"].astype(int), lists["item"].astype(int) // 5] = -lists["rank"]
    print_row("purlrec, no settings", ndcg(scores, COLD), f"{seconds:.0f}", f"{peak / 1e9:.1f}")


def profiles(warm, cold, _=None) -> np.ndarray:
    return (LOG[:, warm] @ TF_IDF[warm] @ TF_IDF[cold].T).toarray()


def ridge(warm, cold, penalty) -> np.ndarray:
    kernel = (TF_IDF[warm] @ TF_IDF[warm].T).toarray()
    kernel[np.diag_indices_from(kernel)] += penalty
    weights = solve(kernel, (TF_IDF[warm] @ TF_IDF[cold].T).toarray(), assume_a="pos")
    return LOG[:, warm] @ weights


def lightfm(warm, cold, epochs) -> np.ndarray:
    from lightfm import LightFM
    from scipy.sparse import coo_matrix, csr_matrix

    model = LightFM(no_components=128, loss="warp", random_state=0)
    features = csr_matrix(TF_IDF[warm])
    model.fit(coo_matrix(LOG[:, warm]), item_features=features, epochs=epochs, num_threads=2)
    biases, factors = model.get_item_representations(csr_matrix(TF_IDF[cold]))
    return model.get_user_representations()[1] @ factors.T + biases


def peers() -> None:
    print_header("", "peer", "NDCG@20", "setting")
    inner = ITEMS[ITEMS % 5 > 1], ITEMS[ITEMS % 5 == 1]
    for score, grid in ((profiles, [None]), (ridge, PENALTIES), (lightfm, EPOCHS)):
        try:
            best = max(grid, key=lambda s, score=score: ndcg(score(*inner, s), inner[1]))
            print_row(score.__name__, ndcg(score(WARM, COLD, best), COLD), best or "")
        except ImportError:
            print_row(score.__name__, "not installed", "")


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    run_parts(ours, peers)
