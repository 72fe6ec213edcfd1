"""Runs a command each time that a camera sees somebody who is enrolled.

EIGENFACED_TOKEN=… python3 examples/on_match.py CAMERA CURSOR_FILE COMMAND...

The command gets PERSON, CAMERA and TIME in its environment, and no shell reads them. The cursor file
lets a restart go on where this left off, so a sighting may be acted on late, or twice, but is not missed.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import grpc

from api import connect, recognition, recognition_grpc, token, types


def save(cursor: Path, position: int | str) -> None:
    draft = cursor.with_name(cursor.name + ".new")
    draft.write_text(str(position))
    draft.replace(cursor)


def watch(camera: str, cursor: Path, command: list[str]) -> None:
    request = recognition.WatchMatchesRequest(
        filter=recognition.SightingFilter(camera=camera, decision=types.DECISION_MATCH),
        after=int(cursor.read_text()) if cursor.exists() else None,
    )
    with connect() as channel:
        events = recognition_grpc.RecognitionStub(channel).WatchMatches(request, metadata=token())
        # Without this, a break before the first sighting would lose those that came during it.
        if start := dict(events.initial_metadata() or ()).get("eigenfaced-cursor"):
            save(cursor, start)
        for event in events:
            if event.HasField("gap"):
                print("some sightings are no longer kept", file=sys.stderr)
                continue
            seen = event.sighting
            facts = {"PERSON": seen.person, "CAMERA": seen.camera, "TIME": seen.time.ToJsonString()}
            subprocess.run(command, env=os.environ | facts, check=False)
            save(cursor, seen.cursor)


def main(camera: str, cursor: str, *command: str) -> None:
    while True:
        try:
            watch(camera, Path(cursor), list(command))
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                sys.exit(error.details())
            time.sleep(1)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
