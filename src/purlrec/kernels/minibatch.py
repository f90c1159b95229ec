"""One step of matrix factorisation on a batch of pairs, with Adam as PyTorch sets it up."""

import numpy as np

from purlrec.kernels.compiler import Floats, Ints, kernel

MEAN_DECAY = 0.9
SQUARE_DECAY = 0.999
EPSILON = 1e-8
_NEGLIGIBLE = 1e-30


@kernel
def add_pair_gradients(
    gradient: Floats, factors: Floats, left: Ints, right: Ints, slopes: Floats
) -> None:
    """gradient += the gradient of Σ_p slopes[p] · factors[left[p]] · factors[right[p]]."""
    for pair in range(len(slopes)):
        a, b = left[pair], right[pair]
        for f in range(factors.shape[1]):
            gradient[a, f] += slopes[pair] * factors[b, f]
            gradient[b, f] += slopes[pair] * factors[a, f]


@kernel
def dense_adam_step(
    x: Floats, gradient: Floats, moments: Floats, penalty: float, rate: float, step: int
) -> None:
    """Descend gradient + penalty · x on flat arrays, and clear `gradient`. `step` counts from 1."""
    means, squares = moments[0], moments[1]
    stride = np.float32(rate / (1 - MEAN_DECAY**step))
    square_scale = np.float32(1 / (1 - SQUARE_DECAY**step))
    tiny, zero = np.float32(_NEGLIGIBLE), np.float32(0)
    for at in range(len(x)):
        slope = gradient[at] + np.float32(penalty) * x[at]
        mean = means[at] + np.float32(1 - MEAN_DECAY) * (slope - means[at])
        square = squares[at] + np.float32(1 - SQUARE_DECAY) * (slope * slope - squares[at])
        x[at] -= stride * mean / (np.sqrt(square * square_scale) + np.float32(EPSILON))
        # A row that no batch touches decays into subnormal numbers, which are very slow.
        means[at] = mean if abs(mean) > tiny else zero
        squares[at] = square if square > tiny else zero
        gradient[at] = zero
