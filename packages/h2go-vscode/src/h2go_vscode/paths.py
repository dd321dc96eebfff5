"""Where VS Code keeps things. Nothing here touches a disk."""

import re
from binascii import b2a_base64
from pathlib import Path

from h2go_core.environment import Environment
from h2go_core.files.folders import local_path as local_path
from h2go_core.files.folders import native_path as native_path

PRODUCTS = {"Code": "code", "Code - Insiders": "code-insiders", "VSCodium": "codium", "Code - OSS": "code-oss"}
"""The name of each product's data folder, and its command."""
_FLATPAKS = {"Code": "com.visualstudio.code", "VSCodium": "com.vscodium.codium"}
_SCHEMES = {"Code - Insiders": "vscode-insiders", "VSCodium": "vscodium", "Code - OSS": "code-oss"}

WORKSPACE_CHATS, EMPTY_WINDOW_CHATS = CHAT_FOLDERS = ("chatSessions", "emptyWindowChatSessions")
SUBAGENT = ".agent-"
"""In the id of a subagent's chat, between its parent's id and a number."""


def user_folders(environment: Environment) -> list[Path]:
    """The `User` folder of each product, whether or not it exists. The first is the default."""
    if portable := environment.path("VSCODE_PORTABLE"):
        return [portable / "user-data" / "User"]
    home = environment.home
    if chosen := environment.path("VSCODE_APPDATA"):
        return [chosen / product / "User" for product in PRODUCTS]
    base, sandboxed = environment.application_data, []
    if environment.platform not in ("win32", "darwin"):
        sandboxed = [home / ".var" / "app" / app / "config" / product / "User" for product, app in _FLATPAKS.items()]
    return [*(base / product / "User" for product in PRODUCTS), *sandboxed]


def is_absolute(directory: str) -> bool:
    """On any platform. Only such a path has a URI."""
    return directory.startswith(("/", "\\\\")) or directory[1:2] == ":"


def folder_uri(directory: str) -> str:
    """The reverse of `local_path`, as VS Code spells it."""
    if directory[1:2] == ":":
        directory = "/" + directory[0].lower() + directory[1:].replace("\\", "/")
    elif directory.startswith("\\\\"):
        return "file:" + _quote(directory.replace("\\", "/"))
    return "file://" + _quote(directory)


def chat_uri(id: str) -> str:
    digits = b2a_base64(id.encode(), newline=False).decode().rstrip("=")
    return "vscode-chat-session://local/" + digits.replace("+", "-").replace("/", "_")


def workspace_key(directory: str, salt: int, platform: str) -> bytes:
    """What VS Code hashes with MD5 to name a folder's storage. The salt is its inode on Linux, else its birth time."""
    path = directory[0].lower() + directory[1:] if platform == "win32" else directory
    return f"{path}{salt or ''}".encode(errors="surrogateescape")


def command(user_folder: Path) -> list[str]:
    """What starts the product that a `User` folder belongs to."""
    product = user_folder.parent.name
    if product in _FLATPAKS and _FLATPAKS[product] in user_folder.parts:
        return ["flatpak", "run", _FLATPAKS[product]]
    return [PRODUCTS.get(product, "code")]


def chat_link(product: str, workspace: str, id: str) -> str:
    """A link that opens the window of a folder or workspace file, given by its URI, on one of its chats."""
    place = workspace.replace("file://", "file", 1).replace("vscode-remote://", "vscode-remote/", 1)
    return f"{_SCHEMES.get(product, 'vscode')}://{place}?session={_quote(chat_uri(id)).replace('/', '%2F')}"


def _quote(path: str) -> str:
    data = re.sub(rb"[^A-Za-z0-9_.~/-]", lambda match: b"%%%02X" % match[0][0], path.encode(errors="surrogateescape"))
    return data.decode()
