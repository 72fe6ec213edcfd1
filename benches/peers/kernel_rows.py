"""How near our kernels come to the machine's measured limits. The work is in limits.rs."""

import json
import subprocess

from harness import Lines, Section, runner
from inputs import templates


def row() -> Lines:
    output = subprocess.check_output([runner(), "limits", str(templates(1_000_000))], text=True)
    for kernel, rate, limit, peak, unit in map(json.loads, output.splitlines()):
        yield [kernel, f"{rate / 1e9:.0f} {unit}", limit, f"{peak / 1e9:.0f} {unit}", f"{rate / peak:.0%}"]


SECTION = Section(
    ["Kernel", "Rate", "Bound by", "Limit", "Share"],
    {"kernels": row},
    "Each figure is the best of five runs. A limit is measured by a loop that only reads, or only multiplies "
    "registers. GMAC/s is billions of multiply-adds a second.",
)
