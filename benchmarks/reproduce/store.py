"""Finished runs, kept so that an interrupted experiment goes on where it stopped."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

Result = dict[str, Any]


class Store:
    """A file with one line of JSON for each run. Two such files merge by joining their lines."""

    def __init__(self, path: Path) -> None:
        self._path, self._results = path, {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            # An interruption can cut a line short. That run is simply made again.
            with suppress(ValueError):
                record = json.loads(line)
                self._results[key_of(record["run"])] = record["result"]

    def get(self, run: Any) -> Result | None:
        return self._results.get(key_of(run))

    def add(self, run: Any, result: Result) -> None:
        line = json.dumps({"run": run, "result": result})
        with self._path.open("a", encoding="utf-8") as file:
            # The line break comes first, so that a line that was cut short spoils no other.
            file.write(f"\n{line}")
        self._results[key_of(run)] = json.loads(line)["result"]


def key_of(run: Any) -> str:
    return json.dumps(run, sort_keys=True)
