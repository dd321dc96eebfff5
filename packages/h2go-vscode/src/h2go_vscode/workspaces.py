"""A window's storage: the folder that holds its chats and their index."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct
from msgspec.json import Decoder

from h2go_core import files, jsonl
from h2go_core.environment import Environment
from h2go_core.files import folders
from h2go_core.processes import pids
from h2go_vscode import paths


class Opened(Struct, gc=False):
    """`workspace.json`: the URI of a folder, or of a `.code-workspace` file."""

    folder: str = ""
    workspace: str = ""

    def directory(self, user_folder: Path) -> str:
        """The window's folder; of several, the first."""
        drives = paths.windows_drives(user_folder)
        return _first_folder(self.workspace, drives) if self.workspace else _path(self.folder, drives)


_OPENED = Decoder(Opened)


class Window(Struct, frozen=True):
    chats: Path

    @classmethod
    def empty(cls, user_folder: Path) -> "Window":
        """The storage that all windows without a folder share."""
        return cls(user_folder / "globalStorage" / paths.EMPTY_WINDOW_CHATS)

    @property
    def is_empty(self) -> bool:
        return self.chats.name == paths.EMPTY_WINDOW_CHATS

    @property
    def user_folder(self) -> Path:
        return self.chats.parents[1 if self.is_empty else 2]

    @property
    def database(self) -> Path:
        return self.chats.with_name("state.vscdb")

    def opened(self) -> Opened:
        with suppress(OSError, DecodeError):
            return jsonl.decode(_OPENED, self.chats.with_name("workspace.json").read_bytes())
        return Opened()

    def directory(self) -> str:
        return self.opened().directory(self.user_folder)

    def last_used(self) -> float:
        for path in (self.database, self.chats.parent, self.user_folder):
            with suppress(OSError):
                return path.stat().st_mtime
        return 0

    def is_running(self) -> bool:
        """VS Code keeps its process id in a lock file, which a crash leaves behind."""
        lock = self.user_folder.parent / "code.lock"
        try:
            pid = int(lock.read_bytes())
        except FileNotFoundError:
            return False
        except (OSError, ValueError):
            return True
        # An id from inside Flatpak, or from Windows as WSL sees it, says nothing here.
        is_foreign = ".var" in self.chats.parts or bool(paths.windows_drives(self.user_folder))
        return is_foreign or not 0 < pid < 2**31 or pids.is_alive(pid, lock)


def directory_of(chats: Path) -> str:
    return Window(chats).directory() if chats.name == paths.WORKSPACE_CHATS else ""


def workspaces(user_folder: Path) -> list[Window]:
    return [
        Window(Path(entry.path, paths.WORKSPACE_CHATS)) for entry in files.entries(user_folder / "workspaceStorage")
    ]


def find(user_folders: list[Path], directory: str, environment: Environment) -> Window | None:
    """The storage that VS Code uses when it opens the folder, if it ever did."""
    stores = [folder / "workspaceStorage" for folder in user_folders if (folder / "workspaceStorage").is_dir()]
    if not directory or not stores:
        return None
    # A folder that was deleted and made anew has several, of which VS Code opens only the one with today's id.
    id = _storage_id(directory, environment.platform)
    found = [Window(store / id / paths.WORKSPACE_CHATS) for store in stores if id and (store / id).is_dir()]
    if current := [window for window in found if window.opened().folder]:
        return max(current, key=Window.last_used)
    ranked = []
    for window in (window for store in stores for window in workspaces(store.parent)):
        opened = window.opened()
        if folders.is_same(opened.directory(window.user_folder), directory):
            is_here = paths.is_here(opened.folder or opened.workspace, environment)
            # The same path on an SSH host or in a container is another folder, unless there is none here.
            if is_here or not os.path.isdir(directory):
                ranked.append(((is_here, bool(opened.folder), window.last_used()), window))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _storage_id(directory: str, platform: str) -> str:
    from hashlib import md5

    try:
        status = os.stat(directory)
    except (OSError, ValueError):
        return ""
    born = getattr(status, "st_birthtime", status.st_ctime) * 1000
    salt = {"win32": int(born), "darwin": round(born)}.get(platform, status.st_ino)
    return md5(paths.workspace_key(directory, salt, platform), usedforsecurity=False).hexdigest()


def _path(uri: str, drives: str) -> str:
    """`drives` is where WSL has Windows' drives, if the URI is from Windows' VS Code."""
    path = paths.local_path(uri)
    return drives + path[0].lower() + path[2:].replace("\\", "/") if drives and path[1:2] == ":" else path


def _first_folder(workspace: str, drives: str) -> str:
    """Where the workspace file cannot be read, as on a remote, the folder that it lies in."""
    path = _path(workspace, drives)
    folder = path[: max(path.rfind("/"), path.rfind("\\"), 0)]
    if workspace.startswith(("file:", "vscode-remote://wsl")) and os.path.isfile(path):
        from h2go_core.jsonl import jsonc

        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            first = jsonc.loads(Path(path).read_text("utf-8-sig"))["folders"][0]
            if "uri" in first:
                return _path(str(first["uri"]), drives)
            return os.path.normpath(os.path.join(folder, first["path"]))
    return folder
