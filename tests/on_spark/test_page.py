"""The examples of docs/spark.md run on the tests' session, and do what the page says."""

import pandas as pd
import pytest
from contract import two_tastes
from docs.conftest import follow  # noqa: F401

import purlrec

pytestmark = pytest.mark.xdist_group("spark")


@pytest.fixture
def spark_in_the_folder(spark, tmp_path):
    """Java cannot change its working folder, but Hadoop's file system has one of its own."""
    hadoop = spark._jvm.org.apache.hadoop.fs
    files = hadoop.FileSystem.get(spark._jsc.hadoopConfiguration())
    before = files.getWorkingDirectory()
    files.setWorkingDirectory(hadoop.Path(str(tmp_path)))
    yield spark
    files.setWorkingDirectory(before)


def test_spark(follow, spark_in_the_folder, monkeypatch):  # noqa: F811
    # Each sweep on the cluster is several jobs.
    monkeypatch.setattr("purlrec.trainers.completion.SWEEPS", 1)
    orders = pd.concat([two_tastes(), two_tastes() + "b"], ignore_index=True)
    orders.set_axis(["customer", "sku"], axis=1).to_parquet("orders.parquet")

    follow("docs/spark.md", spark=spark_in_the_folder).names["model"].release()

    from_the_file = purlrec.load("shop.purl")
    assert from_the_file.name == "biasmc"
    for lists in (from_the_file.recommend(k=10), pd.read_parquet("lists")):
        assert len(lists) == 240 * 10 and lists["probability"].between(0, 1).all()
        best = lists.query("rank == 1")
        assert (best["user"].str.startswith("cook") == best["item"].str.startswith("pan")).all()
