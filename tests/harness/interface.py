#!/usr/bin/env python3
"""An agent's own interface, with the input box, titles and log of Gemini CLI. `--acp` makes it the scripted ACP agent.

A message is a command for the shell, except for `ask`, which opens a dialog. The file `../typed` gets each message as
it was entered, and any key that went to the dialog.
"""

import json
import os
import re
import subprocess
import sys
import tty
import uuid
from datetime import datetime
from pathlib import Path

if sys.argv[1] == "--acp":
    os.execvp("fake-agent", ["fake-agent"])

CONVERSATION = sys.argv[2]
FOLDER = Path.home() / ".gemini/tmp/project"
(FOLDER / "chats").mkdir(parents=True, exist_ok=True)
(FOLDER / ".project_root").write_text(os.getcwd())


def append(path, value):
    with open(path, "a") as file:
        print(json.dumps(value), file=file)


def log(**record):
    stamp = {"id": str(uuid.uuid4()), "timestamp": datetime.now().astimezone().isoformat()}
    append(FOLDER / f"chats/session-{CONVERSATION[:8]}.jsonl", stamp | record)


def draw(title, last_row):
    print(f"\x1b]0;{title}\x07\x1b[2J\x1b[H{sys.argv[1]}\r\n{last_row}", end="", flush=True)


def read_message():
    text = ""
    while True:
        draw("◇ Ready", " > " + (text.replace("\r", "\r\n   ") or "  Type your message or @path\x1b[4G"))
        for key in re.findall(r"\x1b\[200~.*?\x1b\[201~|.", os.read(0, 1 << 16).decode(), re.DOTALL):
            if key == "\r":
                return text.replace("\r", "\n")
            text = "" if key == "\x15" else text + key.removeprefix("\x1b[200~").removesuffix("\x1b[201~")


def answer(message):
    if message.strip() == "ask":
        draw("✋ Action Required", "1. Allow once")
        append("../typed", {"dialog": os.read(0, 1 << 16).decode()})
        return "asked"
    draw("✦ Working", "thinking")
    return "said " + subprocess.run(["/bin/sh", "-c", message], capture_output=True, text=True).stdout.strip()


tty.setraw(0)
print("\x1b[?2004h", end="")
log(sessionId=CONVERSATION)
while (message := read_message()) != "/quit":
    append("../typed", message)
    log(type="user", content=[{"text": message}])
    log(type="gemini", content=answer(message), tokens={"input": 10, "output": 1})
print("\x1b[?2004l\x1b[2J\x1b[H", end="", flush=True)
subprocess.run(["stty", "sane"])
