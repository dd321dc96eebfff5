"""Commands to paste into a shell, in which a session's text stays text."""

import re
import shlex
import sys
from collections.abc import Sequence

from h2go_core.text.sanitising import one_line


def shell_command(arguments: Sequence[str], directory: str = "", platform: str = sys.platform) -> str:
    """A command to paste: for PowerShell on Windows, else for a POSIX shell."""
    command = " ".join(quote(argument, platform) for argument in arguments)
    if platform == "win32":
        command = f"& {command}" if command.startswith("'") else command
        return f"cd -LiteralPath {_powershell(directory)}; {command}" if directory else command
    return f"cd {_posix(directory)} && {command}" if directory else command


def quote(argument: str, platform: str = sys.platform) -> str:
    return _powershell(argument) if platform == "win32" else _posix(argument)


def _posix(argument: str) -> str:
    if argument.isprintable():
        return shlex.quote(argument)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in argument.encode(errors="surrogateescape")) + "'"


def _powershell(argument: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_=:/\\-]+", argument):
        return argument
    # PowerShell takes typographic quotes for quotes too.
    return "'" + re.sub("(['‘’‚‛])", r"\1\1", one_line(argument) if not argument.isprintable() else argument) + "'"
