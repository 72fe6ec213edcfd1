"""Seeded inputs, made from real faces since noise has the wrong spectrum, and kept as raw files."""

import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

WIDTH = 128  # of a template
QUERIES = 64


def data_file(name: str) -> Path:
    return Path(os.environ["EIGENFACED_TEST_DATA"]).resolve() / name


def work_file(name: str) -> Path:
    return Path(os.environ["PEERS_WORK"]) / name


def save(values: NDArray[np.generic], path: Path) -> None:
    partial = path.with_suffix(".part")
    values.tofile(partial)
    partial.rename(path)


@dataclass(frozen=True)
class Faces:
    """`count` grey pictures: those of one face set, then as many variations on them as it takes."""

    source: str
    count: int
    width: int
    height: int

    @property
    def pixels(self) -> int:
        return self.width * self.height

    def file(self) -> Path:
        """Count x pixels bytes."""
        path = work_file(f"{self.source}-{self.count}x{self.width}x{self.height}.u8")
        if not path.exists():
            folder = data_file("faces") / self.source
            real = [self.read(file) for file in sorted(folder.glob("*/*"))[: self.count]]
            if not real:
                raise FileNotFoundError(f"there are no faces in {folder}")
            rng = np.random.default_rng(1)
            save(np.stack(real + [self.vary(real, rng) for _ in range(self.count - len(real))]), path)
        return path

    def read(self, file: Path) -> NDArray[np.uint8]:
        picture = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
        if picture is None:
            raise ValueError(f"{file} is not a picture")
        return np.asarray(
            cv2.resize(picture, (self.width, self.height), interpolation=cv2.INTER_AREA), np.uint8
        )

    def vary(self, real: list[NDArray[np.uint8]], rng: np.random.Generator) -> NDArray[np.uint8]:
        """Blends two shifted faces, and lights them from one side."""
        reach = self.width // 16
        first, second = (
            np.roll(real[rng.integers(len(real))], tuple(rng.integers(-reach, reach + 1, 2)), (0, 1))
            for _ in range(2)
        )
        share = rng.uniform(0.6, 1.0)
        light = np.linspace(rng.uniform(0.7, 1.2), rng.uniform(0.7, 1.2), self.width)
        return np.asarray(((share * first + (1 - share) * second) * light).clip(0, 255), np.uint8)


def templates(count: int) -> Path:
    """(`QUERIES` + count) x `WIDTH` floats, queries first: the eigenface weights of blends of three faces."""
    path = work_file(f"templates-{count}.f32")
    if not path.exists():
        faces = Faces("lfw", 4000, 32, 32)
        images = np.fromfile(faces.file(), np.uint8).reshape(faces.count, -1).astype(np.float32)
        images -= images.mean(axis=0)
        weights = images @ np.linalg.eigh(images.T @ images)[1][:, : -WIDTH - 1 : -1]
        # Projection is linear, so a blend of weights is the weights of the blend.
        rng = np.random.default_rng(2)
        blends = np.zeros((QUERIES + count, WIDTH), np.float32)
        for shares in rng.dirichlet([1, 1, 1], len(blends)).astype(np.float32).T:
            blends += shares[:, None] * weights[rng.integers(faces.count, size=len(blends))]
        save(blends, path)
    return path
