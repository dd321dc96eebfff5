"""Which VS Code the user has: where its program is, and whether its window is on this machine at all.

A window that is connected to WSL, an SSH host or a container keeps its chats on its own machine, the client.
"""

import os
from pathlib import Path

from h2go_core.environment import Environment
from h2go_vscode import paths
from h2go_vscode.workspaces import Window

_REMOTE_SIGNS = ("WSL_DISTRO_NAME", "SSH_CONNECTION", "VSCODE_IPC_HOOK_CLI", "REMOTE_CONTAINERS", "CODESPACES")


def find_program(environment: Environment) -> str | None:
    """That of any product."""
    return next(filter(None, (program(folder, environment) for folder in paths.user_folders(environment))), None)


def program(user_folder: Path, environment: Environment) -> str | None:
    """That of the product which the `User` folder belongs to. Few installers put it on PATH."""
    if chosen := environment.chosen_program("vscode"):
        return environment.which(chosen)
    return next(filter(None, map(environment.which, paths.programs(user_folder, environment))), None)


def command(user_folder: Path, link: str, environment: Environment) -> list[str]:
    """What opens a chat's link in that product, or without a link, a window without a folder."""
    is_chosen = bool(environment.chosen_program("vscode"))
    if link and paths.windows_drives(user_folder) and not is_chosen:
        return ["rundll32.exe", "url.dll,FileProtocolHandler", link]  # In WSL, `code` takes a link for a file's name.
    start = paths.command(user_folder)
    if is_chosen or not environment.which(start[0]):
        start = [found] if (found := program(user_folder, environment)) else start
    if user_folder not in paths.user_folders(environment) and not paths.windows_drives(user_folder):
        start += ["--user-data-dir", str(user_folder.parent)]
    return [*start, "--open-url", link] if link else [*start, "--new-window"]


def likeliest(user_folders: list[Path], environment: Environment) -> Path:
    """The folder of the product that ran last, or if none has run, of one that is installed."""
    if used := list(filter(_is_used, user_folders)):
        return max(used, key=lambda folder: Window.empty(folder).last_used())
    return max(user_folders, key=lambda folder: (bool(program(folder, environment)), os.path.isdir(folder)))


def _is_used(user_folder: Path) -> bool:
    """Whether VS Code has run with this folder. h2go itself makes neither of these."""
    return any(os.path.exists(user_folder / name) for name in ("workspaceStorage", "globalStorage/storage.json"))


def server_folder(environment: Environment) -> Path | None:
    """The `User` folder of the server that a client has put on this machine."""
    found = [environment.home / product.server / "data" / "User" for product in paths.PRODUCTS.values()]
    return next((folder for folder in found if os.path.isdir(folder.parent)), None)


def why_out_of_reach(user_folders: list[Path], environment: Environment) -> str:
    """Why the user's VS Code would read none of the folders that were found. Empty if it would."""
    variables, used = environment.variables, list(filter(_is_used, user_folders))
    if any(map(paths.windows_drives, used)):
        return ""
    # That variable is set only in the terminals of a remote window, whatever VS Code this machine has of its own.
    if used and "VSCODE_IPC_HOOK_CLI" not in variables:
        return ""
    if "WSL_DISTRO_NAME" in variables:
        example = "/mnt/c/Users/NAME/AppData/Roaming"
        return f"h2go cannot find the data of Windows' VS Code from WSL. Name it, as in VSCODE_APPDATA={example}."
    if any(name in variables for name in _REMOTE_SIGNS) or server_folder(environment):
        return "This machine is remote, and VS Code keeps its data on the one that shows its window. Run h2go there."
    return ""
