"""What a user would write in place of eigenfaced: a grpcio server that answers the same Identify call.

Arguments: a kind from `KINDS`, then the gallery's files. It prints its port when it is ready.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import grpc
import numpy as np
from numpy.typing import NDArray

from inputs import data_file

sys.path.append(str(Path(__file__).resolve().parents[2] / "proto"))
messages, services = vars(grpc)["protos_and_services"]("eigenface/v1/recognition.proto")
recognisers: Any = vars(cv2)["face"]

COMPONENTS = 50
# Eyes, nose tip and mouth corners in an 80x90 chip, as eigenfaced places them.
PLACES = np.array([[22.3, 31.7], [57.5, 31.5], [40.0, 51.7], [25.5, 72.4], [54.7, 72.2]], np.float32)

Chip = NDArray[Any]
Framer = Callable[[bytes], list[Chip]]
Predict = Callable[[Chip], tuple[int, float]]


def decode(file: bytes, mode: int) -> Chip:
    return np.asarray(cv2.imdecode(np.frombuffer(file, np.uint8), mode))


def whole() -> Framer:
    return lambda file: [decode(file, cv2.IMREAD_GRAYSCALE)]


def yunet(shrink: int) -> Framer:
    model = str(data_file("models/face_detection_yunet_2023mar.onnx"))
    detector = cv2.FaceDetectorYN.create(model, "", (640 // shrink, 480 // shrink), 0.6)

    def frame(file: bytes) -> list[Chip]:
        picture = decode(file, cv2.IMREAD_COLOR)
        small = cv2.resize(picture, detector.getInputSize(), interpolation=cv2.INTER_AREA)
        found: Any = detector.detect(small)[1]
        faces = sorted([] if found is None else found, key=lambda face: -face[2])
        warps = [
            cv2.estimateAffinePartial2D(shrink * f[4:14].reshape(5, 2), PLACES, method=cv2.LMEDS)
            for f in faces
        ]
        return [
            cv2.cvtColor(cv2.warpAffine(picture, warp, (80, 90)), cv2.COLOR_BGR2GRAY) for warp, _ in warps
        ]

    return frame


def numpy_eigenfaces(chips: list[Chip]) -> Predict:
    images = np.stack(chips).reshape(len(chips), -1).astype(np.float32)
    mean = images.mean(axis=0)
    basis = np.ascontiguousarray(np.linalg.svd(images - mean, full_matrices=False)[2][:COMPONENTS])
    weights = (images - mean) @ basis.T
    squares = (weights**2).sum(axis=1)

    def predict(chip: Chip) -> tuple[int, float]:
        probe = basis @ (chip.ravel() - mean)
        scores = squares - 2 * (weights @ probe)
        face = int(scores.argmin())
        return face, max(float(scores[face] + probe @ probe), 0) ** 0.5

    return predict


def opencv(recogniser: Any, chips: list[Chip]) -> Predict:
    recogniser.train(chips, np.arange(len(chips)))
    predict: Predict = recogniser.predict
    return predict


def lbph(chips: list[Chip]) -> Predict:
    return opencv(recognisers.LBPHFaceRecognizer_create(), chips)


KINDS: dict[str, tuple[Callable[[], Framer], Callable[[list[Chip]], Predict]]] = {
    "NumPy": (whole, numpy_eigenfaces),
    "OpenCV Eigen": (whole, lambda chips: opencv(recognisers.EigenFaceRecognizer_create(COMPONENTS), chips)),
    "OpenCV LBPH": (whole, lbph),
    "OpenCV YuNet and LBPH": (lambda: yunet(1), lbph),
    "OpenCV YuNet at half size, and LBPH": (lambda: yunet(2), lbph),
}


def main(kind: str, *files: str) -> None:
    cv2.setNumThreads(1)
    frame = KINDS[kind][0]()
    predict = KINDS[kind][1]([frame(Path(file).read_bytes())[0] for file in files])
    names = [Path(file).parent.name for file in files]

    def identify(request: Any, _: object) -> Any:
        nearest = map(predict, frame(request.image))
        faces = [
            {"candidates": [{"person": names[face], "distance": distance}]} for face, distance in nearest
        ]
        return messages.IdentifyResponse(faces=faces)

    servicer = services.RecognitionServicer()
    servicer.Identify = identify
    server = grpc.server(ThreadPoolExecutor(1))
    services.add_RecognitionServicer_to_server(servicer, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main(*sys.argv[1:])
