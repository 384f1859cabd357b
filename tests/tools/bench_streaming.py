"""What the screen costs while a model streams one long reply, for each kind of Markdown block."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from contenders import DONE, READY, Bare, Figures, ms_since
from scripted_model import Json, config, say, serve

REPLY_BYTES, PIECE_BYTES, PIECES_PER_SECOND, FULL_SCREEN = 200_000, 200, 100, (200, 50)
# What opens each kind of reply, and the part that is repeated with a number in it.
REPLIES = {
    "prose": ("", "Paragraph {0} says **one thing** about `main`, and then goes on for a while. " * 4 + "\n\n"),
    "table": ("| Number | Name | Note |\n|---|---|---|\n", "| {0} | **item {0}** | a few words about `it` |\n"),
    "code": ("```rust\n", '    let value_{0} = compute({0}, "some text"); // and a comment\n'),
    "list": ("", "- Item {0} says **one thing** about `main`\n"),
    "line": ("", "Sentence {0} says **one thing** about `main`, and no line ever ends. "),
}


def script(kind: str, _replies: int) -> Iterator[Json]:
    opening, part = REPLIES[kind]
    text = opening + "".join(part.format(number) for number in range(REPLY_BYTES // len(part)))
    yield say(f"{READY}\n\n")
    time.sleep(0.5)
    for start in range(0, len(text), PIECE_BYTES):
        yield say(text[start : start + PIECE_BYTES])
        time.sleep(1 / PIECES_PER_SECOND)
    yield say(f"\n\n{DONE}")


def screen_cpu_ms(mux: Bare, session: str) -> float:
    command = f"\0attach\0{session}\0".encode()
    (screen,) = (pid for pid in mux.own_pids() if Path(f"/proc/{pid}/cmdline").read_bytes().endswith(command))
    return time.clock_gettime(~screen << 3 | 2) * 1000


def long_replies(mux: Bare, _: Path) -> Figures:
    """The CPU time of the screen's process alone, over the time that the reply takes."""
    model = subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True)
    assert model.stdout
    (mux.home / "config.toml").write_text(config(model.stdout.readline().strip()))
    figures: Figures = {}
    for kind in REPLIES:
        window = mux.show([mux.binary, "attach", session := mux.call("new")], "Message", FULL_SCREEN)
        window.send(f"{kind}\r")
        window.wait_for(READY)
        cpu, start = screen_cpu_ms(mux, session), time.perf_counter()
        window.wait_for(DONE)
        share = (screen_cpu_ms(mux, session) - cpu) / ms_since(start)
        figures[f"The screen while 200 kB stream, {kind}, % of a core"] = share * 100
    return figures


if __name__ == "__main__":
    print(serve(script), flush=True)
    time.sleep(3600)
