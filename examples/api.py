"""The API for the Python examples, compiled from proto/ as it is imported.

Needs: pip install grpcio grpcio-tools
"""

import os
import sys
from pathlib import Path
from typing import Any

import grpc

sys.path.append(str(Path(__file__).resolve().parent.parent / "proto"))
_load: Any = vars(grpc)["protos_and_services"]
gallery, gallery_grpc = _load("eigenface/v1/gallery.proto")
recognition, recognition_grpc = _load("eigenface/v1/recognition.proto")
types, _ = _load("eigenface/v1/types.proto")


def connect() -> grpc.Channel:
    """Plaintext, for a daemon on this machine; TLS if EIGENFACED_CA names its certificate."""
    address = os.environ.get("EIGENFACED_ADDR", "127.0.0.1:50051")
    if authority := os.environ.get("EIGENFACED_CA"):
        return grpc.secure_channel(address, grpc.ssl_channel_credentials(Path(authority).read_bytes()))
    return grpc.insecure_channel(address)


def token() -> list[tuple[str, str]]:
    """The metadata that every call needs."""
    return [("authorization", f"Bearer {os.environ['EIGENFACED_TOKEN']}")]
