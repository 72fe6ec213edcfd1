"""Asks OpenCV's Eigen, Fisher and LBPH recognisers, with their default settings, who is nearest.

Takes a JSON file of `gallery` (pairs of a chip's file and its person) and `probes` (files, or null).
Prints a JSON list for each recogniser: every probe's nearest person and distance, or null.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from cv2.typing import MatLike


def read(file: str) -> MatLike:
    chip = cv2.imread(file, cv2.IMREAD_GRAYSCALE)
    if chip is None:
        raise SystemExit(f"cannot read {file}")
    return chip


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    gallery = [read(file) for file, _ in job["gallery"]]
    people, labels = np.unique([person for _, person in job["gallery"]], return_inverse=True)

    def nearest(recogniser: cv2.face.FaceRecognizer, file: str) -> tuple[str, float]:
        label, distance = recogniser.predict(read(file))
        return str(people[label]), distance

    answers = []
    for kind in (cv2.face.EigenFaceRecognizer, cv2.face.FisherFaceRecognizer, cv2.face.LBPHFaceRecognizer):
        recogniser = kind.create()
        recogniser.train(gallery, labels.astype(np.int32))
        answers.append([file and nearest(recogniser, file) for file in job["probes"]])
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
