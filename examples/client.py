"""Enrols a person, then identifies a picture.

EIGENFACED_TOKEN=… python3 examples/client.py PROBE NAME PICTURE...
"""

import sys
from pathlib import Path

from api import connect, gallery, gallery_grpc, recognition, recognition_grpc, token, types


def main(probe: str, person: str, *pictures: str) -> None:
    with connect() as channel:
        images = [gallery.EnrollImage(image=Path(path).read_bytes()) for path in pictures]
        request = gallery.EnrollRequest(person=person, images=images)
        enrolled = gallery_grpc.GalleryStub(channel).Enroll(request, metadata=token())
        for path, result in zip(pictures, enrolled.results, strict=True):
            refused = result.outcome == gallery.OUTCOME_REFUSED
            print(
                f"{path}: refused: {result.error}" if refused else f"{path}: enrolled as face {result.face}"
            )

        request = recognition.IdentifyRequest(image=Path(probe).read_bytes())
        for face in recognition_grpc.RecognitionStub(channel).Identify(request, metadata=token()).faces:
            if face.decision == types.DECISION_MATCH:
                print(f"{probe}: {face.person} at distance {face.candidates[0].distance:.3f}")
            else:
                print(f"{probe}: nobody known")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
