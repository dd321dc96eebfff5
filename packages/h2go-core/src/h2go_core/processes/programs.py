"""Asking another program something, with a time limit."""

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
    umask = -1 if sys.platform == "win32" else 0o077
    try:
        done = subprocess.run(
            command, cwd=directory, env=variables, input=input, capture_output=True, timeout=timeout, umask=umask
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Finished(-1, b"", str(error).encode(errors="replace"))
    return Finished(done.returncode, done.stdout, done.stderr)
