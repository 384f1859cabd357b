"""The benchmarks that only ws can run: many streaming agents, very long transcripts, and the sandbox."""

import json
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from contenders import DONE, READY, Bare, Figures, ms_since, time_keys
from scripted_model import Json, calls, config, say, serve

AGENTS, WORDS_PER_SECOND, FULL_SCREEN = 20, 50, (200, 50)
COMMANDS, ROUNDS = 100, 2
DOWNLOAD_BYTES = 1 << 30
PAGE_UP = "\x1b[5~"


def script(task: str, replies: int) -> Iterator[Json]:
    if task == "lead" and replies == 0:
        yield calls(*(("agent", {"task": f"stream {number}"}) for number in range(AGENTS - 1)))
    elif task == "commands" and replies == 0:
        yield calls(*(("shell", {"command": f"true {number}"}) for number in range(COMMANDS)))
    elif task.startswith("curl") and replies == 0:
        yield calls(("shell", {"command": task}))
    elif task in ("lead", "main") or task.startswith("stream"):
        for number in range(1_000_000):
            yield say(f"**word** {number}" + (" " if number % 30 else "\n\n"))
            time.sleep(1 / WORDS_PER_SECOND)
    elif replies == 0:
        yield say("I will read the file, and then say what `main` does in a sentence or two.\n\n- one\n- two")
        yield calls(("search", {"glob": "*.toml"}))
    else:
        yield say(f"It prints a greeting {DONE}")


def start_model(mux: Bare) -> None:
    """In a process of its own, so that its threads do not hold up the clock."""
    model = subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True)
    assert model.stdout
    (mux.home / "config.toml").write_text('permissions = "accept-all"\n' + config(model.stdout.readline().strip()))


def streaming(mux: Bare, _: Path) -> Figures:
    """Typing in a pane beside the conversation, before and while twenty agents stream; one of them is in view."""
    start_model(mux)
    window = mux.show([mux.binary, "attach", mux.call("new")], "Message", FULL_SCREEN)
    (mux.home / "echo").write_text(f"stty raw -echo; printf {READY}; exec cat")
    window.send("/split-right sh echo\r")
    window.wait_for(READY)
    window.drain(2)
    figures = time_keys(window, "Full screen, no agents: echo")
    mux.call("send", "s1", "main")
    mux.call("new", "lead")
    window.drain(3)
    assert (
        sum(agent["status"] == "writing" for it in json.loads(mux.call("ls", "--json")) for agent in it["agents"])
        == AGENTS
    )
    return figures | time_keys(window, f"Full screen, {AGENTS} streaming agents: echo")


def commands(mux: Bare, _: Path) -> Figures:
    """The whole way of an agent's command, from its call to its stored result, in a git repository."""
    start_model(mux)
    subprocess.run(["git", "init", "-q", project := mux.home / "project"], check=True, env=mux.env)
    times: dict[str, list[float]] = {"host": [], "sandbox": []}
    # In turns, since making a file gets slower as more have been deleted.
    for environment in ("host", "sandbox", "sandbox", "host") * ROUNDS:
        start = time.perf_counter()
        run = [mux.binary, "run", "--env", environment, "commands"]
        subprocess.run(run, env=mux.env, cwd=project, check=True, capture_output=True)
        times[environment].append(ms_since(start) / COMMANDS)
    figures = {f"An agent's command, {name}, ms": statistics.median(values) for name, values in times.items()}
    ended = json.loads(mux.call("term", "ls", "--json"))
    assert sum(it["exit_code"] == 0 and it["reach"] == "contained" for it in ended) == 2 * ROUNDS * COMMANDS
    return figures


def download(mux: Bare, _: Path) -> Figures:
    """curl takes a large file from a server on the host's loopback, and reports its own rate."""
    start_model(mux)
    (site := mux.home / "site").mkdir()
    with (site / "large").open("wb") as file:
        file.truncate(DOWNLOAD_BYTES)
    serving = [sys.executable, "-u", "-m", "http.server", "-b", "127.0.0.1", "-d", str(site), "0"]
    server = subprocess.Popen(serving, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    assert server.stdout
    port = server.stdout.readline().split(" port ")[1].split()[0]
    with (mux.home / "config.toml").open("a") as settings:
        settings.write(f"\n[sandbox]\nports = [{port}]\n")
    (project := mux.home / "project").mkdir()
    rates: dict[str, list[float]] = {"host": [], "sandbox": []}
    task = f"curl -sfo /dev/null -w '%{{speed_download}}' 127.0.0.1:{port}/large > rate"
    for environment in ("host", "sandbox", "sandbox", "host") * ROUNDS:
        run = [mux.binary, "run", "--env", environment, task]
        subprocess.run(run, env=mux.env, cwd=project, check=True, capture_output=True)
        rates[environment].append(float((project / "rate").read_text()) / 1e6)
    return {f"A download on loopback, {name}, MB/s": statistics.median(values) for name, values in rates.items()}


def shim(mux: Bare, _: Path) -> Figures:
    """A scripted outside agent runs the same commands by itself, and through the shim."""
    agent = Path(__file__).parent.parent / "harness/agent.py"
    table = f'acp = ["{sys.executable}", "{agent.resolve()}"]\nenvironment = "host"'
    (mux.home / "config.toml").write_text(f'[agents.alone]\n{table}\n[agents.shimmed]\n{table}\nlike = "opencode"')
    mux.env["SHELL"], figures = "/bin/bash", {}
    for name, label in (("alone", "by itself"), ("shimmed", "through the shim")):
        mux.call("wait", session := mux.call("new", "--agent", name, "run true"))
        start = time.perf_counter()
        mux.call("run", "--resume", session, "run true\n" * COMMANDS)
        figures[f"An outside agent's command, {label}, ms"] = ms_since(start) / COMMANDS
    assert sum(not it["is_view_only"] for it in json.loads(mux.call("term", "ls", "--json"))) == COMMANDS + 1
    return figures


def lengthen(mux: Bare, session: str, count: int) -> None:
    """Repeats a real turn in the store until the session has `count` events."""
    with closing(sqlite3.connect(mux.home / "ws.db")) as store, store:
        number = int(session[1:])
        turn = store.execute("SELECT id, at, body FROM event WHERE session = ? ORDER BY id", (number,)).fetchall()[1:]
        for repeat in range(count // len(turn)):
            shift = store.execute("SELECT max(id) FROM event").fetchone()[0] + 1 - turn[0][0]
            for event, at, body in turn:
                for other, _, _ in turn:
                    body = body.replace(f'"e{other}"', f'"E{other + shift}"')
                row = (
                    event + shift,
                    number,
                    event + shift - 1,
                    at,
                    body.replace('"E', '"e').replace("file,", f"file {repeat},"),
                )
                store.execute("INSERT INTO event VALUES (?, ?, ?, ?, ?)", row)


def transcripts(mux: Bare, _: Path) -> Figures:
    start_model(mux)
    figures: Figures = {}
    for count in (10_000, 100_000):
        mux.call("wait", session := mux.call("new", "explain"))
        mux.call("server", "stop")
        lengthen(mux, session, count)
        mux.call("ls")
        opening, scrolling = [], []
        for _attempt in range(9):
            start = time.perf_counter()
            window = mux.show([mux.binary, "attach", session], DONE, FULL_SCREEN)
            opening.append(ms_since(start))
            window.drain(0.1)
        for _page in range(100):
            start = time.perf_counter()
            window.send(PAGE_UP)
            window.wait_for("\x1b[?2026l")
            scrolling.append(ms_since(start))
            window.drain(0.02)
        figures |= {
            f"{count:,} events: opening, ms": statistics.median(opening),
            f"{count:,} events: a page up, p95, ms": sorted(scrolling)[94],
        } | time_keys(window, f"{count:,} events: typing")
    return figures


if __name__ == "__main__":
    print(serve(script), flush=True)
    time.sleep(3600)
