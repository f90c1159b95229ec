"""Adam (Kingma and Ba 2015), fused into one pass over the arrays."""

import numpy as np

from purlrec.kernels.compiler import Floats, kernel

# Less momentum than is usual: a fit takes tens of steps, each on a whole epoch's gradient.
MEAN_DECAY = 0.6
SQUARE_DECAY = 0.99
EPSILON = 1e-6


@kernel
def adam_step(
    factors: Floats,
    gradient: Floats,
    mean: Floats,
    square: Floats,
    penalties: Floats,
    rates: Floats,
    step: int,
) -> None:
    """Descend gradient + penalties · factors, in place, and clear `gradient` for the next step.

    `penalties` and `rates` have a value for each column, and `step` counts from 1.
    """
    mean_scale = np.float32(1 / (1 - MEAN_DECAY**step))
    square_scale = np.float32(1 / (1 - SQUARE_DECAY**step))
    for row in range(len(factors)):
        x, g, m, v = factors[row], gradient[row], mean[row], square[row]
        for f in range(len(x)):
            slope = g[f] + penalties[f] * x[f]
            m[f] += np.float32(1 - MEAN_DECAY) * (slope - m[f])
            v[f] += np.float32(1 - SQUARE_DECAY) * (slope * slope - v[f])
            spread = np.sqrt(v[f] * square_scale) + np.float32(EPSILON)
            x[f] -= rates[f] * m[f] * mean_scale / spread
            g[f] = 0
