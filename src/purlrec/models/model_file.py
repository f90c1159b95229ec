"""The model file: safetensors arrays, and JSON that says how they fit together.

Loading builds only the classes that the registry names, and runs no code from the file.
"""

import hashlib
import json
import os
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy
from scipy.sparse import csr_array

from purlrec.data.ids import Vocabulary
from purlrec.data.output import replacing
from purlrec.errors import InputError
from purlrec.models.registry import part_class, part_kind

FORMAT_VERSION = 2

Arrays: TypeAlias = dict[str, np.ndarray]


def write_model_file(path: str | PathLike[str], content: dict[str, Any]) -> None:
    arrays: Arrays = {}
    description = _pack(content, "", arrays)
    header = {
        "format_version": FORMAT_VERSION,
        "checksum": _checksum(FORMAT_VERSION, description, arrays),
        "content": description,
    }
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays, {"purlrec": json.dumps(header)}))


def read_model_file(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        header, arrays = _read(Path(os.path.expanduser(path)))
        version, description = header["format_version"], header["content"]
        if header["checksum"] != _checksum(version, description, arrays):
            raise InputError(
                f"{path} has been altered or damaged: its checksum does not match. "
                "Copy it again, or fit the model again."
            )
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this purlrec reads up to "
                f"{FORMAT_VERSION}. Upgrade purlrec."
            )
        return _unpack(description, arrays) | {"format_version": version}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError):
        raise InputError(
            f"{path} is not a purlrec model file, or is cut short or damaged. "
            "Give a file that `purlrec fit` wrote."
        ) from None


def _read(path: Path) -> tuple[dict[str, Any], Arrays]:
    # One read, not a memory map: the file may be replaced or cut while the model is in use.
    data = path.read_bytes()
    arrays = safetensors.numpy.load(data)
    # safetensors gives metadata only for mapped files. Its header is a length and then JSON.
    header_end = 8 + int.from_bytes(data[:8], "little")
    layout = data[8:header_end]
    text = json.loads(layout)["__metadata__"]["purlrec"]
    header = json.loads(text)
    # The checksum sees values, so it would miss a changed space or a float's seventeenth digit.
    if json.dumps(header) != text or not layout.rstrip(b" ").endswith(b"}"):
        raise ValueError("The header is not as it was written.")
    return header, arrays


def _checksum(version: int, description: Any, arrays: Arrays) -> str:
    layout = {name: (arrays[name].dtype.str, arrays[name].shape) for name in sorted(arrays)}
    digest = hashlib.sha256(json.dumps([version, description, layout]).encode())
    for name in layout:
        digest.update(arrays[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _pack(value: Any, name: str, arrays: Arrays) -> Any:
    """JSON for `value`. Its arrays go into `arrays`, under their dotted paths."""

    def tagged(kind: str, parts: dict[str, Any]) -> dict[str, Any]:
        return {"@": kind} | _pack(parts, name, arrays)

    if isinstance(value, np.ndarray):
        arrays[name] = np.ascontiguousarray(value)
        return {"@": "array", "name": name}
    if isinstance(value, csr_array):
        parts = ("data", "indices", "indptr", "shape")
        return tagged("csr", {part: getattr(value, part) for part in parts})
    if isinstance(value, Vocabulary):
        return tagged("ids", value.to_arrays())
    if is_dataclass(value):
        return tagged(part_kind(value), {f.name: getattr(value, f.name) for f in fields(value)})
    if isinstance(value, dict):
        return {key: _pack(v, f"{name}.{key}".lstrip("."), arrays) for key, v in value.items()}
    if isinstance(value, list | tuple):
        return [_pack(v, f"{name}.{position}", arrays) for position, v in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return [_unpack(element, arrays) for element in value]
    if not isinstance(value, dict):
        return value
    parts = {key: _unpack(part, arrays) for key, part in value.items()}
    match parts.pop("@", None):
        case None:
            return parts
        case "array":
            return arrays[parts["name"]]
        case "ids":
            return Vocabulary.from_arrays(parts)
        case "csr":
            shape = tuple(parts["shape"])
            matrix = csr_array((parts["data"], parts["indices"], parts["indptr"]), shape)
            matrix.check_format(full_check=True)
            return matrix
        case kind:
            return part_class(kind)(**parts)
