"""Blocks that work in rounds and send each other letters, as in Pregel (Malewicz et al. 2010).

A round is one Spark stage, with one Python task for each block, and its letters are that stage's
shuffle. Whatever a block must remember it sends to itself. So all data is partitioned alike, and
Spark joins it without a task or a shuffle more.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial, reduce
from typing import Any, Self, TypeAlias

from py4j.protocol import Py4JError
from pyspark import RDD, SparkContext, StorageLevel

from purlrec.spark.workers import end_task

Letter: TypeAlias = tuple[int, str, Any]
"""The block that it goes to, its topic, and its content."""
Inbox: TypeAlias = dict[str, dict[int, Any]]
"""Contents by topic, and then by sender in rising order: so sums are taken in a fixed order."""
Work: TypeAlias = Callable[[int, Inbox], Iterable[Letter]]
Mail: TypeAlias = RDD
"""A round's letters, each in the partition of the block that it goes to."""

NO_CHECKPOINTS = (
    "Spark has no checkpoint folder, so the shuffle files of all sweeps stay on disk, and a lost "
    "executor repeats the fit from its start. Set spark.checkpoint.dir to a folder that all "
    "executors share."
)


class Post:
    """A context manager. It releases all that it has kept and not given away."""

    def __init__(self, context: SparkContext, blocks: int) -> None:
        self.blocks, self._context = blocks, context
        self._kept: list[Mail] = []
        self._passing: list[Mail] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # If Spark itself has gone, that is the error to see.
        with suppress(Py4JError, ConnectionError):
            self._drop_shuffles()
            for mail in list(self._kept):
                self.release(mail)

    @property
    def cuts_lineage(self) -> bool:
        """An executor's own disk is safe only in local mode, where it is the driver's too."""
        return self._context.getCheckpointDir() is not None or self._context._jsc.sc().isLocal()

    def first_round(self, rows: RDD, work: Callable[[int, Iterator], Iterable[Letter]]) -> Mail:
        """From any RDD with a partition for each block."""
        letters = rows.mapPartitionsWithIndex(partial(_stamped, work))
        self._passing.append(mail := letters.partitionBy(self.blocks, _address))
        return mail

    def round(self, work: Work, *mails: Mail) -> Mail:
        """The letters that each block writes, having read those that `mails` brought it."""
        return self.first_round(reduce(RDD.union, mails), partial(_opened, work))

    def ask(self, question: Callable[[int, Inbox], Any], *mails: Mail) -> list[Any]:
        """An answer from each block, on the driver."""
        answer = partial(_opened, lambda block, inbox: [question(block, inbox)])
        return reduce(RDD.union, mails).mapPartitionsWithIndex(answer).collect()

    def keep(self, mail: Mail) -> Mail:
        """Run the rounds that lead to `mail`, store it, and forget how it came about."""
        self._kept.append(mail.persist(StorageLevel.MEMORY_AND_DISK))
        if self._context.getCheckpointDir() is not None:
            mail.checkpoint()
        elif self.cuts_lineage:
            mail.localCheckpoint()
        # Counted in Java, since a Python task would only unpack the letters for nothing.
        mail._jrdd.count()
        if self.cuts_lineage:
            self._drop_shuffles()
        return mail

    def give_away(self, mail: Mail) -> Mail:
        """Let kept mail outlive the post. The caller must `discard` it."""
        self._kept.remove(mail)
        return mail

    def release(self, mail: Mail) -> None:
        discard(self.give_away(mail))

    def _drop_shuffles(self) -> None:
        """Spark would delete their files only once Java collects its garbage."""
        while self._passing:
            self._passing.pop().cleanShuffleDependencies()


def discard(mail: Mail) -> None:
    """Free the cache and the checkpoint of kept mail, even one that is half written."""
    mail.unpersist()
    context = mail.context
    if (folder := context.getCheckpointDir()) is not None:
        delete_folder(context, mail.getCheckpointFile() or f"{folder}/rdd-{mail.id()}")


def delete_folder(context: SparkContext, folder: str) -> None:
    """On whichever file system Spark reaches it."""
    path = context._gateway.jvm.org.apache.hadoop.fs.Path(folder)  # type: ignore[union-attr]
    path.getFileSystem(context._jsc.hadoopConfiguration()).delete(path, True)


def only(letters: dict[int, Any]) -> Any:
    """The content of a topic that has one letter."""
    (content,) = letters.values()
    return content


def total(letters: dict[int, Any]) -> Any:
    """The sum of a topic's letters."""
    return sum(letters.values())


def _address(block: int) -> int:
    return block


def _stamped(work: Callable, sender: int, rows: Iterator) -> Iterator[tuple[int, tuple]]:
    for block, topic, content in work(sender, rows):
        yield block, (sender, topic, content)
    end_task()


def _opened(work: Callable, block: int, letters: Iterator) -> Iterable:
    inbox: Inbox = defaultdict(dict)
    for _, (sender, topic, content) in sorted(letters, key=lambda letter: letter[1][0]):
        inbox[topic][sender] = content
    return work(block, inbox)
