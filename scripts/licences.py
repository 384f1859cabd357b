#!/usr/bin/env python3
"""Checks that each crate in the binary has a licence that allows shipping it, and prints their notices.

The argument is one of Rust's targets. The default is this machine's.
"""

import json
import subprocess
import sys
from pathlib import Path

from license_expression import AND, OR, get_spdx_licensing  # type: ignore[import-untyped]

ALLOWED = {
    *("0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "BSL-1.0", "CC0-1.0", "CDLA-Permissive-2.0"),
    *("ISC", "MIT", "MIT-0", "Unicode-3.0", "Unicode-DFS-2016", "Unlicense", "Zlib"),
}
NOTICES = ("licen", "copying", "notice", "unlicense", "acknowledgements")


def is_allowed(expression: object) -> bool:
    if isinstance(expression, AND | OR):
        return (all if isinstance(expression, AND) else any)(map(is_allowed, expression.args))
    return str(expression) in ALLOWED


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=Path(__file__).parent.parent, text=True)


def main() -> None:
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    target = sys.argv[1] if len(sys.argv) > 1 else host
    tree = cargo("tree", "--package", "ws-workspace", "--target", target, "--edges", "normal", "--prefix", "none")
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    licensing, refused = get_spdx_licensing(), []
    holders: dict[str, list[str]] = {}
    for crate in json.loads(cargo("metadata", "--format-version", "1", "--filter-platform", target))["packages"]:
        if crate["source"] is None or (crate["name"], f"v{crate['version']}") not in used:
            continue
        title = f"{crate['name']} {crate['version']} ({crate['license']})"
        if not is_allowed(licensing.parse((crate["license"] or "none").replace("/", " OR "))):
            refused.append(title)
        folder = Path(crate["manifest_path"]).parent
        files = [it for it in sorted(folder.rglob("*")) if it.is_file() and it.name.lower().startswith(NOTICES)]
        texts = [it.read_text(errors="replace") for it in files if it.suffix.lower() not in (".rs", ".bin")]
        for text in texts or ["These crates state their licence only by its name."]:
            holders.setdefault(text.strip(), []).append(title)
    if refused:
        sys.exit(f"these licences are not allowed: {', '.join(refused)}")
    for text, titles in holders.items():
        print("=" * 80, *titles, "", text, "", sep="\n")


if __name__ == "__main__":
    main()
