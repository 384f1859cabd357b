#!/usr/bin/env python3
"""installations.py [path] [git] [archive] [deb]

Installs ws in each of these ways, or in all four, and has it run a task on a scripted model outside the checkout.
`git` takes the last commit. `archive` and `deb` take what scripts/release left in target/dist, and `deb` installs
with apt-get, so run it in tests/tools/fresh-root. CARGO_TARGET_DIR and CARGO_PROFILE_RELEASE_* shorten the builds.
"""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import scripted_model
from scripted_model import Json, calls, say

CHECKOUT = Path(__file__).resolve().parents[2]
RELEASE = CHECKOUT / "target/dist"
# The first file shows that the command ran, and the lack of the second that it ran in the sandbox.
COMMAND = "echo $((6*7)) > answer; touch ~/escaped; true"


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)


@contextmanager
def from_path(prefix: Path) -> Iterator[Path]:
    run("cargo", "install", "--locked", "--root", prefix, "--path", CHECKOUT)
    yield prefix / "bin/ws"


@contextmanager
def from_git(prefix: Path) -> Iterator[Path]:
    run("cargo", "install", "--locked", "--root", prefix, "--git", CHECKOUT.as_uri())
    yield prefix / "bin/ws"


@contextmanager
def from_archive(prefix: Path) -> Iterator[Path]:
    handler = functools.partial(SimpleHTTPRequestHandler, directory=str(RELEASE))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run("sh", RELEASE / "install.sh", "--prefix", prefix, "--from", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    yield prefix / "bin/ws"


@contextmanager
def from_deb(_prefix: Path) -> Iterator[Path]:
    program = Path("/usr/bin/ws")
    if program.exists():
        sys.exit(f"{program} is installed already, and this would remove it")
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    packages = list(RELEASE.glob(f"ws_*_{architecture}.deb"))
    if len(packages) != 1:
        sys.exit(f"{RELEASE} has {len(packages)} packages for {architecture}: run scripts/release")
    apt = [*([] if os.geteuid() == 0 else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    run(*apt, "install", packages[0])
    try:
        yield program
    finally:
        run(*apt, "purge", "ws")


WAYS: dict[str, Callable[[Path], AbstractContextManager[Path]]] = {
    "path": from_path,
    "git": from_git,
    "archive": from_archive,
    "deb": from_deb,
}


def script(_said: str, replies: int) -> list[Json]:
    return [calls(("shell", {"command": COMMAND}))] if replies == 0 else [say("Done.")]


def run_a_task(program: Path, folder: Path) -> None:
    home, state, project = (folder / name for name in ("home", "state", "project"))
    for each in (home, state, project):
        each.mkdir()
    (state / "config.toml").write_text(scripted_model.config(scripted_model.serve(script)))
    variables = {"HOME": str(home), "WS_HOME": str(state), "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}

    def ws(*arguments: str) -> str:
        command = [str(program), *arguments]
        return subprocess.check_output(command, cwd=project, env=variables, stdin=subprocess.DEVNULL, text=True)

    try:
        answer = ws("run", "Write the answer down")
    finally:
        ws("server", "stop")
    assert answer == "Done.\n", answer
    assert (project / "answer").read_text() == "42\n"
    assert not (home / "escaped").exists()


def main() -> None:
    wanted = sys.argv[1:] or list(WAYS)
    if not set(wanted) <= set(WAYS):
        sys.exit(__doc__)
    for way in wanted:
        # A short path, since the server's socket is in it.
        folder = Path(tempfile.mkdtemp(prefix="ws", dir="/tmp")).resolve()
        try:
            with WAYS[way](folder / "prefix") as program:
                run_a_task(program, folder)
                print(f"{way}: {program.stat().st_size / 1e6:.1f} MB, and it ran a task in the sandbox", flush=True)
        finally:
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
