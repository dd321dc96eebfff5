"""Asking another program something, with a time limit."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

TIMEOUT = 30.0
"""Seconds."""


class Finished(Struct):
    code: int
    output: bytes
    errors: bytes


def run(
    command: Sequence[str | Path],
    variables: Mapping[str, str],
    directory: Path | None = None,
    input: bytes = b"",
    timeout: float = TIMEOUT,
) -> Finished:
    """A program that cannot start, or does not end in time, gives code -1 and the cause. Its files are private."""
    umask = 0o077
    if sys.platform == "win32":  # A batch file would look for its interpreter in the project first.
        umask, variables = -1, {**variables, "NoDefaultCurrentDirectoryInExePath": "1"}
    try:
        line = command_line(command, variables, directory)
        done = subprocess.run(
            line, cwd=directory, env=variables, input=input, capture_output=True, timeout=timeout, umask=umask
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Finished(-1, b"", str(error).encode(errors="replace"))
    return Finished(done.returncode, done.stdout, done.stderr)


def command_line(
    command: Sequence[str | Path], variables: Mapping[str, str], directory: str | Path | None = None
) -> str | list[str]:
    """What to give `subprocess`, so that each argument reaches the program as it is. Raises OSError if it cannot."""
    words = [os.fspath(word) for word in command]
    if sys.platform != "win32":
        return words
    from h2go_core.processes import batch_files

    if batch_files.is_batch_file(words[0]):
        if not (start := batch_files.behind_npm_shim(words[0], variables)):
            return batch_files.through_cmd(words, os.fspath(directory or ""))
        words[:1] = start
    return subprocess.list2cmdline(words)
