"""A profile has servers, prompts and settings of its own, and VS Code remembers which profile each folder opens in."""

from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.environment import Environment
from h2go_core.files import folders
from h2go_vscode import paths, workspaces

_NAMES = {"mcp": "mcp.json", "prompts": "prompts", "settings": "settings.json"}


class _Stored(Struct, rename="camel"):
    location: str | dict[str, object] = ""
    """A folder in `profiles`: its path from there, or from older versions its URI."""
    use_default_flags: dict[str, object] = {}
    """What it shares with the default profile."""


class _Associations(Struct, frozen=True):
    workspaces: dict[str, str] = {}


class _State(Struct, rename="camel"):
    user_data_profiles: list[_Stored] = []
    profile_associations: _Associations = _Associations()


class Profile(Struct):
    mcp: Path
    prompts: Path
    settings: Path


def of_folder(user_folder: Path, directory: Path, environment: Environment) -> Profile:
    """The profile in which VS Code opens the folder; the default one if it has none."""
    places = {part: user_folder / name for part, name in _NAMES.items()}
    state = _State()
    with suppress(OSError, DecodeError):  # VS Code, too, then starts with the default profile.
        state = jsonl.decode(Decoder(_State), (user_folder / "globalStorage" / "storage.json").read_bytes())
    id = _chosen(state, user_folder, str(directory), environment) if state.user_data_profiles else ""
    for stored in state.user_data_profiles:
        location = stored.location if isinstance(stored.location, str) else Path(str(stored.location.get("path"))).name
        if id and Path(location).name == id:
            own = (part for part in _NAMES if not stored.use_default_flags.get(part))
            places |= {part: user_folder / "profiles" / location / _NAMES[part] for part in own}
    return Profile(**places)


def _chosen(state: _State, user_folder: Path, directory: str, environment: Environment) -> str:
    """A window on the folder itself counts before one on a workspace file that starts with it."""
    found = {}
    for uri, id in state.profile_associations.workspaces.items():
        is_file = uri.endswith(".code-workspace")
        opened = workspaces.Opened(workspace=uri) if is_file else workspaces.Opened(folder=uri)
        if paths.is_here(uri, environment) and folders.is_same(opened.directory(user_folder), directory):
            found[is_file] = id
    return found[min(found)] if found else ""
