"""Exact search for the ten nearest templates. Run as a script, this file is the peer.

A run answers 64 queries, singly or as one batch. The answer is their 640 distances.
"""

import os
import sys
from collections.abc import Callable

import faiss
import numpy as np

from harness import COLUMNS, NOTE, Contender, Lines, Section, race, runner, serve
from inputs import QUERIES, WIDTH, templates

TOP = 10
# faiss answers a lone query faster on one thread, where it measures distances directly, so both are tried.
THREADS = {"faiss IndexFlatL2, all cores": os.cpu_count() or 1, "faiss IndexFlatL2, one thread": 1}


def row(count: int, batch: int) -> Lines:
    arguments = [str(templates(count)), str(batch)]
    peers = [Contender(name, [sys.executable, __file__, name, *arguments]) for name in THREADS]
    title = f"Search {count:,} x {WIDTH}, " + (
        "one query" if batch == 1 else f"a query in batches of {batch}"
    )
    return race(title, [runner(), "search", *arguments], peers, items=QUERIES)


SECTION = Section(
    COLUMNS,
    {
        "search-one-100k": lambda: row(100_000, 1),
        "search-one-1m": lambda: row(1_000_000, 1),
        "search-batch-100k": lambda: row(100_000, QUERIES),
        "search-batch-1m": lambda: row(1_000_000, QUERIES),
    },
    NOTE,
)


def be_peer(name: str, file: str, batch: str) -> None:
    faiss.omp_set_num_threads(THREADS[name])
    batches = np.fromfile(file, np.float32, QUERIES * WIDTH).reshape(-1, int(batch), WIDTH)
    index = faiss.IndexFlatL2(WIDTH)
    index.add(np.memmap(file, np.float32, "r").reshape(-1, WIDTH)[QUERIES:])
    # Forget the mapped file, so that the peak is that of the index and its searches.
    with open("/proc/self/clear_refs", "w") as peak:
        peak.write("5")

    def work() -> Callable[[], list[float]]:
        squares = [index.search(queries, TOP)[0] for queries in batches]
        return lambda: [float(distance) for distance in np.sqrt(squares).ravel()]

    serve(work)


if __name__ == "__main__":
    be_peer(*sys.argv[1:])
