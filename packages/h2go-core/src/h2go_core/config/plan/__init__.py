"""Deciding what copying each item would do. Nothing here writes."""

from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from h2go_core.catalog import registry
from h2go_core.config import Config, masking, names, problems, projects
from h2go_core.config.edits import Block, Edit, File
from h2go_core.config.kinds import instructions, memory, permissions, prompts, servers, stubs
from h2go_core.config.model import (
    KINDS,
    Agent,
    Hook,
    Instructions,
    Item,
    Kind,
    Layer,
    Memory,
    Permission,
    Plugin,
    Prompted,
    Scope,
    Server,
    Unreadable,
    Unsupported,
)
from h2go_core.config.names import key as key
from h2go_core.config.plan import matching, preview
from h2go_core.config.plan.steps import Choice, in_rule_order, weigh_guards
from h2go_core.config.plan.steps import Step as Step
from h2go_core.config.repository import Repository
from h2go_core.config.syntax import documents
from h2go_core.errors import FormatError, NotFoundError, blame
from h2go_core.harness import Harness
from h2go_core.text.secrets import mask

_BY_EFFECT: dict[Kind, type[Item]] = {kind.kind: kind for kind in (Permission, Hook, Plugin, Memory)}
"""The kinds whose names say nothing of whether the target has them."""


def config_of(harness: Harness) -> Config:
    with blame(harness.name):
        config: Config | None = harness.config()
    if config is None:
        raise NotFoundError(f"h2go cannot read or write the config of {harness.title}.")
    return config


def project_folder(configs: Iterable[Config], directory: Path) -> Path | None:
    """The nearest folder up to the git root that has servers or agents, else that root. None in the user's home."""
    configs = list(configs)
    folders = projects.folders(directory.resolve(), configs[0].environment)
    kinds: tuple[Kind, ...] = ("server", "agent")
    for folder in folders[:-1]:
        if any(list(config.read(kind, Layer("project", folder))) for config in configs for kind in kinds):
            return folder
    return folders[-1] if folders else None


def items(config: Config, layer: Layer, kinds: Iterable[Kind] = KINDS) -> list[Item]:
    """What is in force at one scope: of several with one name the strongest that is sound and no stub."""
    found: dict[object, Item] = {}
    read = (item for kind in kinds if kind in config.kinds for item in _read(config, kind, layer))
    for item in sorted(read, key=lambda item: (bool(item.flaw), stubs.is_stub(item))):
        where = item.path if item.kind in ("instructions", "permission", "hook") else None
        found.setdefault((item.kind, item.name, where, getattr(item, "pattern", "")), item)
    return sorted(found.values(), key=lambda item: KINDS.index(item.kind))


def _read(config: Config, kind: Kind, layer: Layer) -> list[Item]:
    """The harness's own, then those of its plugins. One of those whose name is taken gets its plugin's before it."""
    if kind in _BY_EFFECT:
        found = problems.or_broken(
            _BY_EFFECT[kind], layer.directory, lambda _: config.read(kind, layer), "(unreadable)"
        )
    else:
        found = list(config.read(kind, layer))
    if kind == "instructions":
        return [item for item in found if item.path.parent.name != memory.FOLDER]
    has_plugins = "plugin" in config.kinds and kind not in ("permission", "plugin", "memory")
    taken = set(map(key, found)) if has_plugins else set()
    for plugin in _read(config, "plugin", layer) if has_plugins else ():
        for item in plugin.items.get(kind, ()) if isinstance(plugin, Plugin) else ():
            is_taken = kind != "hook" and key(item) in taken
            found.append(replace(item, name=f"{plugin.name}-{item.name}") if is_taken else item)
            taken.add(key(item))
    return found


class Planner:
    def __init__(
        self,
        source: Harness,
        target: Harness,
        directory: Path,
        widen: bool = False,
        others: Iterable[Harness] | None = None,
    ) -> None:
        """`widen` is consent to every gain. `others` may load a copy too; by default, all that are installed."""
        self.source, self.target, self.title = config_of(source), config_of(target), target.title
        project = project_folder([self.source], directory)
        self.directory, self.has_project = project or directory, project is not None
        self.widen, self._others, self._target_name = widen, others, target.name
        self._repository = Repository(self.directory, self.source.environment)
        self._asked: set[tuple[Kind, Scope]] = set()
        self._found: dict[tuple[Config, Kind, Scope], list[Item]] = {}

    def scopes(self, config: Config) -> list[Scope]:
        return [scope for scope in config.scopes if self.has_project or scope == "user"]

    def plan(
        self,
        scope: Scope | None = None,
        to: Scope | None = None,
        kinds: Iterable[Kind] = KINDS,
        first: Collection[str] = (),
    ) -> list[Step]:
        """A step for each item of one scope or of all. Local stands for project in a harness that lacks it.

        What is private reaches a file that git would commit only if `to` names that file's scope. Where the target
        has no room for all rules, those named in `first` go before the others.
        """
        if not self.has_project and {scope, to} & {"project", "local"}:
            raise NotFoundError("Your home folder is not a project. Run this in a project, or name one with --dir.")
        chosen: list[Choice] = []
        kinds = list(kinds)
        for wanted in [scope] if scope else self.scopes(self.source):
            origin = wanted if wanted in self.source.scopes else "project"
            read = (kind for kind in KINDS if kind in kinds or "plugin" in kinds)
            for item in (item for kind in read for item in self._items(self.source, kind, origin)):
                destination = self._nearest(to or wanted)
                # A plugin stands for its items, and is a step itself only where something of it stays behind.
                if (item.kind in kinds or item.plugin) and (item.kind != "plugin" or item.problem):
                    chosen.append((item, origin, destination, destination == to))
        return self._steps(chosen, first)

    def for_session(self, used: list[Agent]) -> list[Step]:
        """What the target lacks at every scope: the project's servers and agents, and the agents that a session used.

        `used` has a stub for each of those, which stands in where the source has no definition.
        """
        observed = {key(agent): agent for agent in used}
        found: list[tuple[Item, Scope]] = [
            (item, scope)
            for scope in self.scopes(self.source)
            if scope != "user" or used
            for item in items(self.source, Layer(scope, self.directory), ("server", "agent"))
            if scope != "user" or key(item) in observed
        ]
        known = {key(item) for item, _ in found} | {("agent", name) for name in self.source.built_in_agents}
        found += [(agent, "project" if self.has_project else "user") for agent in used if key(agent) not in known]
        chosen = []
        for item, scope in found:
            if stubs.is_stub(item) and key(item) in observed:  # A session shows more of it than a list of names does.
                item = replace(item, prompt=observed[key(item)].prompt)
            if not self._has_namesake(item):
                chosen.append((item, scope, self._nearest(scope), False))
        return [step for step in self._steps(chosen) if step.status not in ("present", "shared")]

    def step(self, item: Item, origin: Scope, scope: Scope, is_named: bool = False) -> Step:
        """`is_named` says that the user chose this scope for it."""
        return self._settled([self._step(item, origin, scope, is_named)])[0]

    def _steps(self, chosen: list[Choice], first: Collection[str] = ()) -> list[Step]:
        steps = (
            in_rule_order(chosen, self._step) if self.target.last_rule_wins else [self._step(*each) for each in chosen]
        )
        self._cap_scoped_rules(sorted(steps, key=lambda step: step.item.name not in first))
        return self._settled(steps)

    def _step(self, item: Item, origin: Scope, scope: Scope, is_named: bool) -> Step:
        step = Step(item, origin, scope, "new", notes=list(item.notes))
        try:
            (self._decide_by_effect if item.kind in _BY_EFFECT else self._decide)(step, is_named)
        except Unsupported as error:
            step.skip(str(error), "broken" if item.is_broken or isinstance(error, Unreadable) else "skipped")
        except UnicodeEncodeError:
            step.skip("it holds an escape that stands for half a character")
        if step.status == "present":
            step.skip("", "present")
        step.notes = [mask(note) for note in step.notes]
        return step

    def _settled(self, steps: list[Step]) -> list[Step]:
        """Weigh the steps against each other, and hold back those that need consent."""
        self._drop_rivals([step for step in steps if step.item.kind not in _BY_EFFECT])
        self._make_room(steps)
        steps = weigh_guards(steps)
        for step in steps:
            if step.gains and not self.widen:
                widened = replace(step)
                step.skip(f"{'; '.join(step.gains)}; --widen allows that")
                step.widened, step.gains = widened, widened.gains
        return steps

    def _decide(self, step: Step, is_named: bool) -> None:
        layer = Layer(step.scope, self.directory)
        same = self._same_file(step.item, step.scope)
        if same and same.problem and (isinstance(same, Instructions) or not step.item.problem):
            raise Unsupported(step.item.problem or f"{self.title} reads the same file, but there {same.problem}")
        if same and not same.flaw:
            step.status, step.notes = "shared", self._shared_notes(step.item, same, layer)
            return
        item = self._renamed(step)
        if item.problem:
            raise Unsupported(item.problem)
        loaded = () if isinstance(item, Instructions) else self._loaded(item.kind, step.scope)
        rival = next((other for other in loaded if key(other) == key(item)), None)
        if self._is_covered(item, step.scope):
            step.status = "present"
            return
        if isinstance(item, Agent) and key(item)[1] in self.target.built_in_agents:
            raise Unsupported(f"{self.title} has a built-in agent of that name")
        if isinstance(item, Server) and isinstance(rival, Server) and item.enabled and not rival.enabled:
            raise Unsupported(f"{self.title} has a server of that name, and it is disabled there")
        if isinstance(item, Server):
            item = permissions.with_limits_of(item, rival) if isinstance(rival, Server) else item
            if "permission" not in self.target.kinds:  # It would not know of these limits.
                servers.require(replace(item, only_tools=None, blocked_tools=[]), all_tools=True)
                servers.require_named_tools(item)

        step.edits = self.target.write(item, layer, step.notes)
        if same and step.edits[0].path.resolve() == item.path.resolve():
            raise Unsupported(f"{self.title} reads the same file, but {same.flaw}; correct that in {item.path}")
        if same:
            step.notes.append(f"{self.title} needs a copy of its own: {same.flaw}")
        if not item.is_loaded:
            step.notes.append(f"its source passes over the file: {item.flaw}")
        if item.name != step.item.name:
            step.notes.append(f"it is named {item.name} there, to tell it from another")
        step.held = _held(step.edits)
        if _is_made(step) or (rival and self._are_alike(step, rival)):
            step.status = "present"
            return
        self._guard(step, is_named)
        if _is_made(step):  # All that the target lacked was private files.
            step.status = "present"
            return
        if rival and rival.path.resolve() not in [edit.path.resolve() for edit in step.edits]:
            raise Unsupported(f"{self.title} has a different one of that name in {rival.path}")
        if rival and step.held[0] is None:
            raise Unsupported(f"{self.title} has a different one named {rival.name}")
        changed = [held for edit, held in zip(step.edits, step.held, strict=True) if held != edit.value]
        if (step.held[0] is not None or any(held is not None for held in changed)) and not stubs.is_stub(rival):
            step.status = "differs"
        step.gains = self._gains(step, item, layer)
        step.diff = self._diff(step, item, rival, layer)

    def _decide_by_effect(self, step: Step, is_named: bool) -> None:
        item, layer = step.item, Layer(step.scope, self.directory)
        everywhere = (
            other for scope in self.scopes(self.target) for other in self._items(self.target, item.kind, scope)
        )
        is_move = type(self.source) is type(self.target)
        if not is_move and (same := next((other for other in everywhere if matching.is_same(other, item)), None)):
            if same.problem:
                raise Unsupported(f"{self.title} reads it from the same file, but there {same.problem}")
            step.status, step.notes = "shared", []
            return
        kinds: list[Kind] = [item.kind, "server"] if getattr(item, "server", "") else [item.kind]
        scopes: set[Scope] = {step.scope} if is_move else {step.scope, "user"}
        if isinstance(item, Memory) and step.scope != "user":
            scopes = set(self.scopes(self.target))
        if any(matching.covers(o, item) for s in scopes for kind in kinds for o in self._items(self.target, kind, s)):
            step.status = "present"
            return
        if item.problem or item.kind not in self.target.kinds:
            raise Unsupported(item.problem or f"h2go cannot write that kind of item for {self.title}")
        if isinstance(item, Hook) and item.is_local and step.scope == "user" != step.origin:
            raise Unsupported("it runs a file of this project, and at user scope it would run that of every project")
        step.edits = self.target.write(item, layer, step.notes)
        step.held = _held(step.edits)
        if _is_made(step):
            step.status = "present"
            return
        if isinstance(item, Memory):  # Its edits have git ignore it.
            step.has_secret = True
        else:
            self._guard(step, is_named)
        if any(held not in (None, edit.value) for edit, held in zip(step.edits, step.held, strict=True)):
            step.status = "differs"
        shown = step.edits
        if isinstance(item, Hook):
            step.gains = [f"it could run `{item.shown}` in {self.title}, unasked, at each {item.event} event"]
            shown = self.target.write(replace(item, command=item.shown), layer, [])
        step.diff = list(preview.diff(shown, step.held))

    def _nearest(self, scope: Scope) -> Scope:
        return scope if scope in self.target.scopes else "project"

    def _items(self, config: Config, kind: Kind, scope: Scope) -> list[Item]:
        if (config, kind, scope) not in self._found:
            self._found[config, kind, scope] = items(config, Layer(scope, self.directory), [kind])
        return self._found[config, kind, scope]

    def _loaded(self, kind: Kind, scope: Scope) -> list[Item]:
        return [item for item in self._items(self.target, kind, scope) if not item.flaw]

    def _same_file(self, item: Item, scope: Scope) -> Item | None:
        """The item as the target finds it in the source's own file. One that cannot be read is loaded by nobody."""
        others = (o for o in self._items(self.target, item.kind, scope) if not (o.is_broken and item.is_broken))
        matching = (other for other in others if key(other) == key(item) or item.kind == "instructions")
        return next((other for other in matching if other.path.resolve() == item.path.resolve()), None)

    def _shared_notes(self, item: Item, same: Item, layer: Layer) -> list[str]:
        gains = self.target.gains(item, item.path, layer)
        if isinstance(item, Server) and isinstance(same, Server):
            gains = permissions.lost_limits(item, same, self.title)
        notes = [f"as it is, {gain}" for gain in gains]
        return notes + (prompts.unfilled(item, item.prompt) if isinstance(item, Prompted) else [])

    def _renamed(self, step: Step) -> Item:
        name = names.distinct(step.item, self._items(self.source, step.item.kind, step.origin))
        return step.item if name == step.item.name else replace(step.item, name=name)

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
        here, there = Layer(step.origin, self.directory), Layer(step.scope, self.directory)
        original = _written(self.source, step.item, here)
        return _values(_written(self.target, rival, there)) == _values(step.edits) or bool(
            original and _values(original) == _values(_written(self.source, rival, here))
        )

    @cached_property
    def _bystanders(self) -> list[Config]:
        others = self._others
        if others is None:
            others = [registry.load(name)(self.source.environment) for name in registry.names()]
        return [config for other in others if other.name != self._target_name and (config := other.config())]

    def _gains(self, step: Step, item: Item, layer: Layer) -> list[str]:
        """In the target, and in each other harness that would load the copy and does not load the original."""
        path = step.edits[0].path
        gains = [*item.gains, *self.target.gains(item, path, layer)]
        for config in self._bystanders:
            had = list(config.gains(item, item.path, layer)) if step.origin == step.scope else []
            gains += [gain for gain in config.gains(item, path, layer) if gain not in had]
        return [mask(gain) for gain in dict.fromkeys(gains)]

    def _guard(self, step: Step, is_named: bool) -> None:
        """Keep what is private out of files that git would commit, unless the user named their scope."""
        item, repository = step.item, self._repository
        step.has_secret = masking.has_secret(item) if isinstance(item, Server) else any(map(_has_secret, step.edits))
        if step.scope == "user":
            return
        within = (edit.path for edit in step.edits if edit.path.is_relative_to(self.directory))
        if outside := [path for path in within if step.scope == "project" and not repository.holds(path)]:
            step.notes.append(f"{outside[0].name} is a link to {outside[0].resolve()}, outside the project")
        if is_named and not step.has_secret:
            if step.origin != "project" and step.scope == "project":
                step.notes.append("it goes from a private file into the project's, which others may see")
            return
        # The local scope's files outside the project are the user's own.
        paths = [edit.path for edit in step.edits if step.scope == "project" or repository.holds(edit.path)]
        own = [item.path, *item.origins]
        if (item.kind, step.origin) not in self._asked:  # One run of git answers for all items of the kind.
            repository.private(other.path for other in self._items(self.source, item.kind, step.origin))
            self._asked.add((item.kind, step.origin))
        private = repository.private([*own, *(edit.origin for edit in step.edits if edit.origin)])
        causes = [path for path in (*own, step.edits[0].origin) if path in private or step.origin != "project"]
        exposed = repository.committable(paths) if causes or private else set()
        if causes and exposed:
            step.is_private = True
            if is_named:
                advice = "use a variable, or copy it with --to-scope user"
                raise Unsupported(f"it seems to hold a secret, which would move from a private file to git; {advice}")
            advice = f"--to-scope user keeps it private, and --to-scope {step.scope} shares it"
            raise Unsupported(f"{causes[0]} is private, and git would commit the copy; {advice}")
        left = [e for e in step.edits if e.origin in private and e.path in exposed and (not is_named or _has_secret(e))]
        if left:
            shown = ", ".join(edit.path.name for edit in left[:5]) + (" and more" if len(left) > 5 else "")
            step.notes.append(f"left out, since git ignores them here and would commit their copies: {shown}")
            step.edits = [edit for edit in step.edits if edit not in left]
            step.held = _held(step.edits)

    def _diff(self, step: Step, item: Item, rival: Item | None, layer: Layer) -> list[str]:
        edits, held = step.edits, step.held
        if isinstance(item, Instructions) and item.path.suffix not in (".md", ".txt"):  # Such as an imported .env.
            return [f"@@ {edits[0].path}{edits[0].slot.title}", f"+({len(item.text):,} characters of {item.path.name})"]
        if isinstance(item, Server):
            edits = self.target.write(masking.masked(item), layer, [])
            old = (
                isinstance(rival, Server) and not rival.problem and _written(self.target, masking.masked(rival), layer)
            )
            held = [old[0].value if old else None if held[0] is None else "(the entry that is there)", *held[1:]]
        return list(preview.diff(edits, held))

    def _drop_rivals(self, steps: list[Step]) -> None:
        """Of several items that would land in one slot, the first is the strongest."""
        taken: dict[object, Step] = {}
        for step in (step for step in steps if step.status != "skipped"):
            slots = [(edit.path, edit.slot) for edit in step.edits[:1]]
            for claim in (
                slots if step.item.kind == "instructions" else [(key(self._renamed(step)), step.scope), *slots]
            ):
                if (first := taken.setdefault(claim, step)) is not step and step.edits:
                    step.skip(f"the {first.origin} {first.item.kind} {first.item.name} takes its place")

    def _cap_scoped_rules(self, steps: list[Step]) -> None:
        """Skip the rules for certain files that would swell every request of a target that always sends them."""
        sizes = [(step, size) for step in steps if step.edits and (size := instructions.always_sent(step.edits[0]))]
        held = (item for scope in self.scopes(self.target) for item in self._loaded("instructions", scope))
        total = sum(len(item.text) for item in held if isinstance(item, Instructions) and item.globs) if sizes else 0
        for step, size in sizes:
            if step.status == "new" and total + size > instructions.MOST_SCOPED:
                most = f"{instructions.MOST_SCOPED >> 10} KiB"
                step.skip(f"{self.title} would send it with every prompt, and such rules may take only {most}")
            elif step.status == "new":
                total += size

    def _make_room(self, steps: list[Step]) -> None:
        """Let the target read all of each instructions file, at the size that these steps give it together."""
        sharing: dict[Path, list[Step]] = {}
        for step in (step for step in steps if isinstance(step.item, Instructions)):
            if step.status == "shared" or (step.edits and isinstance(step.edits[0].slot, Block)):
                sharing.setdefault(step.edits[0].path if step.edits else step.item.path, []).append(step)
        for path, some in sharing.items():
            data = documents.read_bytes(path)
            for edit in (step.edits[0] for step in some if step.edits):
                data = edit.slot.put(data, path, edit.value)
            notes: list[str] = []
            edits = self.target.make_room(path, len(data or b""), Layer(some[0].scope, self.directory), notes)
            held = _held(edits)
            for step in some:
                step.notes += notes
                step.edits, step.held = step.edits + edits, step.held + held
                step.diff += preview.diff(edits, held)
                step.status = "new" if edits and step.status == "shared" else step.status


def _written(config: Config, item: Item, layer: Layer) -> list[Edit] | None:
    try:
        return config.write(item, layer, [])
    except (Unsupported, FormatError):
        return None


def _values(edits: list[Edit] | None) -> list[object]:
    return [(edit.path, edit.slot, edit.value) for edit in edits or ()]


def _held(edits: list[Edit]) -> list[object]:
    return [edit.slot.get(documents.read_bytes(edit.path), edit.path) for edit in edits]


def _is_made(step: Step) -> bool:
    return step.held == [edit.value for edit in step.edits]


def _has_secret(edit: Edit) -> bool:
    text = preview.text(edit.value)
    return mask(text) != text or (isinstance(edit.slot, File) and edit.path.name in (".env", ".env.local"))
