"""What a desktop offers on the session bus: a panel for tray icons, and notifications."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bus import BUS, ask_bus, call, get, until
from gi.repository import Gio, GLib  # type: ignore[import-not-found]


class Service:
    """A subclass has a name, a path, and the XML of its members."""

    name: str
    path: str
    members: str

    def __init__(self) -> None:
        node = Gio.DBusNodeInfo.new_for_xml(f'<node><interface name="{self.name}">{self.members}</interface></node>')
        self.registration = BUS.register_object(self.path, node.interfaces[0], self.take_call, self.read_property)
        ask_bus("RequestName", "su", self.name, 0)

    def take_call(self, _bus: Any, sender: str, _path: str, _interface: str, method: str, *rest: Any) -> None:
        parameters, invocation = rest
        invocation.return_value(self.answer(sender, method, parameters.unpack()))

    def answer(self, sender: str, method: str, arguments: Any) -> Any:
        raise NotImplementedError

    def read_property(self, *_: object) -> Any:
        """The only one is whether a panel is there."""
        return GLib.Variant("b", True)

    def stop(self) -> None:
        ask_bus("ReleaseName", "s", self.name)
        BUS.unregister_object(self.registration)


class Panel(Service):
    name = "org.kde.StatusNotifierWatcher"
    path = "/StatusNotifierWatcher"
    members = """
        <method name="RegisterStatusNotifierItem"><arg type="s"/></method>
        <property name="IsStatusNotifierHostRegistered" type="b" access="read"/>"""
    item: tuple[str, str] | None = None

    def answer(self, sender: str, method: str, arguments: Any) -> None:
        self.item = (sender, arguments[0])

    def read(self, name: str) -> Any:
        return get(*until("a tray icon", lambda: self.item), f"org.kde.StatusNotifierItem.{name}")

    def call_menu(self, method: str, types: str, *arguments: object) -> Any:
        owner, _ = until("a tray icon", lambda: self.item)
        return call(owner, self.read("Menu"), f"com.canonical.dbusmenu.{method}", types, *arguments)

    def menu(self) -> dict[str, dict[str, Any]]:
        """The properties of each entry, by its label."""
        _, (_, _, entries) = self.call_menu("GetLayout", "iias", 0, -1, [])
        return {entry["label"]: entry | {"id": number} for number, entry, _ in entries if entry.get("label")}

    def shows(self, label: str) -> dict[str, Any]:
        return until(f"{label!r} in the tray's menu", lambda: self.menu().get(label))

    def choose(self, label: str) -> None:
        self.call_menu("Event", "isvu", self.shows(label)["id"], "clicked", GLib.Variant("i", 0), 0)

    def icon(self) -> bytes | None:
        """It is None while the picture is being replaced."""
        try:
            return Path(self.read("IconThemePath"), f"{self.read('IconName')}.png").read_bytes()
        except FileNotFoundError:
            return None


@dataclass
class Notification:
    title: str
    body: str
    is_withdrawn: bool = False


class Notifications(Service):
    name = "org.freedesktop.Notifications"
    path = "/org/freedesktop/Notifications"
    members = """
        <method name="GetCapabilities"><arg type="as" direction="out"/></method>
        <method name="CloseNotification"><arg type="u"/></method>
        <method name="Notify">
          <arg type="s"/><arg type="u"/><arg type="s"/><arg type="s"/><arg type="s"/>
          <arg type="as"/><arg type="a{sv}"/><arg type="i"/><arg type="u" direction="out"/>
        </method>"""

    def __init__(self) -> None:
        # An id is a place in this list, counted from 1.
        self.shown: list[Notification] = []
        super().__init__()

    def answer(self, sender: str, method: str, arguments: Any) -> Any:
        if method == "GetCapabilities":
            return GLib.Variant("(as)", (["actions", "body", "body-markup"],))
        if method == "CloseNotification":
            self.shown[arguments[0] - 1].is_withdrawn = True
            return None
        self.shown.append(Notification(title=arguments[3], body=arguments[4]))
        return GLib.Variant("(u)", (len(self.shown),))

    def titles(self) -> list[str]:
        return [notification.title for notification in self.shown]

    def click(self, title: str) -> None:
        parameters = GLib.Variant("(us)", (self.titles().index(title) + 1, "default"))
        BUS.emit_signal(None, self.path, self.name, "ActionInvoked", parameters)
