"""`load`: a model file becomes a model."""

from os import PathLike

from purlrec.models.model_file import read_model_file
from purlrec.models.recommender import Recommender
from purlrec.models.registry import model_class


def load(path: str | PathLike[str]) -> Recommender:
    """Open a file that `save` or `purlrec fit` wrote. Its results come back as pandas frames.

    Raises:
        InputError: If the file is missing, cut short, altered, or from a later purlrec.
    """
    content = read_model_file(path)
    model = model_class(content["model"])().set_params(**content["given"])
    model._fitted, model._format_version = content["fitted"], content["format_version"]
    return model
