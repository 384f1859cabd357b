#!/usr/bin/env python3
"""wine_host.py WS COMMAND...: runs COMMAND, and meanwhile is a Linux machine with WS on it and a throwaway home.

Wine cannot share a pipe with a Linux program. So the story's stand-ins for ssh and wsl connect here, on loopback, and
send a token and a line of shell. The line then has the connection as its standard input and output.
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path


def serve(listener: socket.socket, token: str, env: dict[str, str]) -> None:
    while True:
        connection, _ = listener.accept()
        # With no buffer, all that follows the two lines is left for the shell.
        with connection, connection.makefile("rb", buffering=0) as lines:
            if secrets.compare_digest(lines.readline(100).strip(), token.encode()):
                shell = ["sh", "-c", lines.readline().decode()]
                subprocess.Popen(shell, stdin=connection.fileno(), stdout=connection.fileno(), cwd=env["HOME"], env=env)


def main() -> int:
    ws = Path(sys.argv[1]).resolve(strict=True)
    token = secrets.token_hex()
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
        installed = Path(home, ".local/bin/ws")
        installed.parent.mkdir(parents=True)
        installed.symlink_to(ws)
        listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=serve, args=(listener, token, env), daemon=True).start()
        host = f"127.0.0.1:{listener.getsockname()[1]} {token}"
        try:
            return subprocess.call(sys.argv[2:], env=os.environ | {"WS_TEST_LINUX_HOST": host})
        finally:
            subprocess.run([ws, "server", "stop"], env=env, capture_output=True, check=False)


if __name__ == "__main__":
    sys.exit(main())
