#!/usr/bin/env python3
"""Times one task of 30 shell calls in ws and in the four outside agents, with every sandbox off.

    WS=$PWD/target/release/ws; tests/tools/outside-agents -- python3 tests/tools/bench_loop.py $WS

Times are taken at the scripted model: from the start to the first request, and from each request to the next.
"""

import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from contenders import Bare, Figures, descendants, pss_mib
from scripted_model import Json, calls, config, say, serve

CALLS, RUNS, TASK = 30, 5, "run the commands"
MEMORY_FIELDS = {"Peak memory, MiB": "Pss", "Peak memory without files, MiB": "Pss_Anon"}
asked_at: list[float] = []


def script(_task: str, replies: int) -> Iterator[Json]:
    asked_at.append(time.perf_counter())
    yield calls(("shell", {"command": f"echo {replies} >> ran"})) if replies < CALLS else say("Done.")


def set_up(home: Path, address: str) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{address}/v1", "apiKey": "dummy"},
        "models": {"m": {"tool_call": True, "limit": {"context": 1_000_000, "output": 4096}}},
    }
    files = {
        ".config/ws/config.toml": config(address),
        ".codex/config.toml": "model = 'm'\nmodel_provider = 'mock'\n[model_providers.mock]\nname = 'mock'\n"
        f"base_url = '{address}/v1'\nwire_api = 'responses'\nenv_key = 'OPENAI_API_KEY'",
        ".config/opencode/opencode.json": json.dumps({"model": "mock/m", "provider": {"mock": provider}}),
        ".gemini/settings.json": json.dumps(
            {
                "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
                "privacy": {"usageStatisticsEnabled": False},
                "model": {"disableLoopDetection": True},
            }
        ),
        "project/README": "",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    env = {"HOME": str(home), "PATH": f"{os.environ['WS_TEST_AGENTS']}:/usr/bin:/bin", "SHELL": "/bin/bash"}
    env |= {"ANTHROPIC_BASE_URL": address, "GOOGLE_GEMINI_BASE_URL": address, "GEMINI_MODEL": "gemini-2.5-flash"}
    env |= dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), "dummy")
    quiet = [f"OPENCODE_DISABLE_{name}" for name in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")]
    subprocess.run(["git", "init", "-q"], cwd=home / "project", env=env, check=True)
    return env | dict.fromkeys((*quiet, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"), "1")


def memory_mib(field: str) -> float:
    total = 0.0
    for pid in descendants():
        with suppress(OSError, IndexError):
            total += pss_mib(pid, field)
    return total


def run(argv: list[str], home: Path, env: dict[str, str], weighs: bool) -> Figures:
    """Weighing takes a core, so it has runs of its own. Every run starts with no process, and so with no ws server."""
    (home / "project/ran").write_text("")
    asked_at.clear()
    with closing(Bare(home)), tempfile.TemporaryFile() as output:
        start, peaks = time.perf_counter(), dict.fromkeys(MEMORY_FIELDS, 0.0)
        agent = subprocess.Popen(
            argv, cwd=home / "project", env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        while weighs and agent.poll() is None:
            for label, field in MEMORY_FIELDS.items():
                peaks[label] = max(peaks[label], memory_mib(field))
        agent.wait()
        output.seek(0)
        assert len((home / "project/ran").read_text().split()) == CALLS, output.read()[-2000:]
    if weighs:
        return peaks
    return {
        "Start-up, ms": (asked_at[0] - start) * 1000,
        "A shell call, ms": (asked_at[-1] - asked_at[0]) * 1000 / CALLS,
    }


def main() -> None:
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # As a subreaper, this keeps daemons among its descendants.
    agents = {
        "ws": [sys.argv[1], "run", "--env", "host", "--permissions", "accept-all"],
        "Claude Code": ["claude", "--permission-mode", "default", "--allowedTools=Bash", "-p"],
        "Codex": ["codex", "exec", "--dangerously-bypass-approvals-and-sandbox"],
        "OpenCode": ["opencode", "run"],
        "Gemini CLI": ["gemini", "--yolo", "-p"],
    }
    address = serve(script)
    samples: dict[str, dict[str, list[float]]] = {}
    for name, argv in agents.items():
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            env = set_up(home := Path(folder), address)
            run([*argv, TASK], home, env, weighs=False)  # The first run sets the home up.
            for weighs in [False] * RUNS + [True]:
                for label, value in run([*argv, TASK], home, env, weighs).items():
                    samples.setdefault(label, {}).setdefault(name, []).append(value)
    print(f"| | {' | '.join(agents)} |\n|---|{'--:|' * len(agents)}")
    for label, row in samples.items():
        print(f"| {label} | {' | '.join(f'{statistics.median(row[name]):.1f}' for name in agents)} |")


if __name__ == "__main__":
    main()
