"""The neutral form of config, which every `Config` reads into and writes from."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, get_args

from msgspec import Struct

from h2go_core.errors import H2goError

Scope = Literal["local", "project", "user"]
"""Local is private to the user and holds in one project."""
Kind = Literal[
    "server", "agent", "command", "skill", "instructions", "permission", "hook", "plugin", "memory", "setting"
]
KINDS: tuple[Kind, ...] = get_args(Kind)

Ability = Literal["read", "search", "glob", "edit", "shell", "fetch", "web_search", "task", "todo", "skill", "other"]
"""What an agent may do. "edit" is any change to a file; "other" is every further tool, such as an MCP server's."""
EVERYTHING: frozenset[Ability] = frozenset(get_args(Ability))
READING: frozenset[Ability] = frozenset({"read", "search", "glob"})

Effect = Literal["deny", "ask"]


class Unsupported(H2goError):
    """An item cannot be copied. The message is a clause in which "it" is the item, and holds none of its values."""


class Unreadable(Unsupported):
    """One of an item's files or folders cannot be read, so a copy would not be whole."""


class Layer(Struct, frozen=True):
    """One scope of a harness's config, as seen from one project."""

    scope: Scope
    directory: Path
    """The project's folder, at user scope too."""


class Variable(Struct, frozen=True):
    """A reference to an environment variable. Its value is never looked up."""

    name: str
    default: str | None = None


Template = tuple[str | Variable, ...]
"""A string of a server's entry. No text in it is empty or next to other text."""


class Item(Struct, kw_only=True):
    kind: ClassVar[Kind]
    name: str
    path: Path
    """The file that it was read from."""
    notes: list[str] = []
    """What that file says and this model does not."""
    problem: str = ""
    """Why it can be listed but not copied."""
    is_broken: bool = False
    """The problem is that one of its files cannot be read or parsed."""
    gains: list[str] = []
    """What any copy could do that it cannot, since this model lacks one of its limits. Each starts "it could"."""
    origins: list[Path] = []
    """The further files whose content it holds. If one of them is private, so is the item."""
    flaw: str = ""
    """Why the harness that read it does not load its file as it is meant. Such a file is never `shared`."""
    is_loaded: bool = True
    """False where the flaw makes the harness pass over the file."""
    plugin: str = ""
    """The plugin that it comes from."""

    def passed_over(self, flaw: str) -> None:
        """Record why its harness does not load it, unless `flaw` is empty."""
        if flaw:
            self.flaw, self.is_loaded = flaw, False

    def switch_off(self, setting: str) -> None:
        """Record that a setting of its harness hides it."""
        self.problem, self.is_loaded = self.problem or f"it is switched off by {setting}", False


class Server(Item, kw_only=True):
    kind = "server"
    transport: Literal["stdio", "http", "sse"] = "stdio"
    command: list[Template] = []
    """The program and its arguments."""
    env: dict[str, Template] = {}
    cwd: Template = ()
    url: Template = ()
    headers: dict[str, Template] = {}
    enabled: bool = True
    only_tools: list[str] | None = None
    blocked_tools: list[str] = []
    asked_tools: list[str] = []
    """The user is asked before each use. Here and in `blocked_tools`, a name may have wildcards."""
    own_keys: list[str] = []
    """The keys of its entry that this model lacks. They stay when another server replaces it."""


class Agent(Item, kw_only=True):
    kind = "agent"
    description: str = ""
    prompt: str = ""
    abilities: frozenset[Ability] = EVERYTHING
    mcp_tools: list[tuple[str, str]] = []
    """The server and tool, or "*", of each that it may use although it lacks "other"."""
    model: str = ""
    """`provider/model` where the provider is known."""
    is_selectable: bool = False
    """The user can chat with it, besides other agents handing it tasks."""
    is_manual: bool = False
    """Only the user may start it."""
    rules: list["Permission"] = []
    """Those that are copied in the same run, for a target in which its list of tools would override them."""

    @property
    def summary(self) -> str:
        """Harnesses drop an agent, or refuse to start, on an empty description."""
        return self.description.strip() or self.name

    def note_model(self, notes: list[str]) -> None:
        """For a target that is not known to have its model."""
        if self.model:
            notes.append(f"its model, {self.model}, is left out; the target's own is used")


class Prompted(Item, kw_only=True):
    """A prompt that is started by its name."""

    description: str = ""
    prompt: str = ""
    is_manual: bool = False
    """Only the user may start it."""
    shell: Literal["text", "asks", "runs"] = "text"
    """What its harness does with a !`command` in the prompt."""
    attaches: Literal["never", "words", "always"] = "never"
    """Whether its harness sends the file that an `@path` in the prompt names; perhaps only where that starts a word."""
    variables: dict[str, Literal["folder", "project", "other"]] = {}
    """What only its harness fills in, and whether that is the item's folder or the project's."""


class Command(Prompted, kw_only=True):
    """Its name has a slash after each namespace.

    Its prompt has `$ARGUMENTS` for all that the user typed, and `$1` for the first word.
    """

    kind = "command"
    is_manual: bool = True
    hint: str = ""
    literals: frozenset[int] = frozenset()
    """The offsets of dollar signs in the prompt that look like such a placeholder, and are plain text."""
    first: int = 1
    """The number that its harness gives the first word."""
    takes_rest: bool = False
    """Its highest placeholder stands for that word and all further ones."""


class Skill(Prompted, kw_only=True):
    """Its `path` is its SKILL.md; the rest of that folder belongs to it."""

    kind = "skill"


class Instructions(Item, kw_only=True):
    kind = "instructions"
    text: str = ""
    globs: list[str] = []
    """The files to which they apply; empty for always."""
    is_main: bool = True
    """From the one file that a harness always reads, not from a folder of rules."""


class Permission(Item, kw_only=True):
    """A rule that denies a tool, or has the harness ask before using it."""

    kind = "permission"
    effect: Effect = "deny"
    tool: Ability = "other"
    pattern: str = ""
    """A glob for read and edit, a domain for fetch, else a wildcard for a command or a server's tool. "*" is all."""
    server: str = ""
    earlier: Sequence[Any] = ()
    """The edits that the same run makes before it, for a target in which the order of rules matters."""


class Hook(Item, kw_only=True):
    """A shell command that runs at an event. Events and tools have the names that Claude Code gives them."""

    kind = "hook"
    event: str = ""
    matcher: str = ""
    command: str = ""
    shown: str = ""
    """The command with its secrets masked."""
    is_local: bool = False
    """It runs a file of the project that it is in."""
    timeout: int = 0
    """In seconds; 0 for the harness's own."""
    needs: frozenset[str] = frozenset()
    """The features that it may rely on and not every harness has."""
    enabled: bool = True


class Plugin(Item, kw_only=True):
    """It is not copied, but its items are. Its problem says what stays behind."""

    kind = "plugin"
    items: dict[Kind, Iterable[Item]] = {}
    """Those that are files of their own are read only when they are asked for, and only once."""
    enabled: bool = True


class Memory(Item, kw_only=True):
    """All that an agent has noted about one project."""

    kind = "memory"
    text: str = ""


class Setting(Item, kw_only=True):
    """It holds for whole sessions, as a sandbox mode does. Only its name is read, so that it can be counted."""

    kind = "setting"
    problem: str = "settings for whole sessions are not copied, limits included; set their like in the target"


BY_EFFECT: dict[Kind, type[Item]] = {kind.kind: kind for kind in (Permission, Hook, Plugin, Memory, Setting)}
"""The kinds that are matched across harnesses by what they do, and not by name."""


def slug(name: str) -> str:
    """A name that is safe as a file's, and by which items are matched across harnesses."""
    return re.sub(r"\W+", "-", name)[:100].strip("-") or "unnamed"


def unlimited(setting: str) -> str:
    """The gain of an item whose setting has no equivalent in this model."""
    return f"it could do what its {setting} setting forbids, since that is not copied"


def unknown_keys(keys: object, known: set[str]) -> list[str]:
    return [str(key) for key in keys if key not in known] if isinstance(keys, dict) else []


def left_out(keys: object, known: set[str]) -> list[str]:
    """A note that names the keys of a mapping which are not `known`."""
    unknown = unknown_keys(keys, known)
    return [f"left out: {', '.join(unknown)}"] if unknown else []
