#!/usr/bin/env python3
"""tidy.py BUILD [FILE...]: runs clang-tidy on the project's C++, except where nothing changed since it passed."""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLANG_TIDY = "clang-tidy-22"


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes() if path.exists() else b"").digest()


def included_files(build: Path) -> dict[str, list[Path]]:
    """By source file, from Ninja's log. A precompiled header's files come before the source."""
    log = subprocess.run(["ninja", "-C", build, "-t", "deps"], capture_output=True, text=True, check=True).stdout
    lists = ([build / line.strip() for line in entry.splitlines()[1:]] for entry in log.split("\n\n"))
    return {str(path): paths for paths in lists for path in paths if path.suffix == ".cpp"}


def check(build: Path, settings: bytes, includes: list[Path], entry: dict[str, str]) -> bool:
    key = hashlib.sha256(settings + entry["command"].encode() + b"".join(map(digest, includes))).hexdigest()
    stamp = build / "tidy" / key
    if stamp.exists():
        return True
    headers = f"--header-filter=^{re.escape(str(ROOT))}/.*\\.h$"
    done = subprocess.run([CLANG_TIDY, "--quiet", "-p", build, headers, entry["file"]], capture_output=True, text=True)
    if done.returncode:
        print(done.stdout + done.stderr, flush=True)
    elif includes:
        stamp.touch()
    return done.returncode == 0


def main(folder: str, *only: str) -> None:
    build = Path(folder).resolve()
    (build / "tidy").mkdir(exist_ok=True)
    chosen = {Path(name).resolve() for name in only}
    entries = [
        entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if not Path(entry["file"]).is_relative_to(build) and (not chosen or Path(entry["file"]) in chosen)
    ]
    settings = subprocess.check_output([CLANG_TIDY, "--version"]) + digest(ROOT / ".clang-tidy")
    includes = included_files(build)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda entry: check(build, settings, includes.get(entry["file"], []), entry), entries))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main(*sys.argv[1:])
