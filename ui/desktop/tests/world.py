"""A throwaway home with a server, a scripted model, a desktop's services and the app."""

import json
import os
import subprocess
import tempfile
import unittest
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import window
from bus import ask_bus, until
from scripted_model import Json, calls, config, say, serve
from services import Notifications, Panel

STAGE = Path(__file__).resolve().parent
WS = STAGE / "ws"
APP = STAGE / "my $apps/ws-desktop"


def script(said: str, replies: int) -> Iterable[Json]:
    """`run LINE` asks to run that line. Anything else is said back."""
    latest = said.splitlines()[-1]
    if latest.startswith("run ") and replies == 0:
        return [calls(("shell", {"command": latest.removeprefix("run ")}))]
    return [say(f"Done: {latest}")]


MODEL = serve(script)


def processes() -> dict[int, bytes]:
    """The arguments and the variables of each process of this user."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if folder.stat().st_uid == os.getuid():
                found[int(folder.name)] = (folder / "cmdline").read_bytes() + (folder / "environ").read_bytes()
        except OSError:
            continue
    return found


def end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    process.wait()


class World(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        os.environ["AT_SPI_BUS_ADDRESS"] = os.environ["DBUS_SESSION_BUS_ADDRESS"]
        for program in ("openbox", "/usr/libexec/at-spi2-registryd"):
            cls.addClassCleanup(end, subprocess.Popen(program, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        until("the window manager", lambda: window.xdotool("get_num_desktops"))
        until("the registry for screen readers", lambda: ask_bus("NameHasOwner", "s", window.REGISTRY))

    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="ws")))
        self.home = self.root / "home"
        self.project = self.root / "shop"
        self.programs = self.root / "bin"
        self.app_log = self.root / "app.log"
        for folder in (self.home / ".config/ws", self.project, self.programs):
            folder.mkdir(parents=True)
        self.config = self.home / ".config/ws/config.toml"
        self.config.write_text(f'permissions = "manual"\n{config(MODEL)}')
        self.env = dict(os.environ) | {
            "HOME": str(self.home),
            "PATH": f"{self.programs}:/usr/bin:/bin",
            "SHELL": "/bin/sh",
            "WS_DIAGNOSTICS": "off",
        }
        (self.programs / "ws").symlink_to(WS)
        for name in ("notify-send", "xdg-open"):
            self.install(name, f'printf "%s\\n" "$*" >>{self.root}/{name}.log')

        self.panel = Panel()
        self.addCleanup(self.panel.stop)
        self.notifications = Notifications()
        self.addCleanup(self.notifications.stop)
        self.addCleanup(until, "every process to end", lambda: not self.own_processes())
        self.addCleanup(self.attempt, "server", "stop")
        # The page is off, and gets a free port when the app turns it on.
        self.ws("web", "--listen", "0")
        self.ws("web", "off")

    def tearDown(self) -> None:
        log = self.app_log.read_text() if self.app_log.exists() else ""
        self.assertNotRegex(log, "panicked|ws-desktop: ")

    def install(self, name: str, lines: str) -> None:
        program = self.programs / name
        program.unlink(missing_ok=True)
        program.write_text(f"#!/bin/sh\n{lines}\n")
        program.chmod(0o755)

    def calls_of(self, program: str) -> list[str]:
        log = self.root / f"{program}.log"
        return log.read_text().splitlines() if log.exists() else []

    def own_processes(self) -> list[bytes]:
        return [words for words in processes().values() if f"HOME={self.root}/".encode() in words]

    def attempt(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [str(WS), *arguments]
        return subprocess.run(
            command, cwd=self.project, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def ws(self, *arguments: str) -> str:
        ended = self.attempt(*arguments)
        self.assertEqual(ended.returncode, 0, ended.stderr)
        return ended.stdout.strip()

    def json(self, *arguments: str) -> Any:
        return json.loads(self.ws(*arguments, "--json"))

    def launch(self, *arguments: str) -> subprocess.Popen[bytes]:
        with self.app_log.open("a") as log:
            app = subprocess.Popen([APP, *arguments], env=self.env, stdout=log, stderr=log)
        self.addCleanup(end, app)
        self.addCleanup(self.take_picture)
        return app

    def take_picture(self) -> None:
        if folder := os.environ["PICTURES"]:
            picture = Path(folder, f"{self.id()}.png")
            subprocess.run(["import", "-window", "root", picture], check=True)
