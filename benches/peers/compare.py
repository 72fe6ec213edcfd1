"""The benchmark's entry point, which `run` starts: picks rows by name and prints their tables."""

import argparse
import os

from threadpoolctl import threadpool_info  # type: ignore[import-untyped]

import fit_rows
import kernel_rows
import search_rows
import serving_rows
from harness import Section

# To add rows, write a module with a `SECTION` and list it here.
SECTIONS: list[Section] = [fit_rows.SECTION, search_rows.SECTION, serving_rows.SECTION, kernel_rows.SECTION]


def main() -> None:
    names = [name for section in SECTIONS for name in section.rows]
    parser = argparse.ArgumentParser(prog="run", description="Times eigenfaced beside its peers.")
    parser.add_argument(
        "rows", nargs="*", help=f"rows to run, by the start of their name (default: all): {', '.join(names)}"
    )
    wanted: list[str] = parser.parse_args().rows or [""]
    for start in wanted:
        if not any(name.startswith(start) for name in names):
            parser.error(f"no row starts with {start!r}; the rows are {', '.join(names)}")
    if "EIGENFACED_TEST_DATA" not in os.environ:
        parser.error("set EIGENFACED_TEST_DATA to the folder that holds faces/")

    # faiss brings an old OpenBLAS, which falls back on slow code for a processor that it does not
    # know. It is told what NumPy's has detected.
    for library in threadpool_info():
        if library["prefix"] == "libscipy_openblas":
            os.environ["OPENBLAS_CORETYPE"] = library["architecture"]

    print(f"{os.cpu_count()} cores; EIGENFACED_SIMD is {os.environ.get('EIGENFACED_SIMD', 'not set')}.")
    for section in SECTIONS:
        rows = [row for name, row in section.rows.items() if name.startswith(tuple(wanted))]
        if not rows:
            continue
        print()
        print_line(section.columns)
        print_line(["---"] * len(section.columns))
        for row in rows:
            for cells in row():
                print_line(cells)
        print(f"\n{section.note}")


def print_line(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
