"""`load`: a model file becomes a model."""

from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from typing import TYPE_CHECKING

from purlrec.models.archive import explaining_damage, read_archive
from purlrec.models.registry import model_class

if TYPE_CHECKING:
    from purlrec.models.recommender import Recommender


def load(path: str | PathLike[str]) -> "Recommender":
    """Open a file that `save` or `purlrec fit` wrote. Its results come back as pandas frames.

    Raises:
        InputError: If the file is missing, cut short, altered, or from a later purlrec.
    """
    # In a new process these imports take as long as reading a large file, so both go at once.
    with ThreadPoolExecutor(1) as reader:
        reading = reader.submit(read_archive, path)
        from purlrec.models.model_file import read_model_file

    archive = reading.result()
    content = read_model_file(path, archive)
    with explaining_damage(path):
        model = model_class(content["model"])().set_params(**content["given"])
        model._fitted, model._format_version = content["fitted"], archive.version
    return model
