"""Where VS Code keeps things. Nothing here touches a disk."""

import re
from binascii import b2a_base64
from pathlib import Path

from msgspec import Struct

from h2go_core.environment import Environment
from h2go_core.files.folders import local_path as local_path
from h2go_core.files.folders import native_path as native_path


class Product(Struct):
    command: str
    scheme: str
    """Of its links."""
    server: str
    """The folder that it makes in the home of a remote machine."""
    on_macos: str = ""
    on_windows: str = ""
    flatpak: str = ""


PRODUCTS = {
    "Code": Product(
        "code", "vscode", ".vscode-server", "Visual Studio Code", "Microsoft VS Code", "com.visualstudio.code"
    ),
    "Code - Insiders": Product(
        "code-insiders", "vscode-insiders", ".vscode-server-insiders", "Visual Studio Code - Insiders",
        "Microsoft VS Code Insiders",
    ),
    "VSCodium": Product("codium", "vscodium", ".vscodium-server", "VSCodium", "VSCodium", "com.vscodium.codium"),
    "Code - OSS": Product("code-oss", "code-oss", ".vscode-server-oss"),
    "VSCodium - Insiders": Product(
        "codium-insiders", "vscodium-insiders", ".vscodium-server-insiders", "VSCodium - Insiders", "VSCodium Insiders"
    ),
}  # fmt: skip
"""By the name of each one's data folder."""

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
    bases, sandboxed = [*_windows_data(environment), environment.application_data], []
    if environment.platform not in ("win32", "darwin"):
        sandboxed = [home / f".var/app/{it.flatpak}/config/{name}/User" for name, it in PRODUCTS.items() if it.flatpak]
    return [*(base / product / "User" for base in bases for product in PRODUCTS), *sandboxed]


def windows_drives(user_folder: Path) -> str:
    """For a folder of Windows' VS Code as WSL sees it: where the drives are mounted, such as `/mnt/`. Else empty."""
    found = "AppData" in user_folder.parts and re.match(r"(/(?:.*/)?)[a-z]/.*/AppData/Roaming/", str(user_folder))
    return found[1] if found else ""


def is_here(uri: str, environment: Environment) -> bool:
    """Whether it names a folder that this machine sees, and not one with that path on an SSH host or in a container."""
    remote = uri.lower().replace("%2b", "+").removeprefix("vscode-remote://").partition("/")[0]
    if distribution := environment.variables.get("WSL_DISTRO_NAME", "").lower():
        return uri.startswith("file:") or remote in (f"wsl+{distribution}", "wsl+default")
    return uri.startswith("file:") or remote.startswith("wsl+")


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
    product = _product(user_folder.parent.name)
    return ["flatpak", "run", product.flatpak] if product.flatpak in user_folder.parts else [product.command]


def programs(user_folder: Path, environment: Environment) -> list[str]:
    """That product's command, and then the places where its installer puts the program."""
    product, home = _product(user_folder.parent.name), environment.home
    if product.flatpak in user_folder.parts:
        return [f"{base}/flatpak/exports/bin/{product.flatpak}" for base in (home / ".local/share", "/var/lib")]
    places = []
    if environment.platform == "darwin" and product.on_macos:
        bundles = [f"{base}/Applications/{product.on_macos}.app/Contents/Resources/app/bin" for base in (home, "")]
        places = [f"{bundle}/{name}" for bundle in bundles for name in (product.command, "code")]
    elif environment.platform == "win32" and product.on_windows:
        own = (environment.path("LOCALAPPDATA") or home / "AppData" / "Local") / "Programs"
        bases = filter(None, [own, environment.path("PROGRAMFILES")])
        places = [str(base / product.on_windows / "bin" / product.command) for base in bases]
    return [product.command, *places]


def chat_link(product: str, workspace: str, id: str) -> str:
    """A link that opens the window of a folder or workspace file, given by its URI, on one of its chats."""
    place = workspace.replace("file://", "file", 1).replace("vscode-remote://", "vscode-remote/", 1)
    return f"{_product(product).scheme}://{place}?session={_quote(chat_uri(id)).replace('/', '%2F')}"


def _product(name: str) -> Product:
    return PRODUCTS.get(name, PRODUCTS["Code"])


def _windows_data(environment: Environment) -> list[Path]:
    """In WSL, the Windows user's %APPDATA%. WSL adds that user's PATH to its own, which has folders below AppData."""
    if not environment.is_wsl:
        return []
    places = [environment.variables.get("APPDATA", ""), *environment.variables.get("PATH", "").split(":")]
    homes = (place.partition("/AppData/")[0] for place in places if place.startswith("/") and "/AppData/" in place)
    return [Path(home, "AppData", "Roaming") for home in homes][:1]


def _quote(path: str) -> str:
    data = re.sub(rb"[^A-Za-z0-9_.~/-]", lambda match: b"%%%02X" % match[0][0], path.encode(errors="surrogateescape"))
    return data.decode()
