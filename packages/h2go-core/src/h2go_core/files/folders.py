"""When two paths name the same folder.

A session's record and the disk may spell one folder differently: through a link, such as macOS's `/tmp`; with accents
composed or not; in another case; by a mapped drive or by its network path.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Literal

from h2go_core.environment import Environment
from h2go_core.files import entries, is_under


class Area:
    """One folder or several, each with all below it. It remembers its answers, so make one for each question."""

    def __init__(self, folders: str | Sequence[str]) -> None:
        self._folders = [folders] if isinstance(folders, str) else folders
        self._keys = tuple(map(_key, self._folders))
        self._answers: dict[str, bool] = {}

    def __contains__(self, directory: str) -> bool:
        if directory not in self._answers:
            is_named = is_under(directory, self._folders)
            self._answers[directory] = is_named or (bool(directory) and _key(directory).startswith(self._keys))
        return self._answers[directory]


def is_same(one: str, other: str) -> bool:
    if one == other or not (one and other):
        return one == other
    if _key(one) != _key(other):
        return False
    with suppress(OSError, ValueError):  # Linux lets two folders differ only in how their accents are written.
        return os.path.samefile(one, other)
    return True


def below(directory: str, top: str) -> tuple[str, ...] | None:
    """The names that lead from `top` down to the folder, or None if it is not there. No link is followed."""
    names = PurePath(directory).parts[len(PurePath(top).parts) :]
    return names if is_under(_folded(directory), _folded(top)) else None


def on_disk(directory: str) -> str:
    """The folder as a program that runs in it sees its working folder, which is how harnesses record it."""
    if not (directory.isascii() and sys.platform != "darwin"):
        directory = _respelled(os.path.abspath(directory))
    real = _real(directory)
    is_mapped = real.startswith("\\\\") and not directory.startswith("\\\\")
    return os.path.abspath(directory) if is_mapped else real


def spellings(directory: str, environment: Environment) -> list[str]:
    """The ways in which a harness is likely to have recorded the folder, for a store that files sessions by it."""
    found = [directory, _real(directory)]
    # A link could be anywhere. People make one beside a folder that they rename, or in their home as a shortcut.
    near = (entry for place in {os.path.dirname(found[1]), str(environment.home)} for entry in entries(place))
    links = [environment.variables.get("PWD", ""), *(entry.path for entry in near if entry.is_symlink())]
    found += [link for link in links if link and _real(link) == found[1]]
    forms = (form for path in found for form in (path, normal("NFC", path), normal("NFD", path)))
    return list(dict.fromkeys(forms))


def local_path(uri: str, platform: str = sys.platform) -> str:
    """The path that a URI names on its own machine, which for SSH, WSL and containers is the remote one."""
    scheme, _, rest = uri.partition("://")
    authority, slash, path = rest.partition("/")
    path = slash + path
    if "%" in path:
        from urllib.parse import unquote

        path = unquote(path)
    if scheme == "file" and authority:
        path = f"//{authority}{path}"
    return native_path(path, platform if scheme == "file" else "")


def native_path(path: str, platform: str = "") -> str:
    """From the path of a URI, where a Windows drive is spelled `/c:/`."""
    if path[:3:2] == "/:" and path[1].isalpha():
        return path[1].upper() + path[2:].replace("/", "\\")
    return path.replace("/", "\\") if platform == "win32" and path.startswith("//") else path


def normal(form: Literal["NFC", "NFD"], text: str) -> str:
    """With accents composed, or decomposed."""
    if text.isascii():
        return text
    import unicodedata

    return unicodedata.normalize(form, text)


def without_verbatim(path: str) -> str:
    """A Windows path less the prefix that some programs give it to lift the limit on its length."""
    return path.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")


def _key(directory: str) -> str:
    """Equal for all spellings of a folder, and a prefix of the keys of all below it."""
    plain = without_verbatim(directory)
    if os.path.isabs(plain):
        plain = _real(plain if plain.isascii() or os.path.exists(plain) else _respelled(plain))
    return os.path.join(_folded(plain), "")


def _real(path: str) -> str:
    """A network path stays as it is. It may come from another machine, and resolving it would log in to its server."""
    with suppress(OSError, ValueError):
        return os.path.normpath(path) if path.startswith("\\\\") else os.path.realpath(path)
    return path


def _respelled(path: str) -> str:
    """Each name as its folder lists it."""
    parent, name = os.path.split(path)
    if not name or path.startswith("\\\\") or "\0" in path:
        return path
    parent = _respelled(parent)
    if name.isascii() and sys.platform != "darwin":
        return os.path.join(parent, name)
    listed = [entry.path for entry in entries(parent)]
    path = os.path.join(parent, name)
    return path if path in listed else next((other for other in listed if _folded(other) == _folded(path)), path)


def _folded(path: str) -> str:
    """Case counts only where the disk minds it. WSL mounts Windows' drives as `/mnt/c` and so on."""
    path = os.path.normcase(normal("NFC", path))
    is_drive = path.startswith("/mnt/") and path[5:7].rstrip("/").isalpha() and path[6:7] in ("", "/")
    return path.lower() if is_drive or sys.platform == "darwin" else path
