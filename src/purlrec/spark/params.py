"""The settings, as Spark ML Params. None stands for a setting that is not given."""

from typing import Any, Self

import numpy as np
from pyspark.ml.param import Param, Params

from purlrec.errors import InputError


def param(name: str, doc: str) -> Param:
    # NumPy's numbers become Python's, which Spark can save. The models check the values.
    return Param(Params._dummy(), name, doc, lambda v: v.item() if isinstance(v, np.generic) else v)


class ColumnParams(Params):
    userCol = param("userCol", "The column of user ids. Found by its name if not given.")
    itemCol = param("itemCol", "The column of item ids. Found by its name if not given.")

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.setParams(**settings)

    def setParams(self, **settings: Any) -> Self:
        """Set any of the Params by name."""
        for name, value in settings.items():
            if name not in (known := [param.name for param in self.params]):
                raise InputError(
                    f"{type(self).__name__} has no Param {name!r}. It has {', '.join(known)}."
                )
            if value is None:
                self.clear(self.getParam(name))
            else:
                self._set(**{name: value})
        return self

    def _given(self, name: str) -> Any:
        return self.getOrDefault(name) if self.hasParam(name) and self.isDefined(name) else None
