"""A Log in plain values, for comparing."""


def counts(log) -> dict:
    rows, columns = log.pairs()
    pairs = zip(log.users.take(rows).tolist(), log.items.take(columns).tolist(), strict=True)
    return dict(zip(pairs, log.counts.data.tolist(), strict=True))
