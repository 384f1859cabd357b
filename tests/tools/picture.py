#!/usr/bin/env python3
"""Makes the manual's pictures of the screen: the real ws in tmux, running real programs. Only the model is scripted.

    picture.py WS_BINARY FOLDER

Needs tmux, git, Node 20.19 or later, Pillow and the DejaVu fonts. It installs Vite and Vitest in target/pictures, once.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from render import render
from scripted_model import Json, calls, config, say, serve

SOURCE = Path(__file__).resolve().parents[2]
PACKAGES = SOURCE / "target/pictures"
COLOURS = 128

SHOP = {
    "package.json": json.dumps({"type": "module", "scripts": {"dev": "vite"}}),
    ".gitignore": "node_modules\n",
    "index.html": '<script type="module" src="/src/cart.js"></script>\n',
    "src/cart.js": """export function total(items, coupon = 0) {
  const sum = items.reduce((all, item) => all + item.cents, 0);
  return sum * (1 - coupon);
}
""",
    "src/cart.test.js": """import { expect, test } from "vitest";
import { total } from "./cart.js";

test("is empty at first", () => expect(total([])).toBe(0));
test("adds items", () => expect(total([{ cents: 250 }, { cents: 99 }])).toBe(349));
test("takes a coupon", () => expect(total([{ cents: 999 }], 0.15)).toBe(849));
""",
}


def edit(path: str, old: str, new: str) -> tuple[str, Json]:
    return "edit", {"path": path, "old": old, "new": new}


def shell(command: str, wait_ms: int = 60_000) -> tuple[str, Json]:
    return "shell", {"command": command, "wait_ms": wait_ms}


# The replies of each conversation in turn, by its first message.
REPLIES: dict[str, list[list[Json]]] = {
    "fix the coupon test": [
        [calls(("search", {"pattern": "coupon"}), ("read", {"path": "src/cart.js"}))],
        [
            say("A coupon leaves `total` with **a fraction of a cent**. I will round it, and keep the tests running."),
            calls(
                edit("src/cart.js", "sum * (1 - coupon)", "Math.round(sum * (1 - coupon))"),
                shell("npm run dev", 300),
                shell("npx vitest --watch", 300),
            ),
        ],
        [
            calls(
                ("agent", {"name": "tester", "task": "Set up a package for browser tests"}),
                ("agent", {"name": "researcher", "task": "Find other unrounded prices"}),
            )
        ],
        [say("The tests pass. `npm init` is waiting for you to name the new package.")],
    ],
    "Set up a package for browser tests": [
        [calls(("shell", {"command": "npm init", "cwd": "e2e"}))],
        [say("It asks for the package's name.")],
    ],
    "Find other unrounded prices": [[calls(("search", {"pattern": "cents"}))], [say("There are no others.")]],
    "publish the new version": [[calls(shell("npm publish"))]],
    "Fix the spelling in greet.sh": [
        [calls(edit("greet.sh", "Helo", "Hello"))],
        [say("I changed `Helo` to `Hello`.")],
        [calls(shell("sh greet.sh"))],
        [say("It is waiting for your name.")],
        [calls(shell("git restore greet.sh"))],
        [say("I have left the fix in place.")],
    ],
}


def script(said: str, replies: int) -> Iterator[Json]:
    conversation = REPLIES.get(said.partition("\n")[0], [])
    yield from conversation[replies] if replies < len(conversation) else [say("Done.")]


class Stage:
    """A throwaway home, with a tmux server of its own."""

    def __init__(self, binary: Path, home: Path, pictures: Path) -> None:
        self.binary = binary
        self.home = home
        self.pictures = pictures
        self.folder = home
        self.size = (0, 0)
        node = Path(shutil.which("node") or sys.exit("node is not installed")).parent
        self.env = {
            "HOME": str(home),
            "PATH": f"{node}:/usr/local/bin:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "COLORTERM": "truecolor",
            "WS_DIAGNOSTICS": "off",
            "NPM_CONFIG_UPDATE_NOTIFIER": "false",
        }
        self.write(".config/ws/config.toml", config(serve(script)))
        self.write(".gitconfig", "[user]\nname = you\nemail = you@example.com\n")

    def write(self, name: str, text: str) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def enter(self, folder: str) -> None:
        self.folder = self.home / folder
        self.folder.mkdir(parents=True, exist_ok=True)

    def run(self, *argv: str) -> str:
        return subprocess.check_output(argv, env=self.env, cwd=self.folder, text=True)

    def ws(self, *arguments: str) -> None:
        self.run(str(self.binary), *arguments)

    def tmux(self, *arguments: str) -> str:
        return self.run("tmux", "-u", "-f", "/dev/null", "-S", str(self.home / "tmux"), *arguments)

    def open(self, columns: int, rows: int) -> None:
        self.size = (columns, rows)
        command = ["env", "-u", "TMUX", str(self.binary), "--mode", "code"]
        self.tmux("new-session", "-d", "-x", str(columns), "-y", str(rows), *command)
        self.wait_for("New session")

    def resize(self, columns: int, rows: int) -> None:
        self.size = (columns, rows)
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def press(self, *keys: str, until: str) -> None:
        self.tmux("send-keys", *keys)
        self.wait_for(until)

    def wait_for(self, text: str) -> None:
        deadline = time.monotonic() + 60
        while text not in (screen := self.tmux("capture-pane", "-p")):
            if time.monotonic() > deadline:
                raise TimeoutError(f"never saw {text!r} in:\n{screen}")
            time.sleep(0.1)

    def save(self, name: str) -> None:
        picture = render(self.tmux("capture-pane", "-peN"), *self.size)
        picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE).save(self.pictures / name, optimize=True)


@contextmanager
def new_stage(binary: Path, pictures: Path) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory() as home:
        stage = Stage(binary, Path(home).resolve(), pictures)
        try:
            yield stage
        finally:
            stage.ws("server", "stop")
            if (stage.home / "tmux").exists():
                subprocess.run(["tmux", "-S", stage.home / "tmux", "kill-server"], capture_output=True)


def picture_the_workspace(stage: Stage) -> None:
    stage.enter("dev/blog")
    stage.ws("new", "draft the release post")
    stage.ws("term", "new", "--", "bash")

    stage.enter("dev/shop")
    for name, text in SHOP.items():
        stage.write(name, text)
    (stage.folder / "e2e").mkdir()
    shutil.copytree(PACKAGES / "node_modules", stage.folder / "node_modules", symlinks=True)
    stage.run("sh", "-ec", "git init -qb main; git add .; git commit -qm Start")
    stage.ws("new", "--mode", "researcher", "explain the cart")
    stage.ws("new", "--worktree", "publish the new version")

    stage.open(140, 42)
    stage.press("fix the coupon test", "Enter", until="2 need you")
    stage.wait_for("name the new package")
    stage.wait_for("Local:")
    stage.wait_for("Waiting for file changes")
    stage.save("screen.png")


def picture_the_tutorial(stage: Stage) -> None:
    set_up = (SOURCE / "docs/tutorial.md").read_text().split("```sh\n")[1].split("```")[0]
    stage.run("sh", "-ec", set_up)
    stage.enter("ws-tour")
    stage.open(100, 28)
    stage.press("Fix the spelling in greet.sh", "Enter", until="I changed")
    stage.press("Run greet.sh, and let me type the name", "Enter", until="It is waiting")
    stage.wait_for("│Your name:")
    stage.save("prompt.png")

    stage.press("C-b", "a", until="typing")
    stage.press("Ada", "Enter", until="Tab mode")
    stage.resize(100, 18)
    stage.press("Throw your fix away with git restore", "Enter", until="approve")
    stage.save("approval.png")

    stage.press("C-b", "N", until="I have left")
    stage.resize(100, 13)
    stage.press("C-b", "D", until="comment")
    stage.press("G", "Enter", until="Comment on")
    stage.press("End it with an exclamation mark", "Enter", until="send comments")
    stage.save("review.png")


def main() -> None:
    binary, pictures = (Path(argument).resolve() for argument in sys.argv[1:])
    if not (PACKAGES / "node_modules").exists():
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", str(PACKAGES)]
        subprocess.run(["npm", "install", *options, "vite@7", "vitest@3"], check=True)
    for take_pictures in (picture_the_workspace, picture_the_tutorial):
        with new_stage(binary, pictures) as stage:
            take_pictures(stage)


if __name__ == "__main__":
    main()
