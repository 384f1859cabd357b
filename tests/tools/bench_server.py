"""Whether anything holds up the server, and whether it grows with what it has finished."""

import json
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bench_agents import FULL_SCREEN, lengthen
from bench_changes import make_repository
from contenders import DONE, Bare, Figures, ms_since, pss_mib
from scripted_model import Json, calls, config, say, serve

REMOVED_FILES, FILES_A_FOLDER, AUDITED_EVENTS, HOOK_SECONDS = 150_000, 100, 100_000, 3
MIN_LISTINGS = 300


def script(task: str, replies: int) -> Iterator[Json]:
    kind, _, count = task.partition(" ")
    if replies > 0:
        yield say(f"Done {DONE}")
    elif kind == "reads":
        yield calls(*(("read", {"path": "lines", "offset": line + 1, "limit": 1}) for line in range(int(count))))
    else:
        yield calls(("search", {"glob": "*.toml"}))


def start_model(mux: Bare) -> None:
    model = subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True)
    assert model.stdout
    settings = 'permissions = "accept-all"\nenvironment = "host"\nlimits = {tokens = 999999999, dollars = 99999}\n'
    (mux.home / "config.toml").write_text(settings + config(model.stdout.readline().strip()))


def server_pid(mux: Bare) -> int:
    pid: int = json.loads(mux.call("server", "status", "--json"))["pid"]
    return pid


def server_cpu_ms(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2) * 1000


def time_listing(mux: Bare) -> float:
    start = time.perf_counter()
    mux.call("ls")
    return ms_since(start)


def listings_during(mux: Bare, folder: Path, *arguments: str) -> list[float]:
    """Lists again and again, for as long as another command of ws runs."""
    work = subprocess.Popen([mux.binary, *arguments], env=mux.env, cwd=folder, stdout=subprocess.DEVNULL)
    times = []
    while work.poll() is None:
        times.append(time_listing(mux))
    assert work.returncode == 0 and times
    return times


def p99(times: list[float]) -> float:
    return sorted(times)[len(times) * 99 // 100]


def listings_during_removal(mux: Bare, project: Path) -> list[float]:
    command = [mux.binary, "new", "--worktree", "--name", "large"]
    subprocess.run(command, env=mux.env, cwd=project, check=True, capture_output=True)
    listing = subprocess.check_output(["git", "worktree", "list", "--porcelain"], env=mux.env, cwd=project, text=True)
    worktree = Path(listing.split("worktree ")[-1].splitlines()[0])
    assert worktree != project
    for outer in range(REMOVED_FILES // FILES_A_FOLDER):
        (folder := worktree / f"node_modules/package-{outer}").mkdir(parents=True)
        for number in range(FILES_A_FOLDER):
            (folder / f"{number}.js").write_text("export {}\n")
    subprocess.run(["sync"], check=True)
    times = listings_during(mux, project, "rm", "--force", "large")
    assert not worktree.exists()
    return times


def held_up(mux: Bare, _: Path) -> Figures:
    start_model(mux)
    project = make_repository(mux, mux.home / "project", 1)
    (project / ".git/info/exclude").write_text("node_modules\n")
    mux.call("wait", audited := mux.call("new", "explain"))
    mux.call("server", "stop")
    lengthen(mux, audited, AUDITED_EVENTS)
    mux.call("ls")
    idle = [time_listing(mux) for _ in range(MIN_LISTINGS)]
    audit: list[float] = []
    while len(audit) < MIN_LISTINGS:
        audit += listings_during(mux, project, "audit", "--session", audited)
    removal = listings_during_removal(mux, project)
    hook = project / ".git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\nsleep {HOOK_SECONDS}\n")
    hook.chmod(0o755)
    checkout = listings_during(mux, project, "new", "--worktree")
    return {
        "ws ls, p99, idle, ms": p99(idle),
        f"ws ls, p99, during ws rm of {REMOVED_FILES:,} files, ms": p99(removal),
        f"ws ls, p99, during an audit of {AUDITED_EVENTS:,} events, ms": p99(audit),
        "ws ls, p99, during a slow checkout, ms": p99(checkout),
    }


def multiply_first_session(mux: Bare, count: int) -> None:
    """Copies a real session in the store until there are `count`."""
    with closing(sqlite3.connect(mux.home / "ws.db")) as store, store:
        events = store.execute("SELECT id, parent, at, body FROM event WHERE session = 1 ORDER BY id").fetchall()
        for session in range(2, count + 1):
            store.execute("INSERT INTO session (id, root) VALUES (?, ?)", (session, session))
            shift = (session - 1) * len(events)
            for event, parent, at, body in events:
                for other, *_ in events:
                    body = body.replace(f'"e{other}"', f'"E{other + shift}"')
                row = (event + shift, session, parent and parent + shift, at + session, body.replace('"E', '"e'))
                store.execute("INSERT INTO event VALUES (?, ?, ?, ?, ?)", row)


def wait_until_idle(mux: Bare) -> None:
    pid, before = server_pid(mux), 0.0
    while (now := server_cpu_ms(pid)) != before:
        before = now
        time.sleep(3)


def finished_sessions(mux: Bare, count: int) -> Figures:
    """The server meets the copies once before anything is timed, as it would have met each session when it ran."""
    start_model(mux)
    mux.call("wait", mux.call("new", "explain"))
    mux.call("server", "stop")
    multiply_first_session(mux, count)
    mux.call("term", "new", "--", "sleep", "3600")
    wait_until_idle(mux)
    start = time.perf_counter()
    mux.call("server", "restart")
    restart = ms_since(start)
    opening = []
    for _ in range(9):
        start = time.perf_counter()
        window = mux.show([mux.binary, "attach", f"s{count}"], DONE, FULL_SCREEN)
        opening.append(ms_since(start))
        window.drain(0.2)
    return {
        f"{count:,} finished sessions: opening the workspace, ms": statistics.median(opening),
        f"{count:,} finished sessions: restarting the server, ms": restart,
        f"{count:,} finished sessions: the server's memory, MiB": pss_mib(server_pid(mux)),
    }


def calls_in_one_reply(mux: Bare, _: Path) -> Figures:
    start_model(mux)
    (mux.home / "project").mkdir()
    (mux.home / "project/lines").write_text("a line\n" * 5000)
    mux.call("term", "new", "--", "sleep", "3600")
    pid, figures = server_pid(mux), {}
    for count in (500, 5000):
        before = server_cpu_ms(pid)
        command = [mux.binary, "run", "--json", f"reads {count}"]
        output = subprocess.check_output(command, env=mux.env, cwd=mux.home / "project", text=True)
        figures[f"{count:,} calls in one reply: the server's CPU, ms"] = server_cpu_ms(pid) - before
        assert sum(json.loads(line)["type"] == "tool_finished" for line in output.splitlines()) == count
    return figures


if __name__ == "__main__":
    print(serve(script), flush=True)
    time.sleep(3600)
