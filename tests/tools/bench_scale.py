"""How ws grows: with agents, with the length of a session, and with time."""

import ctypes
import json
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from contenders import READY, Bare, Figures, descendants, ms_since, time_keys
from scripted_model import Json, calls, config, say, serve

LONG_SESSION, ROUNDS, CALLS_A_ROUND = 1000, 100, 50
SETTINGS = (
    'permissions = "accept-all"\nenvironment = "host"\n'
    "limits = {agents = 100, turns = 9999, tokens = 999999999, dollars = 99999}\n"
)


def script(task: str, replies: int) -> Iterator[Json]:
    kind, _, count = task.partition(" ")
    if kind == "hold" and replies == 0:
        command = "seq 1000; while sleep 1; do date; done"
        yield calls(*(("shell", {"command": f"{command} #{number}", "wait_ms": 0}) for number in range(2)))
    elif kind == "hold":
        for number in range(1_000_000):
            yield say(f"word {number} ")
            time.sleep(0.2)
    elif replies < int(count):
        yield calls(("shell", {"command": f"echo {replies}"}))
    else:
        yield say("Done.")


def start_model(mux: Bare) -> None:
    model = subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True)
    assert model.stdout
    (mux.home / "config.toml").write_text(SETTINGS + config(model.stdout.readline().strip()))


def server_pid(mux: Bare) -> int:
    pid: int = json.loads(mux.call("server", "status", "--json"))["pid"]
    assert pid in descendants()
    return pid


def server_file(mux: Bare, name: str) -> str:
    return Path(f"/proc/{server_pid(mux)}/{name}").read_text()


def fleet(mux: Bare, count: int) -> Figures:
    """Each agent has two running terminals, and streams five words a second."""
    start_model(mux)
    window = mux.show([mux.binary, "attach", mux.call("new")], "Message", (200, 50))
    (mux.home / "echo").write_text(f"stty raw -echo; printf {READY}; exec cat")
    window.send("/split-right sh echo\r")
    window.wait_for(READY)
    start = time.perf_counter()
    for _ in range(count):
        mux.call("queue", "add", "hold")
    while sum(it["agents"][0]["status"] == "writing" for it in json.loads(mux.call("ls", "--json"))) < count:
        assert ms_since(start) < 120_000
        window.drain(0.05)
    figures = {f"{count} agents: starting all, ms": ms_since(start)}
    assert sum(it["state"] == "running" for it in json.loads(mux.call("term", "ls", "--json"))) >= 2 * count
    window.drain(3)
    cpu = mux.cpu_ms()
    window.drain(10)  # As long as a busy terminal goes between saves.
    figures[f"{count} agents: CPU a second, ms"] = (mux.cpu_ms() - cpu) / 10
    figures[f"{count} agents: memory, MiB"] = mux.memory_mib()
    start = time.perf_counter()
    mux.call("ls")
    return figures | {f"{count} agents: ws ls, ms": ms_since(start)} | time_keys(window, f"{count} agents: echo")


def long_session(mux: Bare, _: Path) -> Figures:
    """From a reply to its call's result, and from there to the next reply, which includes the model's own parsing."""
    start_model(mux)
    events = [json.loads(line) for line in mux.call("run", "--json", f"calls {LONG_SESSION}").splitlines()]
    replies, results = ([it["at"] for it in events if it["type"] == kind] for kind in ("reply", "tool_finished"))
    assert len(results) == LONG_SESSION
    figures = {}
    for label, span in (("first", range(1, 101)), ("last", range(LONG_SESSION - 100, LONG_SESSION))):
        prefix = f"{LONG_SESSION:,} calls, the {label} 100"
        figures[f"{prefix}: a call, ms"] = statistics.fmean(results[at] - replies[at] for at in span)
        figures[f"{prefix}: a request, ms"] = statistics.fmean(replies[at + 1] - results[at] for at in span)
    return figures


def cpu_per_request(mux: Bare, is_one_turn: bool) -> Figures:
    """The server's CPU from one request to the next, and what a bare send of the same bytes takes.

    A request follows either a call that reads a small file, or a new message. Each figure is the median of 50 requests.
    """
    cpu_ms: list[float] = []
    sizes: list[int] = []

    def reply(_task: str, replies: int) -> Iterator[Json]:
        cpu_ms.append(process_cpu_ms(pid))
        goes_on = is_one_turn and replies < LONG_SESSION
        yield calls(("read", {"path": "notes", "offset": 1 + replies % 2})) if goes_on else say("Done. " * 50)

    (mux.home / "notes").write_text("A line of the notes, about as long as a line of code.\n" * 10)
    (mux.home / "config.toml").write_text(SETTINGS + config(serve(reply, on_request=sizes.append)))
    session = mux.call("new")
    pid = server_pid(mux)
    for _ in range(1 if is_one_turn else LONG_SESSION + 1):
        mux.call("run", "--resume", session, "go on")
    figures = {}
    for number in (100, LONG_SESSION):
        label = f"The {number:,}th request, after {'a call' if is_one_turn else 'a message'}"
        figures[f"{label}: CPU, ms"] = statistics.median(
            cpu_ms[at] - cpu_ms[at - 1] for at in range(number - 50, number)
        )
        figures[f"{label}: only sending its bytes, ms"] = sending_cpu_ms(sizes[number - 25])
    return figures


def process_cpu_ms(pid: int) -> float:
    """Unlike the files of /proc, this clock is exact and includes threads that have ended."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime_ns(clock.value) / 1e6


def sending_cpu_ms(size: int) -> float:
    body, times = bytes(size), []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for _ in range(21):
            with socket.create_connection(listener.getsockname()) as near, listener.accept()[0] as far:
                reader = threading.Thread(target=far.recv, args=(size, socket.MSG_WAITALL))
                reader.start()
                start = time.thread_time()
                near.sendall(body)
                times.append((time.thread_time() - start) * 1000)
                reader.join()
    return statistics.median(times)


def soak(mux: Bare, _: Path) -> Figures:
    """One server runs session after session, each of which is then removed."""
    start_model(mux)
    mux.call("term", "new", "--", "sleep", "3600")
    figures = {}
    for number in range(1, ROUNDS + 1):
        mux.call("run", "--name", "round", f"calls {CALLS_A_ROUND}")
        mux.call("rm", "round")
        if number in (ROUNDS // 10, ROUNDS):
            own = int(server_file(mux, "status").split("RssAnon:")[1].split()[0])
            figures[f"The server's heap after {number * CALLS_A_ROUND:,} calls, MiB"] = own / 1024
    return figures


if __name__ == "__main__":
    print(serve(script), flush=True)
    time.sleep(3600)
