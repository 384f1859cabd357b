"""What the record of changes costs: in a large repository, beside one, and after many turns."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from contenders import Bare, Figures, ms_since
from scripted_model import Json, calls, config, say, serve

FOLDERS, FILES_A_FOLDER, LATER_CALLS = 1000, 100, 100


def script(task: str, replies: int) -> Iterator[Json]:
    if task.startswith("turns"):
        yield say("Done.") if replies % 2 else calls(("shell", {"command": f"echo {replies} > notes"}))
    elif replies < int(task.split()[1]):
        yield calls(("shell", {"command": f"echo {replies} > notes"}))
    else:
        yield say("Done.")


def start_model(mux: Bare) -> str:
    """Gives the config that names it."""
    model = subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True)
    assert model.stdout
    settings = 'permissions = "accept-all"\nenvironment = "host"\n' + config(model.stdout.readline().strip())
    (mux.home / "config.toml").write_text(settings)
    return settings


def make_repository(mux: Bare, folder: Path, folders: int) -> Path:
    """Packed, as a clone is. It is made once, for all the runs."""
    if folder.exists():
        return folder
    for outer in range(folders):
        (inner := folder / f"part-{outer // 30}/module-{outer}").mkdir(parents=True)
        for number in range(FILES_A_FOLDER):
            (inner / f"file-{number}.rs").write_text(f"// {outer} {number}\n" + "fn work() {}\n" * 40)
    (folder / ".gitignore").write_text("notes\n")
    commit = "git -c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm first"
    script = f"git init -q; git -c core.bigFileThreshold=1 add .; {commit}; git repack -adq --window=0; git status"
    subprocess.run(["sh", "-ec", script], cwd=folder, env=mux.env, check=True, capture_output=True)
    return folder


def start_calls(mux: Bare, project: Path, count: int) -> subprocess.Popen[str]:
    command = [mux.binary, "run", "--json", f"calls {count}"]
    return subprocess.Popen(command, cwd=project, env=mux.env, stdout=subprocess.PIPE, text=True)


def call_times(run: subprocess.Popen[str]) -> list[float]:
    """From each reply to the result of its call."""
    events = [json.loads(line) for line in run.communicate()[0].splitlines()]
    replies, results = ([it["at"] for it in events if it["type"] == kind] for kind in ("reply", "tool_finished"))
    assert run.returncode == 0 and results
    return [result - reply for reply, result in zip(replies, results, strict=False)]


def large_repository(mux: Bare, data: Path) -> Figures:
    settings = start_model(mux)
    project = make_repository(mux, data / "large", FOLDERS)
    statuses = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run(["git", "status"], cwd=project, env=mux.env, check=True, capture_output=True)
        statuses.append(ms_since(start))
    (mux.home / "config.toml").write_text("snapshots = false\n" + settings)
    unrecorded = statistics.fmean(call_times(start_calls(mux, project, LATER_CALLS)))
    (mux.home / "config.toml").write_text(settings)
    first, *later = call_times(start_calls(mux, project, 1 + LATER_CALLS))
    copies = list(mux.home.glob("changes/*/copies/*"))
    return {
        "100,000 files: git status, ms": statistics.median(statuses),
        "100,000 files: added to the first call, ms": first - unrecorded,
        "100,000 files: added to a later call, ms": statistics.fmean(later) - unrecorded,
        "100,000 files: tracked files copied": sum(b"fn work" in copy.read_bytes() for copy in copies),
    }


def two_projects(mux: Bare, data: Path) -> Figures:
    start_model(mux)
    large = make_repository(mux, data / "large", FOLDERS)
    alone, beside = (make_repository(mux, data / name, 1) for name in ("alone", "beside"))
    figures = {"A small project's first call, alone, ms": call_times(start_calls(mux, alone, 1))[0]}
    busy = start_calls(mux, large, 1)
    while not list(mux.home.glob("changes/large-*")):
        time.sleep(0.001)
    figures["A small project's first call, during a large one's, ms"] = call_times(start_calls(mux, beside, 1))[0]
    assert busy.poll() is None, "the two did not overlap"
    busy.communicate()
    return figures


def rollbacks(mux: Bare, _: Path) -> Figures:
    start_model(mux)
    project = make_repository(mux, mux.home / "project", 10)
    subprocess.run([mux.binary, "run", "turns"], cwd=project, env=mux.env, check=True, capture_output=True)
    figures = {}
    times = []
    for turn in range(2, 201):
        mux.call("run", "--resume", "s1", "again")
        if turn in (*range(12, 21), *range(192, 201)):
            start = time.perf_counter()
            assert "Put back notes" in mux.call("send", "s1", "/rollback")
            times.append(ms_since(start))
        if turn in (20, 200):
            figures[f"Rolling back one file after {turn} turns, ms"] = statistics.median(times[-9:])
    return figures


if __name__ == "__main__":
    print(serve(script), flush=True)
    time.sleep(3600)
