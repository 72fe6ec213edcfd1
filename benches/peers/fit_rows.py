"""PCA of pixels in memory. Run as a script, this file is one of the peers.

Peers are handed `f32` pixels, and the conversion is not timed. The answer is every kept variance,
and the length of the first image's first ten weights.
"""

import functools
import sys
from collections.abc import Callable

import cv2
import faiss
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, eigh  # type: ignore[import-untyped]
from scipy.sparse.linalg import LinearOperator, eigsh  # type: ignore[import-untyped]
from sklearn.decomposition import PCA  # type: ignore[import-untyped]

from harness import COLUMNS, NOTE, Contender, Lines, Section, race, runner, serve
from inputs import Faces

Floats = NDArray[np.float32]
Fitted = tuple[Floats, Floats]  # variances, and components x pixels
Solver = Callable[[Floats, int], tuple[Floats, Floats]]


def by_numpy(solve: Solver, images: Floats, count: int) -> Fitted:
    # NumPy and SciPy each bring a BLAS, and their threads fight if both are used. So `@` is avoided.
    centred = images - images.mean(axis=0)
    gram = len(images) < images.shape[1]
    values, vectors = solve(blas.ssyrk(1.0, centred.T, trans=gram, lower=True), count)
    values, vectors = values[: -count - 1 : -1], vectors[:, : -count - 1 : -1]
    basis = blas.sgemm(1.0, centred.T, vectors / np.sqrt(values)) if gram else vectors
    return values / np.float32(len(images) - 1), basis.T


def solve_all(matrix: Floats, _count: int) -> tuple[Floats, Floats]:
    values, vectors = eigh(matrix, driver="evd", overwrite_a=True, check_finite=False)
    return values, vectors


def solve_top(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    top = (len(matrix) - count, len(matrix) - 1)
    values, vectors = eigh(matrix, subset_by_index=top, overwrite_a=True, check_finite=False)
    return values, vectors


def solve_lanczos(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    product = functools.partial(blas.ssymv, 1.0, matrix, lower=True)  # reads half the matrix
    operator = LinearOperator(matrix.shape, matvec=product, dtype=np.float32)
    values, vectors = eigsh(operator, count, which="LA", tol=1e-6)
    return values, vectors


def by_scikit_learn(solver: str, images: Floats, count: int) -> Fitted:
    pca = PCA(count, svd_solver=solver, random_state=0).fit(images)
    return pca.explained_variance_, pca.components_


def by_faiss(images: Floats, count: int) -> Fitted:
    pca = faiss.PCAMatrix(images.shape[1], count)
    pca.train(images)
    values = faiss.vector_to_array(pca.eigenvalues)[:count]
    return values / (len(images) - 1), faiss.vector_to_array(pca.A).reshape(count, -1)


def by_opencv(images: Floats, count: int) -> Fitted:
    _, basis, values = cv2.PCACompute2(images, np.empty(0), maxComponents=count)
    return np.asarray(values.ravel() * len(images) / (len(images) - 1)), np.asarray(basis)


APPROXIMATE = "scikit-learn, randomised (approximate)"
PEERS: dict[str, Callable[[Floats, int], Fitted]] = {
    "NumPy, LAPACK full": functools.partial(by_numpy, solve_all),
    "NumPy, LAPACK top-k": functools.partial(by_numpy, solve_top),
    "NumPy, ARPACK top-k": functools.partial(by_numpy, solve_lanczos),
    APPROXIMATE: functools.partial(by_scikit_learn, "randomized"),
    "scikit-learn, ARPACK": functools.partial(by_scikit_learn, "arpack"),
    "faiss": by_faiss,
    "OpenCV": by_opencv,
}


def row(faces: Faces, count: int) -> Lines:
    arguments = [str(faces.file()), str(faces.pixels), str(count)]
    whole = count == faces.count - 1
    peers = [
        Contender(name, [sys.executable, __file__, name, *arguments], 0.2 if name == APPROXIMATE else 2e-3)
        for name in PEERS
        if not (whole and "ARPACK" in name)
    ]
    title = f"Fit {faces.count:,} x {faces.pixels:,}, {'all' if whole else count} components"
    return race(title, [runner(), "fit", *arguments], peers)


SECTION = Section(
    COLUMNS,
    {
        "fit-400": lambda: row(Faces("orl", 400, 92, 112), 100),
        "fit-216": lambda: row(Faces("gt", 216, 640, 480), 215),
        "fit-2414": lambda: row(Faces("yaleb", 2414, 168, 192), 150),
        "fit-13233": lambda: row(Faces("lfw", 13233, 64, 64), 150),
    },
    NOTE,
)


def be_peer(name: str, file: str, pixels: str, count: str) -> None:
    images = np.fromfile(file, np.uint8).reshape(-1, int(pixels)).astype(np.float32)
    first = images[0] - images.mean(axis=0)

    def work() -> Callable[[], list[float]]:
        variances, basis = PEERS[name](images, int(count))
        # Not by BLAS, whose threads would be spinning when the next run starts.
        return lambda: [*variances.tolist(), float(np.linalg.norm((basis[:10] * first).sum(axis=1)))]

    serve(work)


if __name__ == "__main__":
    be_peer(*sys.argv[1:])
