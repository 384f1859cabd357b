#!/usr/bin/env python3
"""Times ws beside tmux, zellij and a bare PTY, from outside, on Linux. Lower is better everywhere.

    bench.py [--runs 5] [--only plain,echo] [CONTENDER...]

Binaries come from WS_BIN, TMUX_BIN and ZELLIJ_BIN, else from the PATH. Contenders take turns within
each run, and each figure is the median of the runs. docs/performance.md says what each row means.
"""

import argparse
import contextlib
import ctypes
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bench_agents
import bench_changes
import bench_scale
import bench_server
import bench_streaming
from contenders import CONTENDERS, DONE, HISTORY, READY, Bare, Figures, ms_since, time_keys

FLOOD_BYTES = 24_000_000
Bench = Callable[[Bare, Path], Figures]


def write_floods(folder: Path) -> None:
    """Lines of about 85 columns, as a build log has them."""
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(2, 10))) for _ in range(5000)]
    styles: dict[str, Callable[[str], str]] = {
        "plain": lambda word: word,
        "colour": lambda word: f"\x1b[38;5;{rng.randrange(256)}m{word}\x1b[0m",
        "unicode": lambda word: rng.choice([word, "漢字", "привет", "🚀", "│─✓", "café"]),
        # As compilers colour their messages: each colour may end with an erase to the end of the line.
        "redrawn": lambda word: f"\x1b[3{rng.randrange(8)}m{word}\x1b[39m" + rng.choice(["\x1b[K", "", ""]),
    }
    for name, style in styles.items():
        block = "".join(" ".join(map(style, rng.choices(words, k=12))) + "\n" for _ in range(HISTORY)).encode()
        (folder / name).write_bytes(block * round(FLOOD_BYTES / len(block)))
    frames = "".join(full_screen_frame(rng, words) for _ in range(200)).encode()
    (folder / "full-screen").write_bytes(b"\x1b[?1049h" + frames * round(FLOOD_BYTES / len(frames)))


def full_screen_frame(rng: random.Random, words: list[str]) -> str:
    """As a monitor or an editor draws one: each row is addressed, coloured, and erased to its end."""
    frame = "\x1b[?25l"
    for row in range(1, 37):
        text = " ".join(f"\x1b[3{rng.randrange(8)}m{word}" for word in rng.choices(words, k=10))
        frame += f"\x1b[{row};1H\x1b[1m{rng.randrange(99999):5}\x1b[m {text}\x1b[m\x1b[K"
    return frame + "\x1b[1;1H\x1b[?25h"


def flood(kind: str) -> Bench:
    def bench(mux: Bare, data: Path) -> Figures:
        window = mux.open(f"printf {READY}; read x; cat {data / kind}; printf {DONE}; exec sleep 600")
        start = time.perf_counter()
        window.send("\r")
        window.wait_for(DONE)
        return {f"Flood, {kind}, ms": ms_since(start)}

    return bench


def echo(mux: Bare, _: Path, label: str = "Echo") -> Figures:
    return time_keys(mux.open(f"stty raw -echo; printf {READY}; exec cat"), label)


def echo_beside_floods(mux: Bare, data: Path) -> Figures:
    for _ in range(4):
        mux.new(f"while :; do cat {data / 'colour'}; done")
    return echo(mux, data, "Echo beside four floods")


def interrupt(mux: Bare, _: Path) -> Figures:
    """One press is too noisy to tell anything, so each run takes the median of nine."""
    window, times = mux.open(f"trap 'printf {DONE}' INT; printf {READY}; while read x; do yes; done"), []
    for _press in range(9):
        window.send("\r")
        window.drain(0.4)
        start = time.perf_counter()
        window.send("\x03")
        window.wait_for(DONE)
        times.append(ms_since(start))
        window.drain(0.1)
    return {"Ctrl+C in a flood, ms": statistics.median(times)}


def fill(mux: Bare, data: Path, count: int) -> tuple[list[str], Figures]:
    os.mkfifo(gate := mux.home / "gate")
    script = f"read x < {gate}; head -n {HISTORY} {data / 'colour'}; printf {READY}; echo >> done; exec sleep 600"
    terminals = [mux.new(script)]  # This one also starts the server.
    start = time.perf_counter()
    terminals += [mux.new(script) for _ in range(count - 1)]
    figures = {f"New terminal, among {count}, ms": ms_since(start) / (count - 1)}
    time.sleep(1.5)
    figures[f"Memory, {count} empty terminals, MiB"] = mux.memory_mib()
    start = time.perf_counter()
    gate.write_text("")
    while not (mux.home / "done").exists() or (mux.home / "done").stat().st_size < count:
        if ms_since(start) > 120_000:
            raise TimeoutError("the terminals never filled")
        time.sleep(0.01)
    figures[f"Filling {count} terminals, ms"] = ms_since(start)
    time.sleep(1.5)
    figures[f"Memory, {count} full terminals, MiB"] = mux.memory_mib()
    figures[f"Memory, {count} full terminals, without mapped files, MiB"] = mux.memory_mib("Pss_Anon")
    return terminals, figures


def twenty(mux: Bare, data: Path) -> Figures:
    (terminals, figures), times = fill(mux, data, 20), []
    for terminal in terminals[:9]:
        start = time.perf_counter()
        window = mux.attach(terminal)
        times.append(ms_since(start))
        window.drain(0.2)
    window.drain(2)
    cpu = mux.cpu_ms()
    window.drain(3)
    return figures | {"Attach, ms": statistics.median(times), "CPU in 3 idle seconds, ms": mux.cpu_ms() - cpu}


EVERYONE, DETACHABLE = set(CONTENDERS), {"tmux", "ws", "ws-pane"}
BENCHES: dict[str, tuple[Bench, set[str]]] = {
    **{kind: (flood(kind), EVERYONE) for kind in ("plain", "colour", "unicode", "redrawn", "full-screen")},
    "echo": (echo, EVERYONE),
    "busy": (echo_beside_floods, DETACHABLE),
    "interrupt": (interrupt, EVERYONE),
    "twenty": (twenty, DETACHABLE),
    "hundred": (lambda mux, data: fill(mux, data, 100)[1], {"ws"}),
    "thousand": (lambda mux, data: fill(mux, data, 1000)[1], {"ws"}),
    "agents": (bench_agents.streaming, {"ws-pane"}),
    "sandbox": (bench_agents.commands, {"ws"}),
    "download": (bench_agents.download, {"ws"}),
    "shim": (bench_agents.shim, {"ws"}),
    "transcript": (bench_agents.transcripts, {"ws-pane"}),
    "long-replies": (bench_streaming.long_replies, {"ws-pane"}),
    "fleet-10": (lambda mux, _: bench_scale.fleet(mux, 10), {"ws-pane"}),
    "fleet-100": (lambda mux, _: bench_scale.fleet(mux, 100), {"ws-pane"}),
    "long-session": (bench_scale.long_session, {"ws"}),
    "request-after-call": (lambda mux, _: bench_scale.cpu_per_request(mux, is_one_turn=True), {"ws"}),
    "request-after-message": (lambda mux, _: bench_scale.cpu_per_request(mux, is_one_turn=False), {"ws"}),
    "soak": (bench_scale.soak, {"ws"}),
    "held-up": (bench_server.held_up, {"ws"}),
    "finished-200": (lambda mux, _: bench_server.finished_sessions(mux, 200), {"ws"}),
    "finished-20000": (lambda mux, _: bench_server.finished_sessions(mux, 20_000), {"ws"}),
    "one-reply": (bench_server.calls_in_one_reply, {"ws"}),
    "large-repository": (bench_changes.large_repository, {"ws"}),
    "two-projects": (bench_changes.two_projects, {"ws"}),
    "rollbacks": (bench_changes.rollbacks, {"ws"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contenders", nargs="*", default=list(CONTENDERS), metavar="CONTENDER")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default=",".join(BENCHES))
    arguments = parser.parse_args()
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # As a subreaper, this keeps daemons among its descendants.
    names: list[str] = arguments.contenders
    print(f"| | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    with tempfile.TemporaryDirectory() as folder:
        write_floods(data := Path(folder))
        for bench, able in map(BENCHES.__getitem__, arguments.only.split(",")):
            samples: dict[str, dict[str, list[float]]] = {}
            for name in (name for name in names * arguments.runs if name in able):
                with tempfile.TemporaryDirectory() as home, contextlib.closing(CONTENDERS[name](Path(home))) as mux:
                    for label, value in bench(mux, data).items():
                        samples.setdefault(label, {}).setdefault(name, []).append(value)
            for label, row in samples.items():
                medians = (statistics.median(row[name]) if name in row else None for name in names)
                cells = ("" if it is None else f"{it:.{0 if it >= 100 else 1 if it >= 10 else 2}f}" for it in medians)
                print(f"| {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
