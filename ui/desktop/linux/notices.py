#!/usr/bin/env python3
"""Prints the licence, the notices and the home of each crate in the app's binary."""

import json
import subprocess
from pathlib import Path


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=Path(__file__).parent, text=True)


def main() -> None:
    linked = set(cargo("tree", "--edges", "normal,no-proc-macro", "--prefix", "none").splitlines())
    for crate in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
        title = f"{crate['name']} v{crate['version']}"
        if title not in linked:
            continue
        print("=" * 80, f"{title} ({crate['license']})", f"Source: {crate['repository']}", "", sep="\n")
        for file in sorted(Path(crate["manifest_path"]).parent.iterdir()):
            if file.is_file() and file.name.lower().startswith(("licen", "copy", "notice")):
                print(file.read_text(errors="replace"))


if __name__ == "__main__":
    main()
