from pathlib import Path

import pytest
from contract import trained, two_tastes


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch) -> Path:
    """Work in a fresh folder that holds `log.csv` and `model.purl`."""
    monkeypatch.chdir(tmp_path)
    two_tastes().to_csv("log.csv", index=False)
    trained("purl").save("model.purl")
    return tmp_path
