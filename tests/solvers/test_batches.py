import numpy as np
import pytest
from scipy.sparse import csr_array

from purlrec.solvers.batches import Batches

GRID = np.array([[1, 1, 0, 0, 1], [0, 0, 0, 0, 0], [0, 1, 0, 1, 1]], np.float32)


def drawn(grid, epochs=1, **options):
    """How often each cell came as a positive, and how often as unlabeled."""
    batches = Batches(csr_array(grid), 30_000, 0.1, np.random.default_rng(0), **options)
    counts = np.zeros((2, *grid.shape))
    for _ in range(epochs):
        for rows, columns, positives in batches:
            np.add.at(counts, ((np.arange(len(rows)) >= positives) * 1, rows, columns), 1)
    return counts


@pytest.mark.parametrize("unlogged_only", [False, True])
def test_unlabeled_pairs_are_uniform_on_the_cells_open_to_them(unlogged_only):
    is_open = (GRID == 0) | (not unlogged_only)

    positives, unlabeled = drawn(GRID, unlogged_only=unlogged_only)

    assert np.array_equal(positives, GRID)
    assert unlabeled == pytest.approx(27_000 * is_open / is_open.sum(), rel=0.07)


def test_a_share_of_the_unlabeled_cells_is_the_same_part_in_every_epoch():
    _, unlabeled = drawn(GRID, epochs=3, unlogged_only=True, unlabeled_share=1 / 3)

    assert np.count_nonzero(unlabeled) == np.count_nonzero(unlabeled[GRID == 0]) == 3


def test_positives_come_in_proportion_to_their_weights():
    positives, _ = drawn(np.array([[0.5, 0, 2, 0.5]], np.float32), epochs=40)

    assert positives[0] == pytest.approx([20, 0, 80, 20], abs=8)


def test_a_full_grid_has_no_unlogged_pair_and_an_empty_log_no_batch():
    assert drawn(np.ones((2, 2), np.float32), unlogged_only=True).sum(axis=(1, 2)).tolist() == [
        4,
        0,
    ]
    assert not drawn(np.zeros((2, 2), np.float32)).any()


def test_cells_past_32_bits_are_reached():
    log = csr_array((np.ones(1), ([99_999], [99_999])), shape=(100_000, 100_000))

    (batch,) = Batches(log, 1000, 0.1, np.random.default_rng(0), unlogged_only=True)

    assert (batch.rows[0], batch.columns[0]) == (99_999, 99_999)
    assert batch.rows[1:].mean() == pytest.approx(50_000, rel=0.1)
