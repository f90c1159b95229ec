"""Public data sets, downloaded and cached or read from a folder. Each keeps its authors' terms."""

from purlrec.data.datasets.layouts import coat, kuairec, movielens, snap, yahoo_r3

__all__ = ["coat", "kuairec", "movielens", "snap", "yahoo_r3"]
