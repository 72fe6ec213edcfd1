"""Races our runner against its peers, each in a process of its own.

A contender loads its input, then prints a line. For each line that it reads, it does the work once
and prints `{"seconds": ..., "answer": [...]}`. An answer is a list of positive numbers, and a peer
whose answer is not ours stops the benchmark.
"""

import functools
import json
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 5
TURN_SECONDS = 0.25  # Short work is repeated for this long in each turn.
REST_SECONDS = 0.15  # Lets the last contender's threads stop spinning.
LIMIT_SECONDS = 12
SLOW = 2.5  # A peer that starts this many times behind the fastest one is run only once.

COLUMNS = ["Work", "Contender", "Median", "Range", "Runs", "Time over ours", "Peak memory", "Differs by"]
NOTE = (
    f"Contenders take turns for {ROUNDS} rounds, after one run to warm up. A peer whose first run takes "
    f"{SLOW} times the fastest peer's is not run again, and any run is stopped at {LIMIT_SECONDS} s. "
    "The fastest peer's ratio is in bold. "
    "Peak memory is the whole process's, with its input and libraries. "
    '"Differs by" is the largest relative difference from our answer.'
)

Lines = Iterator[list[str]]


@dataclass(frozen=True)
class Section:
    """One table. Each row, when called, measures and yields the cells of its lines."""

    columns: list[str]
    rows: dict[str, Callable[[], Lines]]
    note: str


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str]
    tolerance: float = 1e-3


@functools.cache
def built(bench: str, program: str = "") -> str:
    """Builds a benchmark, and gives its path, or that of another `program` that was built for it."""
    build = ["cargo", "build", "--release", "--bench", bench, "--message-format=json-render-diagnostics"]
    output = subprocess.check_output(build, cwd=Path(__file__).parent, text=True)
    programs = {
        m["target"]["name"]: m["executable"]
        for m in map(json.loads, output.splitlines())
        if m.get("executable")
    }
    return str(programs[program or bench])


def runner() -> str:
    return built("peers")


def serve(work: Callable[[], Callable[[], list[float]]]) -> None:
    """The contender's side, for a Python peer. `work` is timed, and returns what makes its answer."""
    print(flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        answer = work()
        seconds = time.perf_counter() - start
        print(json.dumps({"seconds": seconds, "answer": answer()}), flush=True)
        del answer


class Entrant:
    """A contender's process, and what has been measured of it."""

    def __init__(self, contender: Contender, stack: ExitStack) -> None:
        self.contender = contender
        self.times: list[float] = []
        self.answer: list[float] = []
        self.peak = ""
        pipe = subprocess.PIPE
        self.process = stack.enter_context(
            subprocess.Popen(contender.command, stdin=pipe, stdout=pipe, text=True)
        )
        stack.callback(self.process.kill)
        assert self.process.stdout
        self.replies = self.process.stdout
        self.read()

    def read(self) -> str:
        line: str = self.replies.readline()
        if not line:
            sys.exit(f"{self.contender.name} failed")
        return line

    def run(self) -> None:
        print(file=self.process.stdin, flush=True)
        if not select.select([self.replies], [], [], LIMIT_SECONDS)[0]:
            self.process.kill()
            self.times.clear()
            return
        reply = json.loads(self.read())
        self.times.append(reply["seconds"])
        self.answer = reply["answer"]
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        self.peak = f"{int(status.split('VmHWM:')[1].split()[0]) >> 10:,} MiB"

    def take_turn(self) -> None:
        time.sleep(REST_SECONDS)
        end = time.monotonic() + TURN_SECONDS
        while time.monotonic() < end:
            self.run()

    def median(self) -> float:
        return statistics.median(self.times) if self.times else float("inf")


def race(title: str, ours: list[str], peers: list[Contender], items: int = 1) -> Lines:
    """Yields a line of `COLUMNS` for us and for each peer. Times are for one of a run's `items`."""
    with ExitStack() as stack:
        entrants = []
        for contender in [Contender("eigenfaced", ours), *peers]:
            entrants.append(Entrant(contender, stack))
            entrants[-1].run()
        us, *rivals = entrants
        pace = SLOW * min(rival.median() for rival in rivals)
        close = [us, *(rival for rival in rivals if rival.median() < pace)]
        for entrant in close:
            entrant.times.clear()
        for entrant in close * ROUNDS:
            entrant.take_turn()

    fastest = min(rivals, key=Entrant.median)
    for entrant in entrants:
        name, times = entrant.contender.name, [seconds / items for seconds in entrant.times]
        if not times:
            yield ["", name, f"stopped at {LIMIT_SECONDS} s", "", "0", "", "", ""]
            continue
        difference = max(
            abs(theirs / mine - 1) for theirs, mine in zip(entrant.answer, us.answer, strict=True)
        )
        if not difference <= entrant.contender.tolerance:
            sys.exit(f"{title}: the answer of {name} differs from ours by {difference:.1e}")
        ratio = f"{entrant.median() / us.median():.1f}x"
        yield [
            title if entrant is us else "",
            name,
            duration(statistics.median(times)),
            f"{duration(min(times))} to {duration(max(times))}" if len(times) > 1 else "",
            str(len(times)),
            f"**{ratio}**" if entrant is fastest else ratio,
            entrant.peak,
            "" if entrant is us else f"{difference:.0e}",
        ]


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"
