"""No flag or keyword is ignored on Spark: each is refused by name, or documented as working."""

import re
from inspect import signature
from pathlib import Path

import pytest
from typer.main import get_command

import purlrec
from purlrec.cli.app import app

PAGE = (Path(__file__).parents[2] / "docs" / "spark.md").read_text(encoding="utf-8")
OPTIONS = {
    name: {
        flag: option
        for option in command.params
        for flag in (*option.opts, *option.secondary_opts)
        if flag.startswith("-")
    }
    for name, command in get_command(app).commands.items()
}


def flags_in(text):
    return set(re.findall(r"`(--?[a-z-]+)`", text))


ROWS = dict(re.findall(r"^\| (.+?) \| (.+) \|$", PAGE, re.MULTILINE))
WORKING = {"--spark"} | flags_in(ROWS["as on one machine"]) | flags_in(" ".join(ROWS))
OTHERS = OPTIONS["fit"].keys() - WORKING


def test_the_page_accounts_for_every_flag():
    assert [name for name, flags in OPTIONS.items() if "--spark" in flags] == ["fit"]
    assert OPTIONS["fit"].keys() >= WORKING
    assert flags_in(ROWS["refused flags"]) == OTHERS


@pytest.mark.parametrize("flag", sorted(OTHERS))
def test_every_other_flag_is_refused_by_name(run, tmp_path, monkeypatch, flag):
    monkeypatch.chdir(tmp_path)
    value = [] if OPTIONS["fit"][flag].is_flag else ["1"]

    outcome = run("fit", "log.csv", "-o", "model.purl", "--spark", "local[1]", flag, *value)

    assert outcome.status == 2 and f"{flag} does not work with --spark" in outcome.err


def test_every_keyword_of_recommend_is_taken_or_refused_by_name(needs_spark):
    model = purlrec.spark.CompletionModel()
    local = signature(purlrec.BiasMC().recommend).parameters.keys()
    taken = {"users", "k", "include_seen", "min_probability"}

    assert local & signature(model.recommend).parameters.keys() == taken
    for name in local - taken:
        with pytest.raises(purlrec.InputError, match=f"^{name} does not work on Spark"):
            model.recommend(**{name: "stock"})


@pytest.mark.parametrize("name", ["BiasMC", "ShiftMC"])
def test_every_setting_is_passed_on_or_refused_by_name(needs_spark, name):
    from purlrec.spark.estimators import _SETTINGS

    estimator = getattr(purlrec.spark, name)
    params = {param.name for param in estimator().params}
    params -= {"userCol", "itemCol", "weightCol", "numBlocks"}
    lacking = getattr(purlrec, name)().get_params().keys() - {_SETTINGS[p] for p in params}

    assert lacking == {"solver", "threads"}
    for setting in (*lacking, "timeCol"):
        with pytest.raises(purlrec.InputError, match=f"has no Param '{setting}'"):
            estimator(**{setting: 1})
