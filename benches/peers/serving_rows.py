"""Identify over gRPC: the daemon beside Python servers, under the same load from `benches/daemon`."""

import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from harness import ROUNDS, Lines, Section, built, duration
from inputs import data_file


def start(stack: ExitStack, command: list[str], settings: dict[str, str]) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | settings)
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def read(process: subprocess.Popen[str]) -> str:
    assert process.stdout
    return str(process.stdout.readline()).strip() or sys.exit(f"{process.args!r} failed")


class Server:
    """One contender's processes, and the load generator that is aimed at them."""

    def __init__(
        self, name: str, processes: list[subprocess.Popen[str]], load: subprocess.Popen[str]
    ) -> None:
        self.name, self.processes, self.load = name, processes, load
        self.nearest: list[str | None] = json.loads(read(load))
        self.turns: list[dict[str, float]] = []

    def take_turn(self) -> None:
        print(file=self.load.stdin, flush=True)
        self.turns.append(json.loads(read(self.load)))

    def median(self, figure: str) -> float:
        return statistics.median(turn[figure] for turn in self.turns)

    def peak(self) -> str:
        statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in self.processes)
        return f"{sum(int(status.split('VmHWM:')[1].split()[0]) for status in statuses) >> 10} MiB"


def ours(stack: ExitStack, gallery: list[Path], probes: list[str], training: list[str]) -> Server:
    folder, program = Path(stack.enter_context(tempfile.TemporaryDirectory())), built("daemon", "eigenfaced")
    detector = str(data_file("models/face_detection_yunet_2023mar.onnx"))
    settings = {"EIGENFACED_DATA": str(folder / "data"), "EIGENFACED_DETECTOR": detector}
    daemon = start(stack, [program, "serve", "--listen", "127.0.0.1:0", "--log-level", "warn"], settings)
    address = read(daemon).split()[-1]
    settings |= {
        "EIGENFACED_ADDR": address,
        "EIGENFACED_TOKEN": (folder / "data/admin.token").read_text().strip(),
    }
    with (folder / "list.csv").open("w") as rows:
        csv.writer(rows).writerows((file, file.parent.name) for file in gallery)
    for command in (["enroll", "--pick", "largest", str(folder / "list.csv")], ["train", *training]):
        subprocess.run([program, *command], env=os.environ | settings, check=True, capture_output=True)
    return Server("eigenfaced", [daemon], start(stack, [built("daemon"), "load", address, *probes], settings))


def peer(stack: ExitStack, kind: str, gallery: list[Path], probes: list[str]) -> Server:
    """A process for each core, since one Python process cannot use two."""
    command = [sys.executable, str(Path(__file__).with_name("serving_peer.py")), kind, *map(str, gallery)]
    processes = [start(stack, command, {"OPENBLAS_NUM_THREADS": "1"}) for _ in range(os.cpu_count() or 1)]
    addresses = ",".join(f"127.0.0.1:{read(process)}" for process in processes)
    return Server(kind, processes, start(stack, [built("daemon"), "load", addresses, *probes], {}))


def from_afar(file: str, folder: Path) -> str:
    """A `gt` photo, shrunk within its frame until the face is about 24 pixels wide."""
    frame = np.full((480, 640, 3), 110, np.uint8)
    frame[101:197, 151:279] = cv2.resize(
        np.asarray(cv2.imread(file)), (128, 96), interpolation=cv2.INTER_AREA
    )
    copy = folder.joinpath(*Path(file).parts[-2:])
    copy.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(copy), frame)
    return str(copy)


def row(title: str, faces: str, training: list[str], kinds: list[str], far: bool = False) -> Lines:
    people = [sorted(person.iterdir()) for person in sorted(data_file(f"faces/{faces}").iterdir())]
    gallery = [file for files in people for file in files[:5]]
    probes = [str(file) for files in people for file in files[5:]]
    with ExitStack() as stack:
        if far:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            probes = [from_afar(file, folder) for file in probes]
        servers = [
            ours(stack, gallery, probes, training),
            *(peer(stack, it, gallery, probes) for it in kinds),
        ]
        for server in servers * ROUNDS:
            server.take_turn()
        us = servers[0]
        for server in servers:
            if "classic" in training and server.nearest != us.nearest:
                sys.exit(f"{title}: {server.name} finds other nearest people than we do")
            rates = [turn["rate"] for turn in server.turns]
            right = sum(
                Path(file).parent.name == name for file, name in zip(probes, server.nearest, strict=True)
            )
            yield [
                title if server is us else "",
                server.name,
                f"{server.median('rate'):,.0f}",
                f"{min(rates):,.0f} to {max(rates):,.0f}",
                f"{us.median('rate') / server.median('rate'):.1f}x",
                duration(server.median("p99")),
                f"{server.median('p99') / us.median('p99'):.1f}x",
                server.peak(),
                f"{sum(name is not None for name in server.nearest)} and {right} of {len(probes)}",
            ]


CLASSIC = ["--matcher", "classic", "--components", "50"]
DETECTORS = ["OpenCV YuNet and LBPH", "OpenCV YuNet at half size, and LBPH"]
SECTION = Section(
    [
        "Work",
        "Server",
        "Calls a second",
        "Range",
        "Ours over it",
        "p99",
        "Over ours",
        "Peak memory",
        "Found, and right",
    ],
    {
        "serve-classic": lambda: row("Identify, `classic`, ORL", "orl", CLASSIC, ["NumPy", "OpenCV Eigen"]),
        "serve-robust": lambda: row("Identify, `robust`, ORL", "orl", [], ["OpenCV LBPH"]),
        "serve-photos": lambda: row("640x480 JPEG to decision", "gt", [], DETECTORS),
        "serve-far": lambda: row("The same, with 24-pixel faces", "gt", [], DETECTORS, far=True),
    },
    f"Sixteen callers, from one thread on the same cores, for {ROUNDS} turns of a second each. "
    "Each peer is a grpcio server with a process for each core. "
    "Five pictures of each person are enrolled, and the others are probes. "
    "Under `classic` all servers must give the same nearest people.",
)
