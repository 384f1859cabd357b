"""The benchmark's terminal window, and the multiplexers that can stand between it and a program."""

import contextlib
import fcntl
import json
import os
import pty
import select
import shutil
import signal
import statistics
import struct
import subprocess
import termios
import time
from pathlib import Path

COLS, ROWS, HISTORY = 120, 40, 10_000
READY, DONE, KEY = "¤", "§", "&"  # One cell each, so that a renderer that sends differences cannot split them.
REPLIES = {
    b"\x1b[c": b"\x1b[?62;22c",
    b"\x1b[>c": b"\x1b[>0;1;0c",
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
}
Figures = dict[str, float]


def ms_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


class Window:
    """The user's terminal, which reads as fast as it can."""

    def __init__(self, argv: list[str], env: dict[str, str], size: tuple[int, int] = (COLS, ROWS)) -> None:
        pid, self.fd = pty.fork()
        if pid == 0:
            for number in (signal.SIGINT, signal.SIGHUP, signal.SIGPIPE):
                signal.signal(number, signal.SIG_DFL)
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
            os.execvpe(argv[0], argv, env)

    def send(self, text: str) -> None:
        os.write(self.fd, text.encode())

    def read(self, seconds: float) -> bytes:
        if not select.select([self.fd], [], [], max(seconds, 0))[0]:
            return b""
        data = os.read(self.fd, 1 << 16)
        if len(data) < 2048:  # Queries come at start-up, and searching a flood would slow the bare PTY.
            for _, reply in sorted((data.find(query), reply) for query, reply in REPLIES.items() if query in data):
                os.write(self.fd, reply)
        return data

    def wait_for(self, mark: str) -> None:
        deadline, wanted, seen = time.monotonic() + 90, mark.encode(), b""
        while wanted not in seen:
            if time.monotonic() > deadline:
                raise TimeoutError(f"never saw {mark}")
            seen = seen[-len(wanted) :] + self.read(1)

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.read(left)


def time_keys(window: Window, label: str) -> Figures:
    times = []
    for _ in range(100):
        start = time.perf_counter()
        window.send(KEY)
        window.wait_for(KEY)
        times.append(ms_since(start))
        window.drain(0.025)
    return {f"{label}, p50, ms": statistics.median(times), f"{label}, p95, ms": sorted(times)[94]}


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(pid)
    found = [os.getpid()]
    for pid in found:
        found += children.get(pid, [])
    return found[1:]


def pss_mib(pid: int, field: str = "Pss") -> float:
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split(f"{field}:")[1].split()[0]) / 1024


class Bare:
    """The program straight on the user's terminal: the limit. Subclasses put a multiplexer between."""

    program = "sh"

    def __init__(self, home: Path) -> None:
        self.home = home
        found = os.environ.get(f"{self.program.upper()}_BIN") or shutil.which(self.program)
        self.binary = os.path.realpath(found or self.program)
        self.env = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "TERM": "xterm-256color"}
        self.env |= dict.fromkeys(("HOME", "WS_HOME", "XDG_RUNTIME_DIR"), str(home))
        self.windows: list[Window] = []

    def call(self, *arguments: str) -> str:
        command = [self.binary, *arguments]
        return subprocess.check_output(
            command, env=self.env, cwd=self.home, text=True, stdin=subprocess.DEVNULL
        ).strip()

    def new(self, script: str) -> str:
        return script

    def client(self, terminal: str) -> list[str]:
        return ["sh", "-c", terminal]

    def show(self, argv: list[str], mark: str, size: tuple[int, int] = (COLS, ROWS)) -> Window:
        self.windows.append(Window(argv, self.env, size))
        self.windows[-1].wait_for(mark)
        return self.windows[-1]

    def attach(self, terminal: str) -> Window:
        return self.show(self.client(terminal), READY)

    def open(self, script: str) -> Window:
        window = self.attach(self.new(script))
        window.drain(0.7)
        return window

    def own_pids(self) -> list[int]:
        """The multiplexer's own processes, and not the programs that it runs."""
        pids = []
        for pid in descendants():
            with contextlib.suppress(OSError):  # It may have just ended.
                if os.readlink(f"/proc/{pid}/exe") == self.binary:
                    pids.append(pid)
        if not pids:
            raise ProcessLookupError(f"no process runs {self.binary}")
        return pids

    def cpu_ms(self) -> float:
        """From Linux's clock for a whole process, which counts every thread, ended ones too."""
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.own_pids()) * 1000

    def memory_mib(self, field: str = "Pss") -> float:
        return sum(pss_mib(pid, field) for pid in self.own_pids())

    def close(self) -> None:
        while pids := descendants():
            for pid in pids:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            with contextlib.suppress(ChildProcessError):
                os.wait()
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
        for window in self.windows:
            os.close(window.fd)


class Tmux(Bare):
    program = "tmux"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        (home / "tmux.conf").write_text(f"set -g status off\nset -g history-limit {HISTORY}\n")
        self.flags = ["-u", "-S", str(home / "socket"), "-f", str(home / "tmux.conf")]

    def new(self, script: str) -> str:
        return self.call(*self.flags, "new-session", "-dP", "-x", str(COLS), "-y", str(ROWS), "sh", "-c", script)

    def client(self, terminal: str) -> list[str]:
        return [self.binary, *self.flags, "attach", "-t", terminal]


class Zellij(Bare):
    program = "zellij"

    def client(self, terminal: str) -> list[str]:
        script, layout, config = (self.home / name for name in ("pane.sh", "layout.kdl", "config.kdl"))
        script.write_text(terminal)
        layout.write_text(f'layout {{\n pane borderless=true command="sh" {{\n args "{script}"\n }}\n}}\n')
        config.write_text("show_startup_tips false\nshow_release_notes false\nsession_serialization false\n")
        return [self.binary, "--config", str(config), "--layout", str(layout)]


class Ws(Bare):
    """Under `ws term attach`."""

    program = "ws"

    def new(self, script: str) -> str:
        return self.call("term", "new", "--size", f"{COLS}x{ROWS}", "--", "sh", "-c", script)

    def client(self, terminal: str) -> list[str]:
        return [self.binary, "term", "attach", terminal]


class WsPane(Ws):
    """In a pane of the workspace."""

    def new(self, script: str) -> str:
        # From a file, since the pane's title would show the marks in the command.
        path = self.home / f"pane-{time.monotonic_ns()}"
        path.write_text(script)
        return str(json.loads(self.call("term", "new", "--json", "--", "sh", path.name))["session"])

    def client(self, terminal: str) -> list[str]:
        return [self.binary, "attach", terminal]


CONTENDERS: dict[str, type[Bare]] = {"bare": Bare, "tmux": Tmux, "zellij": Zellij, "ws": Ws, "ws-pane": WsPane}
