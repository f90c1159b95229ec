"""The model file's header, byte by byte, and its path."""

import numpy as np
import pytest

from purlrec import InputError
from purlrec.models.model_file import read_model_file, write_model_file


@pytest.mark.parametrize("name", ["a", "ab"])  # At least one of the two headers is padded.
def test_no_changed_byte_goes_unnoticed(tmp_path, name):
    path = tmp_path / "model.purl"
    write_model_file(path, {name: 0.1 + 0.2, "array": np.arange(2)})
    data = path.read_bytes()
    for place, byte in enumerate(data):
        for other in {byte ^ 1, ord("\n")} - {byte}:
            path.write_bytes(data[:place] + bytes([other]) + data[place + 1 :])
            with pytest.raises(InputError):
                read_model_file(path)


def test_a_model_is_found_in_the_home_folder_where_it_was_saved(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    write_model_file("~/model.purl", {"prior": 0.5})
    assert read_model_file("~/model.purl") == {"prior": 0.5}
