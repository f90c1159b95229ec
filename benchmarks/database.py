"""A PostgreSQL table becomes a Log, beside `COPY` to a CSV file and then reading that.

Each reading has a process of its own. Its seconds leave out the imports of purlrec, though not the
driver's, and its peak memory counts them. The server runs on this machine, and its time counts.

    python benchmarks/database.py [MILLIONS OF ROWS] [URL]

Without a URL it starts a server of its own. With one it keeps its tables, for the next run.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

USER, ITEM = "(random() * {rows} / 50)::int", "(random() ^ 3 * {rows} / 250)::int"
TABLES = {
    "text ids": (f"'u' || left(md5({USER}::text), 12) AS user, 'sku-' || {ITEM} AS item", {}),
    "bigint ids, numeric, timestamptz": (
        f"{USER}::bigint AS user, {ITEM}::bigint AS item, (1 + random() * 99)::numeric(8, 2) "
        "AS paid, timestamptz '2024-01-01Z' + n * interval '3 seconds' AS day",
        {"weight_col": "paid", "time_col": "day"},
    ),
}


def measure_here(source: str, options: str) -> None:
    from purlrec import read

    start = time.perf_counter()
    log = read(source, **json.loads(options))
    seconds = time.perf_counter() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps([seconds, gigabytes, [*log.shape, log.positives]]))


def measure(source: str | Path, **options: str) -> list:
    command = [sys.executable, __file__, "--measure", source, json.dumps(options)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def psql(url: str, *statements: str, **options) -> None:
    commands = [word for statement in statements for word in ("-c", statement)]
    subprocess.run(["psql", "-qX", "-v", "ON_ERROR_STOP=1", url, *commands], check=True, **options)


def load(url: str, millions: int) -> list[str]:
    """The tables' names. VACUUM spares the first reader the work of marking new rows."""
    rows, names = millions * 10**6, [f"purlrec_log_{millions}_{n}" for n in range(len(TABLES))]
    for name, (columns, _) in zip(names, TABLES.values(), strict=True):
        select = f"SELECT {columns.format(rows=rows)} FROM generate_series(1, {rows}) AS n"
        psql(url, f"CREATE UNLOGGED TABLE IF NOT EXISTS {name} AS {select}", f"VACUUM {name}")
    return names


def compare(url: str, millions: int) -> None:
    from report import print_header, print_row

    names = load(url, millions)
    print_header(
        f"{millions} million rows",
        *("columns", "seconds", "COPY", "reading the file", "ratio", "GB", "the file's", "ratio"),
    )
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        path.write_text("user,item\n1,2\n")
        measure(path)  # The first run after an installation compiles the kernels.
        for table, (label, (_, options)) in zip(names, TABLES.items(), strict=True):
            start = time.perf_counter()
            with path.open("wb") as file:
                psql(url, f"COPY {table} TO STDOUT WITH (FORMAT csv, HEADER)", stdout=file)
            copying = time.perf_counter() - start
            reading, file_memory, file_shape = measure(path, **options)
            seconds, memory, shape = measure(url, table=table, **options)
            if shape != file_shape:
                sys.exit(f"The logs differ: {shape} and {file_shape}.")
            figures = seconds, copying, reading, seconds / (copying + reading)
            figures += memory, file_memory, memory / file_memory
            print_row(label, *(f"{figure:.2f}" for figure in figures))


def main(millions: str = "10", url: str | None = None) -> None:
    from running_stores import PASSWORD, running_postgres

    if url is not None:
        compare(url, int(millions))
        return
    with running_postgres() as port:
        compare(f"postgresql://shop:{PASSWORD}@127.0.0.1:{port}/postgres", int(millions))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure_here(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
