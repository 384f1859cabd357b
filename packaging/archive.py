"""archive.py TARGET BINARY FOLDER

Packs a built ws into the folder, with its man pages, completions, manual and notices, and prints the archive's path.
The archive has one folder, whose contents go over a prefix such as ~/.local.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
MANUAL_FILES = ("README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT")
MANUAL_FOLDERS = ("docs", "keymaps", "themes", "containers", "apparmor")
COMPLETIONS = {
    "bash": "bash-completion/completions/ws",
    "zsh": "zsh/site-functions/_ws",
    "fish": "fish/vendor_completions.d/ws.fish",
}


def output(*command: str | Path) -> bytes:
    return subprocess.check_output(command, env=os.environ | {"PYTHONUTF8": "1"})


def emulator(target: str) -> list[str]:
    """What runs a Linux program for another processor, with Debian's libc for it."""
    processor = target.split("-")[0]
    if "linux" not in target or output("rustc", "--print", "host-tuple").decode().startswith(processor):
        return []
    if not shutil.which(f"qemu-{processor}"):
        sys.exit(
            f"ws has to run to write its man pages: install qemu-user, and the libc6 cross package for {processor}"
        )
    return [f"qemu-{processor}", "-L", f"/usr/{processor}-linux-gnu"]


def add_manual(folder: Path, target: str) -> None:
    folder.mkdir(parents=True)
    for name in MANUAL_FILES:
        shutil.copy(CHECKOUT / name, folder)
    for name in MANUAL_FOLDERS:
        shutil.copytree(CHECKOUT / name, folder / name)
    notices = output(sys.executable, CHECKOUT / "scripts/licences.py", target)
    (folder / "THIRD-PARTY").write_bytes(notices + (CHECKOUT / "ui/web/dist/licences.txt").read_bytes())


def add_shell_help(share: Path, ws: list[str]) -> None:
    output(*ws, "man", share / "man/man1")
    for shell, name in COMPLETIONS.items():
        (share / name).parent.mkdir(parents=True)
        (share / name).write_bytes(output(*ws, "completions", shell))


def without_builder(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Root's tar restores owners and modes, so the builder's account and umask must not be in the archive."""
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry


def pack(target: str, binary: Path, folder: Path) -> str:
    ws = [*emulator(target), str(binary.resolve())]
    version = output(*ws, "--version").decode().split()[1]
    name = f"ws-{version}-{target}"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as stage:
        root = Path(stage, name)
        (root / "bin").mkdir(parents=True)
        shutil.copy(binary, root / "bin" / f"ws{binary.suffix}")
        add_manual(root / "share/doc/ws", target)
        if "windows" in target:
            shutil.make_archive(str(folder / name), "zip", stage, name)
            return f"{name}.zip"
        add_shell_help(root / "share", ws)
        with tarfile.open(folder / f"{name}.tar.gz", "w:gz", format=tarfile.GNU_FORMAT) as archive:
            archive.add(root, name, filter=without_builder)
        return f"{name}.tar.gz"


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    destination = Path(sys.argv[3])
    print((destination / pack(sys.argv[1], Path(sys.argv[2]), destination)).as_posix())
