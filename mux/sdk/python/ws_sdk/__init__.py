"""Drives ws, the terminal workspace for coding agents, through `ws api`."""

from . import types
from ._client import Client, TranscriptStream, connect
from ._connection import Listener, WsError

__all__ = ["Client", "Listener", "TranscriptStream", "WsError", "connect", "types"]
