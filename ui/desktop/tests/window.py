"""The app's window as a person meets it. It is read as a screen reader does, and worked with the mouse and keys."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from bus import call, get, until

REGISTRY = "org.a11y.atspi.Registry"
# These numbers are AT-SPI's.
SCREEN_COORDINATES = 0
CHECK_BOX = 7
BUTTON = 43
LINK = 88


def xdotool(*arguments: str) -> str:
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True, timeout=30).stdout.strip()


@dataclass
class Element:
    owner: str
    path: str

    def walk(self) -> Iterator["Element"]:
        yield self
        # GetChildren leaves out the page, which is in another process.
        for index in range(get(self.owner, self.path, "org.a11y.atspi.Accessible.ChildCount")):
            owner, path = call(self.owner, self.path, "org.a11y.atspi.Accessible.GetChildAtIndex", "i", index)[0]
            yield from Element(owner, path).walk()

    def name(self) -> str:
        return str(get(self.owner, self.path, "org.a11y.atspi.Accessible.Name"))

    def text(self) -> str:
        if "org.a11y.atspi.Text" not in call(self.owner, self.path, "org.a11y.atspi.Accessible.GetInterfaces")[0]:
            return ""
        return str(call(self.owner, self.path, "org.a11y.atspi.Text.GetText", "ii", 0, -1)[0])

    def can_be_pressed(self) -> bool:
        return call(self.owner, self.path, "org.a11y.atspi.Accessible.GetRole")[0] in (CHECK_BOX, BUTTON, LINK)

    def middle(self) -> tuple[int, int]:
        extents = call(self.owner, self.path, "org.a11y.atspi.Component.GetExtents", "u", SCREEN_COORDINATES)
        left, top, width, height = extents[0]
        return left + width // 2, top + height // 2


def elements() -> Iterator[Element]:
    return Element(REGISTRY, "/org/a11y/atspi/accessible/root").walk()


def ids() -> list[str]:
    """The app's windows, without those that are minimised."""
    return xdotool("search", "--onlyvisible", "--classname", "^ws-desktop$").split()


def only_id() -> str:
    (window,) = until("the window", ids)
    return window


def is_in_front() -> bool:
    return xdotool("getactivewindow") in ids()


def has_title(title: str) -> None:
    until(f"the title {title!r}", lambda: xdotool("getwindowname", only_id()) == title)


def sees(words: str) -> None:
    until(f"{words!r} in the window", lambda: any(words in each.text() for each in elements()))


def click(name: str) -> None:
    def find() -> tuple[int, int] | None:
        return next((each.middle() for each in elements() if each.name() == name and each.can_be_pressed()), None)

    x, y = until(f"{name!r} to click on", find)
    xdotool("mousemove", str(x), str(y), "click", "1")


def close() -> None:
    until("the window to be in front", is_in_front)
    xdotool("key", "alt+F4")
    until("the window to go", lambda: not ids())
