"""Starting a program that Windows has as a batch file, whose arguments cmd.exe would read as commands and variables."""

import errno
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from h2go_core.environment import Environment

_NPM_CALL = re.compile(r'(?:"%_prog%"(?P<options>[^"%\n]*)|^)"%dp0%\\(?P<target>[^"%\n]+)" +%\*\s*\Z', re.MULTILINE)


def is_batch_file(program: str) -> bool:
    return program.lower().rstrip(". ").endswith((".cmd", ".bat"))


def behind_npm_shim(path: str, variables: Mapping[str, str]) -> list[str] | None:
    """The command that a batch file of npm's stands for. The file itself would take `node` from the working folder."""
    with suppress(OSError, ValueError):
        text, folder = Path(path).read_text("utf-8"), os.path.dirname(path)
        if "\n@SET " not in text and (call := _NPM_CALL.search(text)):
            target = os.path.join(folder, *call["target"].split("\\"))
            if not (named := re.search(r'SET "_prog=(\w+)"', text)):
                return None if is_batch_file(target) else [target]
            which = Environment(variables, "win32").which
            if interpreter := which(os.path.join(folder, f"{named[1]}.exe")) or which(f"{named[1]}.exe"):
                return [interpreter, *(call["options"] or "").split(), target]
    return None


def through_cmd(words: list[str], directory: str) -> str:
    """A command line that keeps each argument as it is. Raises OSError where none can."""
    if any("\n" in word or "\r" in word for word in words):
        raise OSError(errno.EINVAL, "a batch file cannot be given an argument of several lines")
    if directory.startswith("\\\\"):  # cmd.exe would go on in C:\Windows.
        raise OSError(errno.EINVAL, f"a batch file cannot run in {directory} until that share has a drive letter")
    shell = os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe")
    return f'"{shell}" /d /e:on /v:off /s /c "{" ".join(map(_quoted, words))}"'


def _quoted(word: str) -> str:
    """A doubled quote leaves cmd.exe inside its quotes. An empty piece of %cd% after each % keeps a name from it."""
    if re.fullmatch(r"[\w.:/@+-]+", word):
        return word
    quoted = re.sub(r'(?<!\\)(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    return '"' + quoted.replace("%", "%%cd:~,%") + '"'
