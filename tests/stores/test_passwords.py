"""No password reaches a model, a message or a traceback. Port 1 of loopback answers nobody."""

import pickle
import traceback
from pathlib import Path

import pytest
from contract import fit_quickly, two_tastes
from running_stores import PASSWORD

import purlrec
from purlrec.io.urls import located

URLS = [
    "postgresql://shop:hunter2@127.0.0.1:1/db",
    "postgresql://shop:hun@ter2@127.0.0.1:1/db",
    "postgresql://shop:hun/ter2#x@127.0.0.1:1/db",
    "postgresql://shop:hun?ter2=@127.0.0.1:1/db",
    "postgresql://shop:hun%40ter2@127.0.0.1:1/db",
    "postgresql://127.0.0.1:1/db?password=hunter2",
    "postgresql://127.0.0.1:1/db?password=hun@ter2",
    "postgresql://127.0.0.1:1/db?password=hun&ter2",
    "postgresql://127.0.0.1:1/db?sslpassword=hunter2&nonsense=1",
    "postgresql:/shop:hunter2@127.0.0.1:1/db",
    "postgresql://shop:hunter2/db",
    "postgress://shop:hunter2@127.0.0.1:1/db",
    "jdbc:sqlserver://127.0.0.1:1;password=hunter2",
    "mssql+pyodbc:///?odbc_connect=SERVER%3D127.0.0.1,1%3BPWD%3Dhunter2",
    "https://shop:hunter2@127.0.0.1:1/log.csv",
    "sqlite://shop:hunter2@/absent.db",
]


def assert_clean(text):
    assert "ter2" not in text and "hun" not in text, text


@pytest.mark.parametrize("url", [URLS[1], URLS[5]])
def test_no_command_prints_one(url, run):
    commands = [
        ("fit", url, "--table", "t", "-o", "m.purl"),
        ("fit", "log.csv", "-o", url),
        ("fit", "log.csv", "--like", url, "-o", "m.purl"),
        ("fit", "log.csv", "--config", url),
        ("fit", "log.csv", "--model", url, "-o", "m.purl"),
        ("sample", "model.purl", url),
        ("audience", "model.purl", url),
        ("explain", "model.purl", url, url),
        ("similar", "model.purl", url),
        (url,),
        ("info", "model.purl", url),
        ("recommend", "model.purl", "-k", url),
        ("recommend", "model.purl", "--allow", url),
        ("recommend", "model.purl", "-o", url, f"-o{url}x", "--into", "t"),
        ("evaluate", "log.csv", "--report", url),
    ]
    for command in commands:
        outcome = run(*command)
        assert outcome.status == 2
        assert_clean(outcome.out + outcome.err)


@pytest.mark.parametrize("url", URLS)
def test_no_traceback_holds_one(url):
    model = purlrec.load("model.purl")
    calls = [purlrec.read, purlrec.load, model.save, lambda to: purlrec.write(two_tastes(), to)]
    for call in calls:
        for given in (url, Path(url)):
            with pytest.raises(purlrec.InputError) as caught:
                call(given)
            assert_clean("".join(traceback.format_exception(caught.value)))


@pytest.mark.parametrize("url", [URLS[1], URLS[5]])
def test_no_warning_holds_one_that_was_taken_for_an_id(url):
    with pytest.warns(purlrec.PurlrecWarning, match=r"127\.0\.0\.1:1/db") as caught:
        purlrec.load("model.purl").recommend(url, deny=[url])
    assert_clean(" ".join(str(each.message) for each in caught))


@pytest.mark.parametrize("url", URLS)
def test_no_list_holds_one_that_was_taken_for_a_user(url, run):
    outcome = run("recommend", "model.purl", url)

    assert outcome.status == 2 and "where a user's id belongs" in outcome.err
    assert_clean(outcome.out + outcome.err)


def test_a_web_address_can_still_be_a_user(run):
    user = "https://social.example/@ann?author=2"

    assert set(run("recommend", "model.purl", user).table()["user"]) == {user}


def test_what_is_left_still_names_the_place():
    assert str(located("postgresql://me:pw@db.example:5432/shop?x=1")) == (
        "postgresql://db.example:5432/shop"
    )
    assert str(located("s3://key:se/cret@bucket/a/b.csv")) == "s3://bucket/a/b.csv"
    assert located("s3://bucket/me@home:1/a b.csv").parts.path == "me@home:1/a b.csv"
    assert [located(path) for path in ("C:/log.csv", "a:b.csv")] == ["C:/log.csv", "a:b.csv"]


def test_no_model_holds_one(postgres, run):
    postgres.load("orders", two_tastes())
    postgres.load("products", two_tastes()[["item"]].drop_duplicates().assign(price=range(40)))
    in_options = postgres.url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}&"
    items = in_options + "table=products"

    log = purlrec.read(postgres.url, table="orders", items=items)
    fit_quickly("popularity", log).save("m.purl")
    outcome = run("update", "m.purl", in_options, "--items", items, "-o", "m.purl", "--json")

    assert outcome.json()["reading"]["table"] == "orders"
    assert PASSWORD not in outcome.out + outcome.err
    assert PASSWORD.encode() not in Path("m.purl").read_bytes() + pickle.dumps(log)


def test_lists_to_evaluate_are_named_by_their_table(postgres):
    purlrec.write(purlrec.load("model.purl").recommend(), postgres.url, into="theirs")
    url = f"{postgres.url}?password={PASSWORD}&table=theirs"
    table = purlrec.evaluate(None, lists=url, test=two_tastes())
    assert table["model"].tolist() == ["theirs"]


def test_marks_in_a_password_need_no_escape(postgres):
    postgres.load("orders", two_tastes())
    postgres.run("CREATE ROLE odd LOGIN SUPERUSER PASSWORD 'a@b/c#d:e+f g'")
    for spelling in ("a@b/c#d:e+f g", "a%40b%2Fc%23d%3Ae%2Bf%20g"):
        url = postgres.url.replace(f"shop:{PASSWORD}", f"odd:{spelling}")
        assert purlrec.read(url).positives == 960
    with pytest.raises(purlrec.InputError, match="password authentication failed"):
        purlrec.read(postgres.url.replace(PASSWORD, "wrong"))
