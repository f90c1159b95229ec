import pandas as pd
import pyarrow as pa
import pytest

from purlrec import InputError, read

LOG = """user,item,rating,cost,day,us_day,note
007,a,3.5,10,2024-01-05,1/5/2024,4
7,b,4,9,2024-02-01 10:00,2/1/2024,n/a
9007199254740993,c,10,2,2023-12-31,12/31/2023,3.5
9007199254740992,d,,1,2023-01-01,1/1/2023,
1,e,NaN,1,2023-01-01,1/1/2023,
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(LOG)
    return path


def items(log):
    return "".join(log.items.take(range(len(log.items))))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("rating >= 4", "bc"),
        ("Rating = 4 -- stars", "b"),
        ("rating IN (4, 10)", "bc"),
        ("rating BETWEEN 3.5 AND 4", "ab"),
        ("rating > cost", "c"),
        ("abs(rating - cost) < 6", "b"),
        ("rating IS NULL", "de"),
        ("user = '007'", "a"),
        ("user LIKE '9%' AND user = 9007199254740993", "c"),
        ("day >= '2024-01-01'", "ab"),
        ("us_day >= '2024-01-01'", "ab"),
        ("us_day < DATE '2024-01-01'", "cde"),
        ("CAST(us_day AS DATE) = '2024-02-01'", "b"),
        ("TRY_CAST(note AS DOUBLE) = 4", "a"),
        ("length(note) = 3", "bc"),
    ],
)
def test_a_filter_compares_cells_as_it_means_them(path, where, expected):
    log = read(path, where=where)
    assert items(log) == expected
    assert log.account.left_out == {"the filter does not hold": 5 - len(expected)}


def test_a_fraction_after_many_integers_is_not_rounded(path):
    path.write_text("user,item,rating\n" + "1,a,4\n" * 30_000 + "1,b,3.5\n")
    assert items(read(path, where="rating >= 4")) == "a"


@pytest.mark.parametrize("make", [pd.DataFrame, pa.table])
@pytest.mark.parametrize("ratings", [[3.5, 4, float("nan")], ["3.5", "4", None]])
def test_a_filter_works_on_frames(make, ratings):
    frame = make({"user": [1, 2, 3], "item": ["a", "b", "c"], "rating": ratings})
    assert items(read(frame, where="rating >= 4")) == "b"


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("rating > 99", "no row is left"),
        ("stars > 3", "stars.*The columns are 'user'"),
        ("note = 4", "row 2.*'n/a'"),
        ("item >= '2024-01-01'", '"a"'),
        ("rating >", "cannot be used"),
        ("", "cannot be used"),
        ("true; SELECT 1", "cannot be used"),
        ("true) OR (true", "cannot be used"),
        ("rating > avg(rating)", "cannot be used"),
        ("user IN (FROM 'other.csv')", "only at the cells of one row"),
    ],
)
def test_a_bad_filter_is_refused(path, where, message):
    with pytest.raises(InputError, match=message):
        read(path, where=where)
