"""Time to the same accuracy against Spark ML's implicit ALS, and against one machine.

PURLREC_DATA=FOLDER python benchmarks/spark_race.py race gowalla als=2 als=5 ours=1 ours=15
python benchmarks/spark_race.py tune generated

Each run names a trainer and its number of sweeps. One machine runs beside each of ours.
`tune` prints the settings that stand in LOGS. It sees a fold of the training log, and no test set.
For the generated log, it takes one with a tenth of the users, items and rows.
"""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from generated import power_law_log
from pyspark.ml.recommendation import ALS
from report import data_folder, print_header, print_row, timed
from scipy.sparse import csr_array
from spark_common import session, write_log

import purlrec
import purlrec.spark
from purlrec.data.train_data import TrainData
from purlrec.evaluation.holdout import make_holdout
from purlrec.kernels.als import improve_rows
from purlrec.kernels.pool import Pool
from purlrec.scoring.factors import LowRank
from purlrec.spark.tables import matrix_in
from purlrec.trainers.completion import BiasMCTrainer
from purlrec.training.context import TrainContext, Trial
from purlrec.training.folds import Fold, RandomFolds, Validation
from purlrec.training.search import Search, scale_step

RANK = 64
JUDGED_CELLS = 1_300_000_000


def gowalla():
    folder = data_folder() / "splits" / "gowalla"
    holdout = make_holdout(purlrec.read(folder / "train.csv.gz"), folder / "test.csv.gz")
    train, cells = holdout.train.counts.sign(), np.divmod(holdout.positives, holdout.width)
    test = csr_array((np.ones(len(cells[0])), cells), (train.shape[0], holdout.width))
    return train, test[:, : train.shape[1]]


def generated(shrunk=1):
    sizes = (size // shrunk for size in (1_000_000, 100_000, 22_300_000))
    fold = RandomFolds(TrainData(power_law_log(*sizes)), seed=1)[0]
    return fold.train.interactions, fold.held_out


LOGS = {
    "gowalla": (gowalla, {"alpha": 0.975, "penalty": 3.02}, {"alpha": 30.0, "regParam": 0.1}),
    "generated": (generated, {"alpha": 0.958, "penalty": 37.5}, {"alpha": 30.0, "regParam": 2.7}),
}


@dataclass(frozen=True)
class SparkALSParameters:
    alpha: float = 30.0
    regParam: float = 0.1
    epochs: int = 6


def als_on_one_machine(log, settings):
    """Spark's objective, whose ridge grows with a row's positives. Tuning on Spark takes hours."""
    sides = [log, log.T.tocsr()]
    random = np.random.default_rng(0)
    factors = [random.standard_normal((n, RANK), np.float32) / RANK**0.5 for n in log.shape]
    for half in range(2 * settings["epochs"]):
        side, rows = half % 2, sides[half % 2]
        diagonal, rotation = np.linalg.eigh(factors[1 - side].T @ factors[1 - side])
        factors = [part @ rotation for part in factors]
        degrees = np.diff(rows.indptr)
        order = np.argsort(degrees, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(degrees[order])) + 1):
            own, part = factors[side][group], rows[group]
            shared = diagonal + np.float32(settings["regParam"] * max(degrees[group[0]], 1))
            weights = np.full(part.nnz, 1 + settings["alpha"], np.float32)
            improve_rows(own, part.indptr, part.indices, weights, 1.0, factors[1 - side], shared, 3)
            factors[side][group] = own
    return LowRank(*factors)


def tune(name):
    with Pool(None) as pool:
        train, _ = gowalla() if name == "gowalla" else generated(shrunk=10)
        validation, context = Validation(RandomFolds(TrainData(train), 0)), TrainContext(0, pool)
        print("BiasMC", BiasMCTrainer(rank=RANK).search(validation, context))

        def objective(parameters, context):
            settings = asdict(parameters)
            scorers = [als_on_one_machine(f.train.interactions, settings) for f in validation.folds]
            return Trial(settings, validation.accuracy(scorers, pool))

        steps = [scale_step("regParam", 3), scale_step("alpha", 3)]
        print("ALS", Search(objective, validation, context).ascend(SparkALSParameters(), steps))
    for trial in context.record.trials:
        print(trial)


def placed(frame, rows):
    """A DataFrame of ids and factors as a matrix."""
    ids, factors = frame.toArrow().columns
    matrix = np.zeros((rows, RANK), np.float32)
    matrix[ids.to_numpy()] = matrix_in(factors, RANK)
    return matrix


def spark_als(frame, shape, settings, iterations):
    # As many blocks as cores, which gives it the least to shuffle.
    als = ALS(rank=RANK, implicitPrefs=True, maxIter=iterations, seed=0, **settings)
    seconds, model = timed(als.setNumBlocks(2).fit, frame.selectExpr("*", "1F AS rating"))
    factors = model.userFactors, model.itemFactors
    return LowRank(*map(placed, factors, shape)), seconds


def ours(frame, shape, settings, sweeps):
    seconds, model = timed(purlrec.spark.BiasMC(**fixed(settings, sweeps)).fit, frame)
    scorer = LowRank(*map(placed, model.factors(), shape))
    model.release()
    return scorer, seconds


def one_machine(folder, shape, settings, sweeps):
    seconds, model = timed(purlrec.BiasMC(**fixed(settings, sweeps)).fit, folder)
    factors = model.user_factors_, model.item_factors_
    matrices = (f.reindex(range(n), fill_value=0) for f, n in zip(factors, shape, strict=True))
    return LowRank(*(np.ascontiguousarray(matrix, np.float32) for matrix in matrices)), seconds


def fixed(settings, sweeps):
    """Like ALS, it searches nothing and gives no probabilities."""
    return settings | {"rank": RANK, "epochs": sweeps, "prior": 1.0, "probabilities": False}


def race(name, *runs):
    load, our_settings, als_settings = LOGS[name]
    train, test = load()
    judges = np.flatnonzero(np.diff(test.indptr) * np.diff(train.indptr))
    judges = judges[:: len(judges) * train.shape[1] // JUDGED_CELLS + 1]

    def judged(label, fit, log, settings, sweeps):
        scorer, seconds = fit(log, train.shape, settings, sweeps)
        with Pool(None) as pool:
            ndcg = Fold(TrainData(train), test, judges, judges).ndcg(scorer, pool)
        print_row(label, sweeps, f"{ndcg:.4f}", f"{seconds:.1f}")

    memory = {"spark.driver.memory": "6g", "spark.driver.maxResultSize": "0"}
    with TemporaryDirectory() as scratch, session(settings=memory) as spark:
        write_log(train, folder := Path(scratch, "log"))
        frame = spark.read.parquet(str(folder))
        # Starts Python's workers, and lets Java compile its hot loops, for both sides alike.
        few = frame.where("user < 3000")
        spark_als(few, train.shape, als_settings, 1)
        purlrec.spark.BiasMC(numBlocks=2, **fixed(our_settings, 1)).fit(few).release()
        purlrec.BiasMC(**fixed(our_settings, 1)).fit(train[:3000])

        lapack = (
            spark._jvm.dev.ludovic.netlib.lapack.LAPACK.getInstance().getClass().getSimpleName()
        )
        title = f"{name}, {train.nnz:,} rows. Spark's LAPACK is `{lapack}`"
        print_header(title, "trainer", "sweeps", "NDCG@20", "seconds")
        for trainer, _, sweeps in (run.partition("=") for run in runs):
            if trainer == "als":
                judged("Spark ML ALS", spark_als, frame, als_settings, int(sweeps))
            else:
                judged("purlrec.spark", ours, frame, our_settings, int(sweeps))
                judged("one machine", one_machine, folder, our_settings, int(sweeps))


if __name__ == "__main__":
    {"tune": tune, "race": race}[sys.argv[1]](*sys.argv[2:])
