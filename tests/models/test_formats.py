"""A file of every released format still opens, and gives the lists that it gave when it was saved.

Each folder of `formats/` is a format version. Never write its files again.
"""

from pathlib import Path

import pandas as pd
import pytest

import purlrec
from purlrec.models.archive import FORMAT_VERSION

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")
@pytest.mark.parametrize(
    "path", sorted(FORMATS.glob("*/*.purl")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_saved_model_gives_its_old_lists(path):
    expected = pd.read_csv(path.with_suffix(".csv"))

    model = purlrec.load(path)
    lists = model.recommend(expected["user"].unique(), k=5)

    assert (model.summary()["users"], model.summary()["positives"]) == (120, 960)
    pd.testing.assert_frame_equal(lists, expected, check_dtype=False, atol=1e-4)


def test_every_format_version_has_its_files():
    versions = {int(path.parent.name) for path in FORMATS.glob("*/*.purl")}

    assert versions == set(range(1, FORMAT_VERSION + 1))
