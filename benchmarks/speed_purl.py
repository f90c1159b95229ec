"""PURL beside a plain PyTorch loop on the same risk and penalty. A part of speed.py."""

import time
from itertools import product

import numpy as np
from report import print_header, print_row, timed
from speed_common import THREADS, factors_of, matrices, recall

import purlrec
from purlrec.data.train_data import TrainData
from purlrec.scoring.factors import LowRank
from purlrec.training.folds import RandomFolds

RANK, PRIOR, PENALTY = 64, 0.008, 30.0
UNLABELED_PER_POSITIVE = 8
BATCH_SIZES, LEARNING_RATES = (8192, 65536), (0.01, 0.04)
TRIAL_SECONDS, FURTHER_SECONDS, FURTHER_LOOKS = 15, 20, 3


class TorchLoop:
    """Sparse embeddings with biases, SparseAdam, and uniformly drawn pairs."""

    def __init__(self, log, batch_size: int, learning_rate: float) -> None:
        import torch

        torch.manual_seed(0)
        torch.set_num_threads(THREADS)
        self.name = f"batch {batch_size}, rate {learning_rate}"
        self.shape, self.positives = log.shape, batch_size // (1 + UNLABELED_PER_POSITIVE)
        self.pairs = [torch.from_numpy(side.astype(np.int64)) for side in log.nonzero()]
        # The last column is the bias.
        self.sides = [torch.nn.Embedding(rows, RANK + 1, sparse=True) for rows in log.shape]
        for side in self.sides:
            side.weight.data.normal_(std=0.01)[:, -1] = np.log(PRIOR) / 2
        self.optimiser = torch.optim.SparseAdam([s.weight for s in self.sides], lr=learning_rate)
        self.seconds, self.steps = 0.0, 0

    def step(self) -> None:
        import torch
        from torch.nn.functional import softplus

        count, entries = self.positives, torch.randint(len(self.pairs[0]), (self.positives,))
        users, items = (
            side(
                torch.cat([logged[entries], torch.randint(rows, (UNLABELED_PER_POSITIVE * count,))])
            )
            for side, logged, rows in zip(self.sides, self.pairs, self.shape, strict=True)
        )
        scores = (users[:, :-1] * items[:, :-1]).sum(1) + users[:, -1] + items[:, -1]
        risk = PRIOR * softplus(-scores[:count]).mean() + softplus(scores[count:]).mean()
        # The unlabeled rows are uniform, so their mean norms estimate the penalty for each cell.
        norms = users[count:, :-1].square().sum(1).mean() / self.shape[1]
        norms += items[count:, :-1].square().sum(1).mean() / self.shape[0]
        self.optimiser.zero_grad()
        ((risk + PENALTY / 2 * norms) * count / PRIOR).backward()
        self.optimiser.step()
        self.steps += 1

    def train(self, seconds: float) -> LowRank:
        start = time.perf_counter()
        while time.perf_counter() - start < seconds:
            self.step()
        self.seconds += time.perf_counter() - start
        users, items = (side.weight.detach().numpy().copy() for side in self.sides)
        users[:, -1] = 1  # A user's own bias changes no list.
        return LowRank(users, items)


def purl() -> None:
    fold = RandomFolds(TrainData(matrices("gowalla")[0]), seed=0)[0]

    def accuracy(scorer: LowRank) -> float:
        return recall(scorer, fold.train.interactions, fold.held_out, every=5)

    print_header("Validation Recall@20 on Gowalla", "loop", "seconds", "recall", "pairs a second")
    looks = []

    def look(loop: TorchLoop, seconds: float) -> None:
        found = accuracy(loop.train(seconds))
        looks.append((found, loop.seconds, loop))
        pairs = loop.steps * loop.positives * (1 + UNLABELED_PER_POSITIVE) / loop.seconds
        print_row(f"PyTorch, {loop.name}", f"{loop.seconds:.0f}", found, f"{pairs:,.0f}")

    for settings in product(BATCH_SIZES, LEARNING_RATES):
        look(TorchLoop(fold.train.interactions, *settings), TRIAL_SECONDS)
    best = max(looks, key=lambda seen: seen[0])[2]
    for _ in range(FURTHER_LOOKS):
        look(best, FURTHER_SECONDS)
    goal, their_seconds, _ = max(looks, key=lambda seen: seen[0])

    settings = {"rank": RANK, "prior": PRIOR, "penalty": PENALTY, "risk": "smooth"}
    model = purlrec.PURL(**settings, epochs=1, probabilities=False, threads=THREADS).fit(
        fold.train.interactions
    )
    for epochs in (2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 30):
        seconds, _ = timed(model.set_params(epochs=epochs).fit, fold.train.interactions)
        if (found := accuracy(factors_of(model))) >= goal:
            break
    print_row(f"purlrec, {epochs} epochs", f"{seconds:.1f}", found, "")
    verdict = f"{their_seconds / seconds:.0f} times as fast" if found >= goal else "short of it"
    print(f"\nTo the loop's best recall, purlrec is {verdict}.")
