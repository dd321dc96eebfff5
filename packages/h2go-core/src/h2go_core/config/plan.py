"""Deciding what copying each item would do. Nothing here writes."""

from collections.abc import Iterable, Iterator
from difflib import unified_diff
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from h2go_core.config import Config, documents, privacy, projects, stubs
from h2go_core.config.edits import Edit, File
from h2go_core.config.model import KINDS, Agent, Instructions, Item, Kind, Place, Scope, Server, Unsupported, slug
from h2go_core.errors import FormatError, NotFoundError
from h2go_core.harness import Harness
from h2go_core.secrets import mask

Status = Literal["new", "differs", "present", "shared", "skipped", "broken"]
"""Shared: the target loads the source's own file. Broken: a file cannot be parsed."""


class Step(Struct):
    item: Item
    origin: Scope
    scope: Scope
    status: Status
    reason: str = ""
    notes: list[str] = []
    edits: list[Edit] = []
    held: list[object] = []
    """What each edit's slot held when it was planned."""
    diff: list[str] = []
    """With secrets masked."""
    has_secret: bool = False


def config_of(harness: Harness) -> Config:
    config = harness.config()
    if config is None:
        raise NotFoundError(f"h2go cannot read or write the config of {harness.title}.")
    return config


def key(item: Item) -> tuple[str, str]:
    return item.kind, slug(item.name).casefold()


def project_folder(configs: Iterable[Config], directory: Path) -> Path | None:
    """The nearest folder up to the git root that has servers or agents, else that root. None in the user's home."""
    configs = list(configs)
    folders = projects.folders(directory.resolve(), configs[0].environment)
    kinds: tuple[Kind, ...] = ("server", "agent")
    for folder in folders[:-1]:
        if any(list(config.read(kind, Place("project", folder))) for config in configs for kind in kinds):
            return folder
    return folders[-1] if folders else None


def items(config: Config, place: Place, kinds: Iterable[Kind] = KINDS) -> list[Item]:
    """What is in force at one scope: of several with one name the strongest, and a real agent rather than a stub."""
    found: dict[tuple[str, str, Path | None], Item] = {}
    for item in sorted((item for kind in kinds for item in config.read(kind, place)), key=stubs.is_stub):
        found.setdefault((item.kind, item.name, item.path if item.kind == "instructions" else None), item)
    return sorted(found.values(), key=lambda item: KINDS.index(item.kind))


class Planner:
    def __init__(self, source: Harness, target: Harness, directory: Path) -> None:
        self.source, self.target, self.title = config_of(source), config_of(target), target.title
        project = project_folder([self.source], directory)
        self.directory, self.has_project = project or directory, project is not None
        self._held: dict[tuple[Kind, Scope], list[Item]] = {}

    def scopes(self, config: Config) -> list[Scope]:
        return [scope for scope in config.scopes if self.has_project or scope == "user"]

    def plan(self, scope: Scope | None = None, to: Scope | None = None, kinds: Iterable[Kind] = KINDS) -> list[Step]:
        """A step for each item of one scope or of all. Local stands for project in a harness that lacks it."""
        if not self.has_project and {scope, to} & {"project", "local"}:
            raise NotFoundError("Your home folder is not a project. Run this in a project, or name one with --dir.")
        steps: list[Step] = []
        for wanted in [scope] if scope else self.scopes(self.source):
            origin = wanted if wanted in self.source.scopes else "project"
            for item in items(self.source, Place(origin, self.directory), kinds):
                steps.append(self.step(item, origin, self._nearest(to or wanted)))
        return _without_rivals(steps)

    def for_session(self, used: list[Agent]) -> list[Step]:
        """What the target lacks at every scope: the project's servers and agents, and the agents that a session used.

        `used` has a stub for each of those, which stands in where the source has no definition.
        """
        observed = {key(agent): agent for agent in used}
        found: list[tuple[Item, Scope]] = [
            (item, scope)
            for scope in self.scopes(self.source)
            if scope != "user" or used
            for item in items(self.source, Place(scope, self.directory), ("server", "agent"))
            if scope != "user" or key(item) in observed
        ]
        known = {key(item) for item, _ in found} | {("agent", name) for name in self.source.built_in_agents}
        found += [(agent, "project" if self.has_project else "user") for agent in used if key(agent) not in known]
        steps = []
        for item, scope in found:
            if stubs.is_stub(item) and key(item) in observed:  # A session shows more of it than a list of names does.
                item = replace(item, prompt=observed[key(item)].prompt)
            if not self._has_namesake(item):
                steps.append(self.step(item, scope, self._nearest(scope)))
        return [step for step in _without_rivals(steps) if step.status not in ("present", "shared")]

    def step(self, item: Item, origin: Scope, scope: Scope) -> Step:
        step = Step(item, origin, scope, "new", notes=list(item.notes))
        try:
            self._decide(step)
        except Unsupported as error:
            step.status, step.reason = "broken" if item.is_broken else "skipped", mask(str(error))
        except UnicodeEncodeError:
            step.status, step.reason = "skipped", "it holds an escape that stands for half a character"
        if step.status not in ("new", "differs"):
            step.edits, step.notes = [], []
        step.notes = [mask(note) for note in step.notes]
        return step

    def _decide(self, step: Step) -> None:
        item, place = step.item, Place(step.scope, self.directory)
        loaded = self._loaded(item.kind, step.scope)
        real = item.path.resolve()
        if any(
            key(other) == key(item) or item.kind == "instructions" for other in loaded if other.path.resolve() == real
        ):
            step.status = "shared"
            return
        if item.problem:
            raise Unsupported(item.problem)
        rival = None if isinstance(item, Instructions) else next((o for o in loaded if key(o) == key(item)), None)
        if self._is_covered(item, step.scope):
            step.status = "present"
            return
        if isinstance(item, Agent) and key(item)[1] in self.target.built_in_agents:
            raise Unsupported(f"{self.title} has a built-in agent of that name")
        if isinstance(item, Server) and isinstance(rival, Server) and item.enabled and not rival.enabled:
            raise Unsupported(f"{self.title} has a server of that name, and it is disabled there")

        step.edits = self.target.write(item, place, step.notes)
        step.held = [edit.slot.get(documents.read_bytes(edit.path), edit.path) for edit in step.edits]
        if step.held == [edit.value for edit in step.edits] or (rival and self._are_alike(step, rival)):
            step.status = "present"
            return
        if rival and rival.path.resolve() not in [edit.path.resolve() for edit in step.edits]:
            raise Unsupported(f"{self.title} has a different one of that name in {rival.path}")
        if rival and step.held[0] is None:
            raise Unsupported(f"{self.title} has a different one named {rival.name}")
        if any(value is not None for value in step.held) and not stubs.is_stub(rival):
            step.status = "differs"
        self._guard(step)
        step.diff = list(self._diff(step, rival, place))

    def _nearest(self, scope: Scope) -> Scope:
        return scope if scope in self.target.scopes else "project"

    def _loaded(self, kind: Kind, scope: Scope) -> list[Item]:
        if (kind, scope) not in self._held:
            self._held[kind, scope] = items(self.target, Place(scope, self.directory), [kind])
        return self._held[kind, scope]

    def _has_namesake(self, item: Item) -> bool:
        """At any scope. A stub does not count against the real thing."""
        others = (other for scope in self.scopes(self.target) for other in self._loaded(item.kind, scope))
        return any(key(other) == key(item) and (stubs.is_stub(item) or not stubs.is_stub(other)) for other in others)

    def _is_covered(self, item: Item, scope: Scope) -> bool:
        """Whether the target has what the item would give it, in another form."""
        if isinstance(item, Instructions):
            others = (other for other in self._loaded(item.kind, scope) if isinstance(other, Instructions))
            return any(f"\n{item.text}\n" in f"\n{o.text}\n" and o.globs in ([], item.globs) for o in others)
        if stubs.is_stub(item):
            return key(item)[1] in self.target.built_in_agents or self._has_namesake(item)
        if item.kind == "skill":  # It may be one of the target's commands, on its way back.
            commands = self._loaded("command", scope)
            return any(key(command)[1] == key(item)[1] for command in commands) and getattr(item, "is_manual", False)
        return False

    def _are_alike(self, step: Step, rival: Item) -> bool:
        """Whether either is what a copy of the other would be. A copy may say less than its original."""
        if rival.problem:
            return False
        here, there = Place(step.origin, self.directory), Place(step.scope, self.directory)
        original = _written(self.source, step.item, here)
        return _written(self.target, rival, there) == step.edits or bool(
            original and original == _written(self.source, rival, here)
        )

    def _guard(self, step: Step) -> None:
        """Keep what is private out of a project's files, which get committed."""
        item = step.item
        if isinstance(item, Server):
            step.has_secret = privacy.masked(item) != item
        else:
            texts = [_text(edit.value) for edit in step.edits]
            step.has_secret = any(mask(text) != text for text in texts) or any(map(_is_dotenv, step.edits))
        if step.scope != "project":
            return
        if step.origin == "local" and isinstance(item, Instructions):
            raise Unsupported(f"it is private, and {self.title} has only the project's shared file for it")
        if step.has_secret and (step.origin != "project" or self._is_private(item)):
            advice = "use a variable, or copy it with --to-scope user"
            raise Unsupported(
                f"it seems to hold a secret, which would move from a private file to the project; {advice}"
            )
        if step.origin != "project":
            step.notes.append("it goes from a private file into the project's, which others may see")
        if outside := [e.path for e in step.edits if not e.path.resolve().is_relative_to(self.directory)]:
            step.notes.append(f"{outside[0].name} is a link to {outside[0].resolve()}, outside the project")

    def _is_private(self, item: Item) -> bool:
        is_linked_in = not item.path.resolve().is_relative_to(self.directory)
        dotenv = item.path.with_name(".env")
        paths = [item.path, dotenv] if item.kind == "skill" and dotenv.exists() else [item.path]
        return is_linked_in or any(projects.is_ignored(path, self.source.environment) for path in paths)

    def _diff(self, step: Step, rival: Item | None, place: Place) -> Iterator[str]:
        """Of the slots alone: the lines around them may hold other secrets."""
        edits, held = step.edits, step.held
        if isinstance(step.item, Server):
            edits = self.target.write(privacy.masked(step.item), place, [])
            old = (
                isinstance(rival, Server) and not rival.problem and _written(self.target, privacy.masked(rival), place)
            )
            held = [old[0].value if old else None if held[0] is None else "(the entry that is there)"]
        for number, (edit, before) in enumerate(zip(edits, held, strict=False)):
            if before == edit.value:
                continue
            yield f"@@ {edit.path}{edit.slot.title}"
            if number and isinstance(edit.slot, File):
                yield f"{'+' if before is None else '!'}({len(edit.value):,} bytes)"
            else:
                was, now = (mask(_text(value, edit.path)).splitlines() for value in (before, edit.value))
                yield from list(unified_diff(was, now, lineterm=""))[3:]


def _written(config: Config, item: Item, place: Place) -> list[Edit] | None:
    try:
        return config.write(item, place, [])
    except (Unsupported, FormatError):
        return None


def _without_rivals(steps: list[Step]) -> list[Step]:
    """Of several items that would land in one slot, the first is the strongest."""
    taken: dict[object, Step] = {}
    for step in (step for step in steps if step.status != "skipped"):
        slots = [(edit.path, edit.slot) for edit in step.edits[:1]]
        for claim in slots if step.item.kind == "instructions" else [(key(step.item), step.scope), *slots]:
            if (first := taken.setdefault(claim, step)) is not step and step.edits:
                step.status, step.edits, step.notes, step.diff = "skipped", [], [], []
                step.reason = f"the {first.origin} {first.item.kind} {first.item.name} takes its place"
    return steps


def _is_dotenv(edit: Edit) -> bool:
    return edit.path.name in (".env", ".env.local")


def _text(value: object, path: Path | None = None) -> str:
    if isinstance(value, dict):
        import json

        from h2go_core.config import toml_edit

        return (
            toml_edit.dumps(value)
            if path and path.suffix == ".toml"
            else json.dumps(value, indent=2, ensure_ascii=False)
        )
    return value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)
