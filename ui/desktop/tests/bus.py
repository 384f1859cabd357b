"""The test's session bus, and waiting for a condition."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from gi.repository import Gio, GLib  # type: ignore[import-not-found]

Value = TypeVar("Value")
PATIENCE_SECONDS = 30

BUS = Gio.bus_get_sync(Gio.BusType.SESSION)
threading.Thread(target=GLib.MainLoop().run, daemon=True).start()


def until(what: str, condition: Callable[[], Value | None]) -> Value:
    """An error on the bus counts as not yet, since objects come and go while they are read."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    last_error = None
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except GLib.Error as error:
            last_error = error
        time.sleep(0.2)
    raise AssertionError(f"timed out waiting for {what}") from last_error


def call(owner: str, path: str, method: str, types: str = "", *arguments: object) -> Any:
    """Gives the reply's values. `method` has its interface in front."""
    interface, name = method.rsplit(".", 1)
    parameters = GLib.Variant(f"({types})", arguments)
    return BUS.call_sync(owner, path, interface, name, parameters, None, Gio.DBusCallFlags.NONE, 10_000).unpack()


def get(owner: str, path: str, name: str) -> Any:
    return call(owner, path, "org.freedesktop.DBus.Properties.Get", "ss", *name.rsplit(".", 1))[0]


def ask_bus(method: str, types: str, *arguments: object) -> Any:
    return call("org.freedesktop.DBus", "/org/freedesktop/DBus", f"org.freedesktop.DBus.{method}", types, *arguments)[0]
