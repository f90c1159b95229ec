"""Each figure under the README's "How well it does" is one that a results page bears out."""

import re
from itertools import groupby

from docs.conftest import ROOT

LOGS = "ml-latest-small", "citeulike", "gowalla"
PEERS = "`implicit`", "item neighbours", "EASE"


def tables_of(page: str) -> list[list[list[str]]]:
    lines = (ROOT / "docs" / "results" / page).read_text(encoding="utf-8").splitlines()
    tables = (rows for is_table, rows in groupby(lines, lambda line: line[:1] == "|") if is_table)
    return [[[cell.strip() for cell in row.split("|")[1:-1]] for row in rows] for rows in tables]


def cells(page: str, corner: str, row: str, column: str) -> list[str]:
    """From the tables whose first heading is `corner`."""
    return [
        line[headings.index(column)]
        for headings, _, *lines in tables_of(page)
        for line in lines
        if headings[0] == corner and column in headings and line[0] == row
    ]


def cell(*place: str) -> str:
    (only,) = cells(*place)
    return only


def best_ndcg(model: str, log: str) -> float:
    """Of either search. It is 0 where the model did not run."""
    found = cells("benchmarks.md", log, model, "NDCG@20")
    found += cells("benchmarks.md", "the earlier search", model, log)
    return max((float(text.split()[0]) for text in found if text), default=0)


def lead_over(model: str, log: str) -> list[float]:
    """Auto's, and then the ends of its interval."""
    text = cell("benchmarks.md", log, model, "Auto's lead in NDCG (90% interval)")
    return [float(percent) / 100 for percent in re.findall(r"([-+][\d.]+)%", text)]


def table_row(label: str, model: str, absent: str = "") -> str:
    """The best figure of each log is bold."""
    texts = []
    for log in LOGS:
        ndcg = best_ndcg(model, log)
        best = max(best_ndcg(other, log) for other in ("Auto", "ChebyCF, as published", *PEERS))
        text = f"{ndcg:.3f}"[1:] if ndcg else absent
        texts.append(f"**{text}**" if ndcg == best else text)
    return " ".join(f"| {label} | {' | '.join(texts)} |".split())


def claims() -> list[str]:
    leads = [best_ndcg("Auto", log) / max(best_ndcg(p, log) for p in PEERS) - 1 for log in LOGS]
    trail = -lead_over("ChebyCF, as published", "gowalla")[0]
    seconds = cell("benchmarks.md", "gowalla", "Auto", "seconds")
    ours, sasrec = (
        cell("order.md", "model", row, "NDCG")[1:]
        for row in (
            "not trained on the last but one item",
            "the best of 108 tuned SASRecs, as published",
        )
    )
    ratios = sorted(
        map(float, cells("speed.md", "log", "gowalla", "speed-up over the faster peer"))
    )
    missing, found = (
        cell("missing.md", "log", "Retail before 2011-04-01", column)
        for column in ("`missing`, with repeats", "found later")
    )
    return [
        "| NDCG@20 | MovieLens small | CiteULike | Gowalla |",
        table_row("purlrec, no settings", "Auto"),
        *(table_row(peer, peer, absent="too large") for peer in PEERS),
        *(table_row(model, model) for model in ("ChebyCF, as published", "popularity")),
        f"leads the best of them by {min(leads):.0%} to {max(leads):.0%}",
        f"trails the best published model on Gowalla by {trail:.0%}",
        f"Gowalla's fit takes {seconds} seconds",
        f"an NDCG@10 of {ours}, where the best of 108 tuned SASRecs has {sasrec}",
        f"99% of `implicit`'s recall on Gowalla {ratios[0]} to {ratios[-1]} times as fast",
        f"{missing} pairs are missing, and the next eight months found {found} of them",
    ]


def headlines() -> str:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    return " ".join(readme.partition("## How well it does")[2].partition("\n## ")[0].split())


def test_the_readme_has_the_figures_of_the_results():
    assert [claim for claim in claims() if claim not in headlines()] == []


def test_coat_is_level_and_kuairec_just_behind_popularity():
    _, low, high = min(lead_over(peer, "coat") for peer in PEERS)

    assert low < 0 < high
    assert -0.01 < lead_over("popularity", "kuairec")[0] < 0


def test_it_has_no_other_figure():
    rest = headlines()
    for claim in claims():
        rest = rest.replace(claim, "")

    assert re.findall(r".{0,30}\d.{0,30}", rest) == []
