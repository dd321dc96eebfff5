"""Registering h2go's own MCP server in a harness, with the two commands that use it. Nothing here writes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from h2go_core.config import Config, inventory, masking
from h2go_core.config.edits import Edit, Entry
from h2go_core.config.kinds.prompts import UNFILLED
from h2go_core.config.kinds.servers import NAME
from h2go_core.config.model import Command, Item, Layer, Server, Template, Unsupported, Variable
from h2go_core.config.names import key
from h2go_core.config.plan import preview
from h2go_core.config.plan.steps import Step, held_by
from h2go_core.environment import Environment
from h2go_core.errors import H2goError, RefusedError, blame
from h2go_core.harness import Harness
from h2go_core.processes import programs
from h2go_core.text.secrets import MASK, mask
from h2go_core.transcript.attempts import TRANSFER_ORDER

SERVER, PROGRAM = "crossharness", "crossharness-mcp"
TOOL_SECONDS = 1000
"""Well over the default time limit of a send, so that h2go and not the client says what became of a message."""
_RUNNERS = ("uv", "uvx", "pipx", "python", "python3", "node", "npx", "tsx", "bun", "bunx", "pnpm", "pnpx", PROGRAM)
"""Programs that only fetch or start the server, so that its path can take their place."""
_COMMON_VARIABLES = (
    "H2GO_*", "XDG_*_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "*_API_KEY", "*_BASE_URL",
    "*_PROXY", "*_proxy", "SSL_CERT_*", "NODE_EXTRA_CA_CERTS", "WSL_DISTRO_*",
)  # fmt: skip

COMMANDS = (
    Command(
        name="handoff",
        path=Path(PROGRAM),
        description="Copy this chat to another coding agent",
        hint="HARNESS",
        prompt="Copy this chat to the harness that the user names: $ARGUMENTS\n\n"
        f"{TRANSFER_ORDER} Then give the user its resumeCommand "
        "exactly, with any notices, and do no more work in this chat.\n",
    ),
    Command(
        name="ask",
        path=Path(PROGRAM),
        description="Ask another coding agent, in a new chat",
        hint="HARNESS QUESTION",
        prompt="The user names a harness, and then what to ask its agent: $ARGUMENTS\n\n"
        "Call the crossharness tool start_chat with that harness. The agent cannot see this chat, so put all that it "
        "needs into the message. Set readOnly unless the user wants it to change something; if that is refused, ask "
        "the user. Report its answer as that agent's, and say where you disagree. Send follow-ups with send_message.\n",
    ),
)


def registration(config: Config) -> Server | None:
    """The user's entry that runs h2go's server, under any name. A project's entries are not the user's to vouch for."""
    found = inventory.items(config, _layer(config), ["server"])
    return next((item for item in found if isinstance(item, Server) and _is_ours(item)), None)


def problem(server: Server, environment: Environment) -> str:
    """Why a registered server does not start; empty if it does. Naming its version loads all of its code."""

    def text(value: Template) -> str:
        found = environment.variables
        return "".join(p if isinstance(p, str) else found.get(p.name) or p.default or "" for p in value)

    if server.problem:
        return server.problem
    variables = {**environment.variables, **{name: text(value) for name, value in server.env.items()}}
    name, *arguments = map(text, server.command)
    if not (program := Environment(variables).which(name)):
        return mask(f"there is no program {name}")
    done = programs.run([program, *arguments, "--version"], variables)
    cause = done.errors.decode(errors="replace").strip().rpartition("\n")[2]
    return mask(cause or f"it exits with status {done.code}") if done.code else ""


def needed_variables(harnesses: Iterable[Harness]) -> list[str]:
    """The names that the server needs to find and start these harnesses. A wildcard stands for those set now."""
    patterns, present, per_chat = [*_COMMON_VARIABLES], set[str](), {"H2GO_CHAT"}
    for harness in harnesses:
        patterns.append(f"{harness.name.upper()}_*")
        present |= set(harness.environment.variables)
        per_chat |= set(harness.session_variables)
        with suppress(H2goError), blame(harness.name):  # That harness's own steps report it.
            patterns += config.needed_variables() if (config := harness.config()) else ()
    names = {*patterns, *(name for name in present if any(fnmatchcase(name, pattern) for pattern in patterns))}
    return sorted(name for name in names - per_chat if re.fullmatch(NAME, name))


def plan(config: Config, program: str, variables: Sequence[str]) -> list[Step]:
    """The steps that register the server, whose absolute path is `program`, and then add the commands."""
    wanted = Server(name=SERVER, path=Path(PROGRAM), command=[(program,)])
    wanted.env = {name: (Variable(name, ""),) for name in variables if config.withholds(name)}
    with _deciding(wanted) as step:
        _register(config, wanted, step)
    steps = [step]
    for command in _commands(config) if step.status != "skipped" else ():
        with _deciding(command) as step:
            _add(config, command, step)
        steps.append(step)
    return steps


def plan_removal(config: Config) -> list[Step]:
    """The steps that take out the server's entry, and each command that is still as `plan` gave it."""
    steps = []
    if server := registration(config):
        with _deciding(server) as step:
            plain = Server(name=server.name, path=server.path, command=[(PROGRAM,)])
            waits = [edit for edit in config.wait_for_servers() if held_by([edit]) == [edit.value]]
            entry = config.write(plain, _layer(config), [])[0]
            # A file that is only for servers may be refused without their table.
            if isinstance(entry.slot, Entry) and entry.path.suffix != ".toml" and "mcp" not in entry.path.name:
                entry = replace(entry, slot=replace(entry.slot, is_tidy=True))
            _take_out([entry, *waits], step)
            step.diff[1:1] = _whole_entry(config, server, step)
            step.notes.append(
                "the whole entry goes, with any keys and limits that you gave it; `h2go undo` restores it"
            )
        steps.append(step)
    for command in _commands(config):
        with suppress(Unsupported):
            edits = config.write(command, _layer(config), [])
            if held_by(edits) == [edit.value for edit in edits]:
                steps.append(_take_out(edits, Step(command, "user", "user", "new")))
    return steps


def _register(config: Config, wanted: Server, step: Step) -> None:
    """An entry that is there keeps all that its user gave it, such as limits and approvals."""
    layer, old = _layer(config), registration(config)
    rival = next((item for item in inventory.items(config, layer, ["server"]) if key(item) == key(wanted)), None)
    if old is None and isinstance(rival, Server) and not _is_node_server(old := rival):
        raise RefusedError(
            f"Another server is named {SERVER} in {rival.path}. Rename or remove it, and run `h2go setup` again."
        )
    if old and (old.problem or not old.enabled):
        raise Unsupported(old.problem or "it is registered, and switched off")
    program = wanted.command
    if old:
        start = _runner_at(old)
        command = old.command if start is None else [*old.command[:start], *program]
        step.item = wanted = replace(old, command=command, env=old.env | _missing(wanted, old))
    edit = config.write(wanted, layer, step.notes)[0]
    held = held_by([edit])[0]
    kept = {}
    if old and isinstance(held, dict):
        known = config.write(old, layer, [])[0].value
        kept = {name: value for name, value in held.items() if name not in known}
    advised = config.server_settings(TOOL_SECONDS)
    limits = {name: kept.get(name, value) for name, value in advised.items()}
    step.reason = "; ".join(
        f"your {name} of {limits[name]} stays, though h2go may need {value}"
        for name, value in advised.items()
        if _is_below(limits[name], value)
    )
    waits = [wait for wait in config.wait_for_servers() if held_by([wait]) == [None]]
    step.edits = [replace(edit, value=edit.value | kept | limits), *waits]
    step.held = held_by(step.edits)
    step.status = "differs" if old else "new"

    def shown(server: Server) -> Edit:
        """Only the user's own values can be secrets."""
        masked = masking.masked(server)
        if server.command[-1:] == program:
            masked.command[-1:] = program
        return config.write(masked, layer, [])[0]

    after = shown(wanted)
    before = shown(old).value | {name: kept[name] for name in limits if name in kept} if old else None
    step.diff = list(preview.diff([replace(after, value=after.value | limits), *waits], [before, *step.held[1:]]))


def _commands(config: Config) -> Iterator[Command]:
    for command in COMMANDS if "command" in config.kinds else ():
        name = f"{command.name}-agent" if command.name in config.built_in_commands else command.name
        notes: list[str] = []
        with suppress(Unsupported):
            config.write(replace(command, name=name), _layer(config), notes)
        prompt = command.prompt.replace(": $ARGUMENTS", ", in their message.") if UNFILLED in notes else command.prompt
        yield replace(command, name=name, prompt=prompt)


def _add(config: Config, command: Command, step: Step) -> None:
    layer = _layer(config)
    step.edits = config.write(command, layer, [])
    step.held = held_by(step.edits)
    others = (item for item in inventory.items(config, layer, ["command", "skill"]) if key(item)[1] == command.name)
    rival = next(others, None)
    if rival and SERVER in getattr(rival, "prompt", ""):  # It was edited, or is loaded from another harness's folder.
        step.skip("", "present")
    elif not step.is_made and (rival or step.held[0] is not None):
        raise Unsupported(f"you have one of that name in {rival.path if rival else step.edits[0].path}")
    step.diff = list(preview.diff(step.edits, step.held))


def _take_out(edits: list[Edit], step: Step) -> Step:
    step.edits, step.held = [replace(edit, value=None) for edit in edits], held_by(edits)
    step.status, step.diff = "differs", [f"@@ {edit.path}{edit.slot.title}" for edit in edits]
    return step


def _whole_entry(config: Config, server: Server, step: Step) -> list[str]:
    """As lines of a diff. A text that h2go does not know the meaning of may be a secret."""
    known, held = {}, step.held[0]
    with suppress(Unsupported):
        known = config.write(masking.masked(server), _layer(config), [])[0].value
    entry = {
        name: known.get(name, value if isinstance(value, int | float) else MASK)
        for name, value in (held if isinstance(held, dict) else {}).items()
    }
    return list(preview.diff(step.edits[:1], [entry]))[1:]


@contextmanager
def _deciding(item: Item) -> Iterator[Step]:
    step = Step(item, "user", "user", "new")
    try:
        yield step
    except Unsupported as error:
        step.skip(str(error))
    if step.edits and step.is_made:
        step.skip("", "present")


def _missing(wanted: Server, old: Server) -> dict[str, Template]:
    return {name: value for name, value in wanted.env.items() if name not in old.env}


def _is_below(value: object, advised: object) -> bool:
    return isinstance(value, int | float) and isinstance(advised, int) and value < advised


def _words(server: Server) -> list[str]:
    return ["".join(part for part in word if isinstance(part, str)) for word in server.command]


def _runner_at(server: Server) -> int | None:
    """Where the words begin that start the server. None inside a shell, a container or any wrapper but `env`."""
    names = ["" if "=" in word else PureWindowsPath(word).stem.partition("@")[0] for word in _words(server)]
    candidates = names if names[:1] == ["env"] else names[:1]
    return next((at for at, name in enumerate(candidates) if name in _RUNNERS), None)


def _is_node_server(server: Server) -> bool:
    """The earlier server of this name, run from a clone of its repository."""
    is_script = any(re.search(rf"(?i){SERVER}.*\.[cm]?[jt]s$", word) for word in _words(server))
    return is_script and _runner_at(server) is not None


def _is_ours(server: Server) -> bool:
    return any(re.search(rf"(?:^|[/\\ ]){PROGRAM}(?:\.exe|@[\w.]+)?$", word) for word in _words(server))


def _layer(config: Config) -> Layer:
    return Layer("user", config.environment.home)
