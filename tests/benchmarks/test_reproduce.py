"""`make reproduce`: its quick form, its store, its search and its data."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import kuairec_records
import numpy as np
import pandas as pd
import pytest
import torch
from baselines import BASELINES
from reproduce import data, scripts, search
from reproduce.command import main
from reproduce.comparison import paired_p
from reproduce.judging import GridRanker, Validation, figures_of
from reproduce.lab import QUICK, Job, Lab, Plan
from reproduce.runs import fit_package, rank_untrained
from reproduce.transport import read_prior

from purlrec import datasets

pytestmark = pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")

ON_DATA = ("mf", "ncf", "package", "risks", "losses", "priors", "unlabeled", "sensitivity")


def quick(folder, *experiments):
    main(["--quick", "--jobs", "1", "--out", str(folder), *experiments])


def stored(folder):
    return (folder / "runs.jsonl").read_text().split("\n")[1:]


def column(page, name):
    """A column of a page's first table, by the first cell of each row."""
    lines = page.read_text().split("| --- |")[0].splitlines()[-1:]
    lines += page.read_text().split(" --- |\n")[1].split("\n\n")[0].splitlines()
    header, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return {row[0]: row[header.index(name)] for row in rows}


def test_the_quick_form_writes_every_table_and_plot_and_resumes(tmp_path):
    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    quick(whole)
    pages = [f"tiny-{name}" for name in ON_DATA] + ["case-study", "timing"]
    assert {path.stem for path in whole.glob("*.md")} == set(pages)
    assert {path.stem for path in whole.glob("*.png")} == set(pages[3:])
    ndcg = {k: float(v.split()[0]) for k, v in column(whole / "tiny-mf.md", "NDCG@5").items()}
    assert {name.rstrip("†") for name in ndcg} > {*BASELINES, "PURL", "`preset=paper`"}
    assert {name for name in ndcg if "†" in name} == {"DCF†", "CDR†", "SDR†", "UIDR†"}
    assert ndcg["random"] < ndcg["popularity"] < ndcg["CUBPR"]

    # As if it had been killed while it wrote a line in the middle of the first table.
    shutil.copytree(whole, resumed)
    kept = stored(whole)[:40]
    (resumed / "runs.jsonl").write_text("\n".join(["", *kept, stored(whole)[40][:50]]))
    quick(resumed, "mf")
    runs = [json.dumps(json.loads(line)["run"]) for line in stored(resumed) if len(line) > 50]
    assert stored(resumed)[:40] == kept and len(runs) == len(set(runs)) > 40
    assert column(resumed / "tiny-mf.md", "NDCG@5") == column(whole / "tiny-mf.md", "NDCG@5")


def test_a_run_is_made_again_only_for_other_data_or_arguments(tmp_path):
    tiny = data.tiny()
    other = replace(tiny, train=tiny.train[1:])
    for dataset, seed, count in [(tiny, 0, 1), (data.tiny(), 0, 1), (tiny, 1, 2), (other, 0, 3)]:
        job = Job(rank_untrained, dataset, {"method": "random", "seed": seed})
        Lab(tmp_path, QUICK).run([[job, job]])
        assert len(stored(tmp_path)) == count


def test_the_search_follows_validation_and_tests_only_its_choice(tmp_path, monkeypatch):
    def validate(dataset, device, method, settings, most_epochs):
        merit = -abs(np.log(settings["penalty"] / 16)) - settings["rank"] / 100
        return {"merit": merit}

    def train_and_test(dataset, device, **arguments):
        return arguments

    monkeypatch.setattr(search, "validate", validate)
    monkeypatch.setattr(search, "train_and_test", train_and_test)
    [row] = search.complete(
        Lab(tmp_path, Plan()), data.tiny(), [search.searched(data.tiny(), "RMF")]
    )
    assert (row.settings["penalty"], row.settings["rank"], len(row.tried)) == (17, 8, 14)
    expected = [(row.settings, seed) for seed in range(5)]
    assert [(test["settings"], test["seed"]) for test in row.tests] == expected


@pytest.mark.parametrize("by_ratings", [False, True])
def test_validation_holds_out_training_pairs_and_needs_no_test_set(by_ratings):
    tiny = data.tiny()
    validation = Validation(replace(tiny, test=None), 0.2, 0, by_ratings, "cpu")
    logged = torch.tensor(tiny.matrix(data.positives(tiny.train)).toarray())
    held = logged - validation.feedback.logged.grid
    assert held.min() == 0 and 0.1 < held.sum() / logged.sum() < 0.3
    assert validation.judge(logged) == pytest.approx(1)
    assert validation.judge(-logged) < 0.8
    assert validation.judge(logged * torch.nan) == 0


def test_without_labels_the_whole_catalogue_is_ranked_less_the_log():
    pairs = pd.DataFrame({"user": [0, 1, 0, 1], "item": [0, 3, 1, 2]})
    dataset = data.Dataset("Four", (2, 4), pairs[:2], pairs[2:])
    figures = figures_of(GridRanker(torch.tensor([[4.0, 3, 2, 1]] * 2), dataset), dataset)
    assert (figures["NDCG@1"], figures["recall@3"], figures["by_user"]) == (0.5, 1, [1, 0.5])


def test_the_packages_model_does_not_list_the_positives_that_were_held_from_it():
    # Every user likes the first ten items, and one of each user's ten is the test.
    users, items = np.indices((60, 10)).reshape(2, -1)
    pairs, is_test = pd.DataFrame({"user": users, "item": items}), items == users % 10
    dataset = data.Dataset("Ten", (60, 30), pairs[~is_test], pairs[is_test])
    assert fit_package(dataset, "cpu", {"epochs": 3, "prior": 0.4}, seed=0)["NDCG@1"] == 1


def test_the_paired_test_matches_its_formula():
    # The differences 1, 2, 3 give t = 2√3 on two degrees of freedom, where p = 1 − t/√(t² + 2).
    assert paired_p(np.array([2, 4, 6]), np.array([1, 2, 3])) == pytest.approx(1 - (12 / 14) ** 0.5)
    assert np.isnan(paired_p(np.ones(3), np.zeros(3)))


def test_ppt_finds_the_prior_of_the_case_study_only_at_its_own_scale():
    assert [read_prior(0.1, scale, seed=0)["prior"] for scale in (1, 0.1)] == [0.1, 1]


def test_popularity_on_coat_is_as_the_protocol_is_known_to_score_it(public_data):
    figures = rank_untrained(data.coat(), "cpu", "popularity", seed=0)
    assert figures["NDCG@5"] == pytest.approx(0.555, abs=0.02)
    assert figures["ours"] == pytest.approx(0.461, abs=0.02)


def test_yahoo_is_read_from_the_users_own_files(tmp_path):
    for part, rows in [("train", "1\t1\t5\n2\t3\t3\n"), ("test", "2\t2\t4\n")]:
        (tmp_path / f"ydata-ymusic-rating-study-v1_0-{part}.txt").write_text(rows)
    yahoo = data.yahoo(tmp_path)
    assert yahoo.shape == (2, 3) and yahoo.has_ratings
    assert yahoo.train.to_numpy().tolist() == [[0, 0, 1], [1, 2, 0]]
    assert yahoo.test.to_numpy().tolist() == [[1, 1, 1]]


def test_kuairec_is_split_by_the_same_rule_where_no_split_is_held(monkeypatch):
    users, items = np.indices((40, 50)).reshape(2, -1)
    watched = pd.DataFrame({"user": users, "item": 10 * items, "label": items < 25})
    monkeypatch.delenv("PURLREC_DATA", raising=False)
    monkeypatch.setattr(datasets, "kuairec", lambda: SimpleNamespace(test=watched))
    split = data.kuairec()
    assert split.shape == (40, 50) and not split.has_ratings
    assert len(split.train) == pytest.approx(300, abs=45)
    assert (
        (split.matrix(split.train) + split.matrix(split.test)).toarray() == (items < 25)[:50]
    ).all()


def test_a_scripts_output_is_kept_and_it_runs_once(tmp_path, monkeypatch):
    monkeypatch.setattr(scripts, "_BENCHMARKS", tmp_path)
    (tmp_path / "links.py").write_text("import sys; print('part', sys.argv[1])")
    scripts.links(Lab(tmp_path, Plan()))
    (tmp_path / "links.py").unlink()
    scripts.links(Lab(tmp_path, Plan()))
    assert (tmp_path / "links.md").read_text().endswith("\npart public\n")


def test_a_scripts_own_cpu_time_is_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(scripts, "_BENCHMARKS", tmp_path)
    (tmp_path / "busy.py").write_text("import time\nwhile time.process_time() < 0.2: pass")
    assert scripts.run_script(["busy.py"])["cpu_seconds"] > 0.15


def test_the_split_of_all_records_trains_on_no_held_cell_and_ranks_only_held_ones():
    truth = np.random.default_rng(0).random((30, 200)) < 0.1
    train, validation, test = kuairec_records.split(truth, seed=0)
    log = train.interactions.toarray()
    assert (log.sum(axis=1) + validation.positives + test.positives == truth.sum(axis=1)).all()
    assert test.figures(truth + 9 * log)["NDCG@5"] == pytest.approx(1)
    assert test.figures(-1.0 * truth)["NDCG@5"] == np.mean(test.positives == 0) > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["main"], "'main' is no experiment. Choose from mf, ncf"),
        (["--jobs", "0"], "--jobs must be 1 or more"),
        (["--quick", "links"], "--quick takes no"),
        (["mf", "--yahoo", "."], "Use your own copy"),
        (["--device", "abacus"], "abacus"),
    ],
)
def test_bad_arguments_get_one_message(arguments, message, tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main([*arguments, "--out", str(tmp_path / "out")])
    assert stop.value.code == 2 and message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
