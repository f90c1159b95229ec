import numpy as np
import pytest
from contract import log_of, pairs_in, two_tastes

from purlrec import InputError

torch = pytest.importorskip("torch")
from purlrec.torch import PairSampler, ProgressivePrior  # noqa: E402


def epoch_of(sampler):
    """The positives and the unlabeled pairs, each as an array of 2 × pairs."""
    sides = zip(*sampler, strict=True)
    return [torch.cat([torch.stack(pairs) for pairs in side], 1).cpu().numpy() for side in sides]


def test_an_epoch_has_each_logged_pair_once_however_often_it_was_logged(device):
    log = log_of(ann="aaaab", bob="bcd", cat="e")
    sampler = PairSampler(log, 8, positive_share=0.25, device=device)

    (rows, columns), unlabeled = epoch_of(sampler)

    ids = zip(sampler.log.users.take(rows), sampler.log.items.take(columns), strict=True)
    assert sorted(ids) == sorted(pairs_in(log))
    assert (len(sampler), unlabeled.shape) == (3, (2, 18))
    for tensor in (tensor for pairs in next(iter(sampler)) for tensor in pairs):
        assert (tensor.device.type, tensor.dtype) == (device, torch.int64)


def test_epochs_differ_and_follow_the_seed_alone(device):
    sampler = PairSampler(two_tastes(), seed=3)
    first, second = (np.hstack(epoch_of(sampler)) for _ in range(2))

    again = PairSampler(two_tastes()[::-1], seed=3, device=device)

    assert np.array_equal(np.hstack(epoch_of(again)), first)
    assert not np.array_equal(second, first)


def gaussians(prior, unlabeled=300, **placement):
    points = torch.randn(60 + unlabeled, 2, generator=torch.Generator().manual_seed(0)) / 2
    points[60 + round(prior * unlabeled) :] += 6
    return points.to(**placement).requires_grad_().split([60, unlabeled])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_the_prior_of_separated_points_is_found_after_the_warm_up(dtype, device):
    estimator, points = ProgressivePrior(0.3, warm_up=2), gaussians(0.1, dtype=dtype, device=device)

    assert [estimator(*points) for _ in range(3)] == [0.3, 0.3, 0.1]
    assert estimator(points[0][:0], points[1]) == estimator.prior == 0.1


def test_many_points_are_thinned_evenly(device):
    points = gaussians(0.1, unlabeled=500_000, device=device)

    assert ProgressivePrior(weights=[5, 10, 20])(*points) == 0.1


@pytest.mark.parametrize("scale", [1e3, 1e36])
def test_extreme_points_still_give_a_prior_that_the_data_allow(scale, device):
    points = (scale * side for side in gaussians(0.1, device=device))

    assert 0.01 <= ProgressivePrior()(*points) <= 0.1


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: PairSampler(two_tastes(), 1), "batch_size"),
        (lambda: PairSampler(two_tastes(), positive_share=1), "positive_share"),
        (lambda: PairSampler(two_tastes(), device="abacus"), "device 'abacus'"),
        (lambda: ProgressivePrior(weights=[0.5]), "weight"),
        (lambda: ProgressivePrior(weights=[]), "one or more"),
        (lambda: ProgressivePrior()(torch.ones(2, 2), torch.ones(2, 3)), "columns"),
        (lambda: ProgressivePrior()(torch.ones(2), torch.ones(2) / 0), "diverged"),
    ],
)
def test_bad_arguments_are_refused(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()
