"""Runs the benchmarks that the pages of docs/results name, and writes their tables there.

    PURLREC_DATA=FOLDER python benchmarks/record.py [WORD...]

With words, it runs only the commands that contain one. A page asks for a result like this:

    <!-- timed: python benchmarks/speed.py fits -->
    <!-- end -->

What the command prints goes between the two lines, with its commit and hardware. A `timed`
command has the machine to itself. An `untimed` one prints nothing that depends on the clock, so
several run at once, each on a core of its own. It needs Linux.
"""

import os
import re
import shlex
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryFile

ROOT = Path(__file__).parent.parent
PAGES = ROOT / "docs" / "results"
BLOCK = re.compile(
    r"^<!-- (?P<kind>timed|untimed): (?P<command>[^\n]+) -->\n"
    r"(?P<text>.*?)^<!-- end ?(?P<checksum>\w*) -->$",
    re.DOTALL | re.MULTILINE,
)
MOST_LOAD = 0.05
"""The share of the cores that other processes may take from a machine that is called idle."""

# These pin OpenBLAS to the kernels of another processor, which would bend every ratio.
_UNSET = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"


def checksum(command: str, text: str) -> str:
    """Shows a table that was edited by hand, or left under another command."""
    return f"{zlib.crc32(f'{command} {text}'.encode()):08x}"


def measure(command: str, cores: set[int], is_timed: bool) -> str:
    """What a command prints, and then how it was run."""
    commit, busy_before, start = clean_commit(), _busy_seconds(), time.perf_counter()
    output, own_seconds = _run(command, cores)
    seconds = time.perf_counter() - start
    load = (_busy_seconds() - busy_before - own_seconds) / (seconds * os.cpu_count())
    state = "" if not is_timed else "idle " if load <= MOST_LOAD else "busy "
    count = f"{len(cores)} {state}core{'s' * (len(cores) > 1)}"
    length = f"{seconds / 60:.0f} minutes" if seconds >= 90 else f"{seconds:.0f} seconds"
    stamp = f"`{command}` at commit {commit}: {length} on {count} of {_hardware()}."
    tables = re.sub(r"\n{3,}", "\n\n", output.strip())
    return f"\n{tables}\n\n<sub>{stamp}</sub>\n\n"


def write(command: str, text: str, pages: Path = PAGES) -> None:
    def filled(block: re.Match) -> str:
        if block["command"] != command:
            return block[0]
        return f"<!-- {block['kind']}: {command} -->\n{text}<!-- end {checksum(command, text)} -->"

    for page in pages.glob("*.md"):
        old = page.read_text(encoding="utf-8")
        if (new := BLOCK.sub(filled, old)) != old:
            page.write_text(new, encoding="utf-8")


def blocks(pages: Path = PAGES) -> list[re.Match]:
    texts = (page.read_text(encoding="utf-8") for page in sorted(pages.glob("*.md")))
    return [block for text in texts for block in BLOCK.finditer(text)]


def clean_commit() -> str:
    """The commit whose code runs."""
    if changed := _git("status", "--porcelain", "--untracked-files=all", "src", "benchmarks"):
        sys.exit(f"A result names its commit, so commit these first:\n{changed}")
    return _git("rev-parse", "--short=7", "HEAD")


def record(words: list[str], pages: Path = PAGES) -> None:
    kinds = {block["command"]: block["kind"] for block in blocks(pages)}
    if unknown := [word for word in words if not any(word in command for command in kinds)]:
        sys.exit(f"No command has {unknown[0]!r}. The pages name these:\n" + "\n".join(kinds))
    due = [command for command in kinds if not words or any(word in command for word in words)]
    cores, free = os.sched_getaffinity(0), SimpleQueue()
    for core in cores:
        free.put(core)

    def on_one_core(command: str) -> str:
        core = free.get()
        try:
            return measure(command, {core}, is_timed=False)
        finally:
            free.put(core)

    failed = []

    def keep(command: str, result) -> None:
        # One failure must not cost the hours of the other commands.
        try:
            write(command, result(), pages)
        except subprocess.CalledProcessError:
            failed.append(command)

    with ThreadPoolExecutor(len(cores)) as pool:
        runs = {pool.submit(on_one_core, c): c for c in due if kinds[c] == "untimed"}
        for run in as_completed(runs):
            keep(runs[run], run.result)
    for command in (c for c in due if kinds[c] == "timed"):
        keep(command, lambda command=command: measure(command, cores, is_timed=True))
    if failed:
        sys.exit("These failed, and their tables are unchanged:\n" + "\n".join(failed))


def _run(command: str, cores: set[int]) -> tuple[str, float]:
    """The output, and the CPU seconds of the command with all that it started."""
    print(command, file=sys.stderr, flush=True)
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET}
    environment["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(ROOT / "benchmarks"), environment.get("PYTHONPATH")])
    )
    _, *arguments = shlex.split(command)
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), sys.executable, *arguments]
    with TemporaryFile("w+", encoding="utf-8") as output:
        process = subprocess.Popen(pinned, cwd=ROOT, env=environment, stdout=output)
        # Spark's and PostgreSQL's processes are nobody's to wait for, so they are watched.
        seconds: dict[int, float] = {}
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            seconds |= _descendants_seconds(process.pid, seconds)
            time.sleep(0.5)
        _, status, usage = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if process.returncode:
            print(output.read(), file=sys.stderr)
            raise subprocess.CalledProcessError(process.returncode, command)
        return output.read(), max(usage.ru_utime + usage.ru_stime, sum(seconds.values()))


def _descendants_seconds(root: int, known: dict[int, float]) -> dict[int, float]:
    """The CPU seconds so far of a process, and of each one under it or already known."""
    found: dict[int, float] = {}
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        try:
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except OSError:  # It has just ended.
            continue
        if pid == root or pid in known or int(fields[1]) in found:
            found[pid] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return found


def _busy_seconds() -> float:
    """The CPU seconds that the whole machine has worked."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def _hardware() -> str:
    name = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    processor = re.sub(r"\((R|TM)\)| Processor| CPU", "", name[1]) if name else os.uname().machine
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return f"{processor}, with {gigabytes:.0f} GB"


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()


if __name__ == "__main__":
    record(sys.argv[1:])
