"""A generated news site, where articles arrive daily and are dead within days."""

import numpy as np
import pandas as pd

_START = pd.Timestamp("2024-01-01")
_STEPS_PER_DAY = 4
_DAYS_OF_BACKLOG = 5
_SHARE_OF_CURIOSITY = 0.1


def news_log(
    readers: int = 3000,
    days: int = 30,
    articles_per_day: int = 40,
    topics: int = 12,
    reads_per_day: float = 1.0,
    half_life: float = 1.5,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each read, in order of time: `user`, `item`, `time`.

    A reader picks an article in proportion to their taste for its topic, times its appeal, which
    halves every `half_life` days. Appeal and readers' activity are log-normal, so a few articles
    and a few readers make up much of the log. Nobody reads an article twice.
    """
    random = np.random.default_rng(seed)
    articles = (days + _DAYS_OF_BACKLOG) * articles_per_day
    published = random.uniform(-_DAYS_OF_BACKLOG, days, articles)
    topic, appeal = random.integers(topics, size=articles), random.lognormal(size=articles)
    tastes = random.dirichlet(np.full(topics, 0.2), readers) + _SHARE_OF_CURIOSITY / topics
    activity = random.lognormal(size=readers)
    activity *= reads_per_day / _STEPS_PER_DAY / activity.mean()

    reads = []
    for now in np.arange(days * _STEPS_PER_DAY) / _STEPS_PER_DAY:
        live = np.flatnonzero((published <= now) & (published > now - 10 * half_life))
        freshness = 0.5 ** ((now - published[live]) / half_life)
        users = np.repeat(np.arange(readers), random.poisson(activity))
        items = live[_draw(tastes[users][:, topic[live]] * appeal[live] * freshness, random)]
        moments = now + random.uniform(0, 1 / _STEPS_PER_DAY, len(users))
        times = (_START + pd.to_timedelta(moments, unit="D")).floor("s")
        reads.append(pd.DataFrame({"user": users, "item": items, "time": times}))
    log = pd.concat(reads).sort_values("time", kind="stable")
    return log.drop_duplicates(["user", "item"], ignore_index=True)


def _draw(weights: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A column for each row, in proportion to its weight."""
    totals = weights.cumsum(axis=1)
    return (totals < random.random((len(weights), 1)) * totals[:, -1:]).sum(axis=1)
