"""How far a mean over users could move with another draw of users."""

import numpy as np

CONFIDENCE = 0.9
_RESAMPLES = 1000


def ndcg_intervals(ndcg: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Each model's interval, and its gap to the best model, from NDCG as models × users.

    These are percentile intervals. Every model is judged on the same resamples, so users who are
    hard for all models widen each one's own interval, but not that of the gap between two.
    """
    means, resampled = ndcg.mean(axis=1), _resampled_means(ndcg, seed)
    best = means.argmax()
    ndcg_low, ndcg_high = _interval(resampled)
    gap_low, gap_high = _interval(resampled - resampled[:, [best]])
    return {
        "ndcg_low": ndcg_low,
        "ndcg_high": ndcg_high,
        "gap": means - means[best],
        "gap_low": gap_low,
        "gap_high": gap_high,
    }


def _resampled_means(values: np.ndarray, seed: int) -> np.ndarray:
    """Resamples × models."""
    random, users = np.random.default_rng(seed), values.shape[1]
    draws = (random.integers(users, size=users) for _ in range(_RESAMPLES))
    return np.array([values.take(draw, axis=1).mean(axis=1) for draw in draws])


def _interval(resampled: np.ndarray) -> np.ndarray:
    tail = (1 - CONFIDENCE) / 2
    return np.quantile(resampled, [tail, 1 - tail], axis=0)
