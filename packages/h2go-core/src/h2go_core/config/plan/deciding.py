"""Deciding what copying one item would do: whether the target has it, the edits, and what it would gain."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path

from msgspec.structs import replace

from h2go_core.catalog import Catalog
from h2go_core.config import Config, masking, names
from h2go_core.config.edits import Edit
from h2go_core.config.kinds import mentions, permissions, prompts, servers, stubs
from h2go_core.config.model import (
    BY_EFFECT,
    Agent,
    Hook,
    Instructions,
    Item,
    Kind,
    Layer,
    Memory,
    Prompted,
    Scope,
    Server,
    Unreadable,
    Unsupported,
)
from h2go_core.config.names import key
from h2go_core.config.plan import matching, preview, replacing
from h2go_core.config.plan.privacy import Privacy
from h2go_core.config.plan.side import Side
from h2go_core.config.plan.steps import Step, held_by
from h2go_core.errors import FormatError, PluginError, blame
from h2go_core.harness import Harness
from h2go_core.text.secrets import mask


class Decider:
    def __init__(self, source: Side, target: Side, others: Iterable[Harness] | None) -> None:
        self._source, self._target, self._others, self._privacy = source, target, others, Privacy(source)
        self.source, self.target, self.title, self.directory = (
            source.config,
            target.config,
            target.title,
            target.directory,
        )
        self.failures: list[str] = []
        self._real = cache(Path.resolve)
        self._inert_texts: dict[str, str] = {}
        self._started_by_model = f"it could be started by the model in {self.title}, and not only by you"

    def step(self, item: Item, origin: Scope, scope: Scope, is_named: bool) -> Step:
        step = Step(item, origin, scope, "new", notes=list(item.notes))
        try:
            decide = self._decide_by_effect if item.kind in BY_EFFECT else self._decide_by_name
            decide(step, is_named)
        except Unsupported as error:
            step.skip(str(error), "broken" if item.is_broken or isinstance(error, Unreadable) else "skipped")
        except UnicodeEncodeError:
            step.skip("it holds an escape that stands for half a character")
        if step.status == "present":
            step.skip("", "present")
        step.notes = [mask(note) for note in step.notes]
        return step

    def _decide_by_name(self, step: Step, is_named: bool) -> None:
        layer = Layer(step.scope, self.directory)
        same = self._same_file(step.item, step.scope)
        if same and same.problem and (isinstance(same, Instructions) or not step.item.problem):
            raise Unsupported(step.item.problem or f"{self.title} reads the same file, but there {same.problem}")
        if same and not same.flaw:
            step.status, step.notes = "shared", self._shared_notes(step.item, same, layer)
            return
        item = self._inert(self.renamed(step), step.notes)
        if item.problem:
            raise Unsupported(item.problem)
        loaded = () if isinstance(item, Instructions) else self._target.loaded(item.kind, step.scope)
        rival = next((other for other in loaded if key(other) == key(item)), None)
        if self._is_covered(item, step.scope):
            step.status = "present"
            return
        if isinstance(item, Agent) and key(item)[1] in self.target.built_in_agents:
            raise Unsupported(f"{self.title} has a built-in agent of that name")
        if isinstance(item, Server) and isinstance(rival, Server) and item.enabled and not rival.enabled:
            raise Unsupported(f"{self.title} has a server of that name, and it is disabled there")
        item = replacing.with_limits(item, None if stubs.is_stub(rival) else rival, step.notes)
        if isinstance(item, Server) and "permission" not in self.target.kinds:  # It would not know of these limits.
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
        step.held = held_by(step.edits)
        if step.is_made or (rival and self._are_alike(step, rival)):
            step.status = "present"
            return
        self._privacy.guard(step, is_named)
        if step.is_made:  # All that the target lacked was private files.
            step.status = "present"
            return
        if rival and rival.path.resolve() not in [edit.path.resolve() for edit in step.edits]:
            raise Unsupported(f"{self.title} has a different one of that name in {rival.path}")
        if rival and step.held[0] is None:
            raise Unsupported(f"{self.title} has a different one named {rival.name}")
        changed = [held for edit, held in zip(step.edits, step.held, strict=True) if held != edit.value]
        if (step.held[0] is not None or any(held is not None for held in changed)) and not stubs.is_stub(rival):
            step.status = "differs"
        replacing.keep_own_settings(step, rival)
        step.gains += self._gains(step, item, layer) + [mask(gain) for gain in replacing.lost_limits(item, rival)]
        step.diff = self._diff(step, item, rival, layer)

    def _decide_by_effect(self, step: Step, is_named: bool) -> None:
        item, layer = self._inert(step.item, step.notes), Layer(step.scope, self.directory)
        everywhere = (other for scope in self._target.scopes for other in self._target.items(item.kind, scope))
        is_move = type(self.source) is type(self.target)
        if not is_move and (same := next((other for other in everywhere if matching.is_same(other, item)), None)):
            if same.problem:
                raise Unsupported(f"{self.title} reads it from the same file, but there {same.problem}")
            step.status, step.notes = "shared", []
            return
        kinds: list[Kind] = [item.kind, "server"] if getattr(item, "server", "") else [item.kind]
        scopes: set[Scope] = {step.scope} if is_move else {step.scope, "user"}
        if isinstance(item, Memory) and step.scope != "user":
            scopes = set(self._target.scopes)
        if any(matching.covers(o, item) for s in scopes for kind in kinds for o in self._target.items(kind, s)):
            step.status = "present"
            return
        if item.problem or item.kind not in self.target.kinds:
            raise Unsupported(item.problem or f"h2go cannot write that kind of item for {self.title}")
        if isinstance(item, Hook) and item.is_local and step.scope == "user" != step.origin:
            raise Unsupported("it runs a file of this project, and at user scope it would run that of every project")
        step.edits = self.target.write(item, layer, step.notes)
        step.held = held_by(step.edits)
        if step.is_made:
            step.status = "present"
            return
        if isinstance(item, Memory):  # Its edits have git ignore it.
            step.has_secret = True
        else:
            self._privacy.guard(step, is_named)
        if any(held not in (None, edit.value) for edit, held in zip(step.edits, step.held, strict=True)):
            step.status = "differs"
        shown = step.edits
        if isinstance(item, Hook):
            # Whoever agrees to a command must see it, and a file that is shared holds nothing to hide.
            command = item.command if self._privacy.is_shared(step) else item.shown
            line, where = command.replace("\n", "\\n"), "" if command == item.command else f" (in full in {item.path})"
            step.gains.append(f"it could run `{line}`{where} in {self.title}, unasked, at each {item.event} event")
            shown = self.target.write(replace(item, command=command), layer, [])
        step.diff = list(preview.diff(shown, step.held))

    def _inert(self, item: Item, notes: list[str]) -> Item:
        inert = mentions.inert(item, self.directory)
        if inert != item:
            notes.append("each @path in it is quoted, so that no harness sends that file to the model")
        return inert

    def _same_file(self, item: Item, scope: Scope) -> Item | None:
        """The item as the target finds it in the source's own file. One that cannot be read is loaded by nobody."""
        others = (o for o in self._target.items(item.kind, scope) if not (o.is_broken and item.is_broken))
        matching = (other for other in others if item.kind == "instructions" or key(other) == key(item))
        return next((other for other in matching if self._real(other.path) == self._real(item.path)), None)

    def _shared_notes(self, item: Item, same: Item, layer: Layer) -> list[str]:
        gains = self.target.gains(item, item.path, layer)
        if isinstance(item, Server) and isinstance(same, Server):
            gains = permissions.lost_limits(item, same, self.title)
        elif item.problem and not item.is_loaded:
            gains = [*gains, f"{self.title} loads it, although in its source {item.problem}"]
        elif isinstance(item, Agent) and isinstance(same, Agent) and item.is_manual and not same.is_manual:
            gains = [*gains, self._started_by_model]
        notes = [f"as it is, {gain}" for gain in gains]
        return notes + (prompts.unfilled(item, item.prompt) if isinstance(item, Prompted) else [])

    def renamed(self, step: Step) -> Item:
        name = names.distinct(step.item, self._source.items(step.item.kind, step.origin))
        return step.item if name == step.item.name else replace(step.item, name=name)

    def _is_covered(self, item: Item, scope: Scope) -> bool:
        """Whether the target has what the item would give it, in another form."""
        if isinstance(item, Instructions):
            others = (other for other in self._target.loaded(item.kind, scope) if isinstance(other, Instructions))
            return any(
                f"\n{item.text}\n" in f"\n{text}\n"
                for other in others
                if other.is_loaded and other.globs in ([], item.globs)
                for text in (other.text, self._inert_text(other.text))
            )
        if stubs.is_stub(item):
            return key(item)[1] in self.target.built_in_agents or self._target.has_namesake(item)
        if item.kind == "skill":  # It may be one of the target's commands, on its way back.
            commands = self._target.loaded("command", scope)
            return any(key(command)[1] == key(item)[1] for command in commands) and getattr(item, "is_manual", False)
        return False

    def _inert_text(self, text: str) -> str:
        if text not in self._inert_texts:
            self._inert_texts[text] = mentions.without_imports(text, self.directory)
        return self._inert_texts[text]

    def _are_alike(self, step: Step, rival: Item) -> bool:
        """Whether either is what a copy of the other would be. A copy may say less than its original."""
        if rival.problem:
            return False
        here, there = Layer(step.origin, self.directory), Layer(step.scope, self.directory)
        original = _written(self.source, step.item, here)
        return _values(_written(self.target, rival, there)) == _values(step.edits) or bool(
            original and _values(original) == _values(_written(self.source, self._inert(rival, []), here))
        )

    def _diff(self, step: Step, item: Item, rival: Item | None, layer: Layer) -> list[str]:
        edits, held = step.edits, step.held
        if isinstance(item, Instructions) and item.path.suffix not in (".md", ".txt"):  # Such as an imported .env.
            return [f"@@ {edits[0].path}{edits[0].slot.title}", f"+({len(item.text):,} characters of {item.path.name})"]
        if isinstance(item, Server):
            edits = self.target.write(masking.masked(item), layer, [])
            entry = None if held[0] is None else "(the entry that is there)"
            if isinstance(rival, Server) and not rival.problem:
                old = _written(self.target, masking.masked(rival), layer)
                entry = old[0].value if old else entry
            held = [entry, *held[1:]]
        return list(preview.diff(edits, held))

    def _gains(self, step: Step, item: Item, layer: Layer) -> list[str]:
        """In the target, and in each other harness that would load the copy and does not load the original."""
        path = step.edits[0].path
        with blame(self._target.name):
            gains = [*item.gains, *self.target.gains(item, path, layer)]
        if isinstance(item, Agent) and item.is_manual and not self.target.has_manual_agents:
            gains.append(self._started_by_model)
        for name, config in self._bystanders.items():
            with self._passing_over(name):
                had = list(config.gains(item, item.path, layer)) if step.origin == step.scope else []
                gains += [gain for gain in config.gains(item, path, layer) if gain not in had]
        return [mask(gain) for gain in dict.fromkeys(gains)]

    @cached_property
    def _bystanders(self) -> dict[str, Config]:
        found = {}
        for other in Catalog(self._others, self.source.environment).harnesses(problems=self.failures):
            with self._passing_over(other.name):
                if other.name != self._target.name and (config := other.config()):
                    found[other.name] = config
        return found

    @contextmanager
    def _passing_over(self, harness: str) -> Iterator[None]:
        """A third harness that crashes does not stop a copy. The source's answer is needed, like the target's."""
        try:
            with blame(harness):
                yield
        except PluginError as error:
            if harness == self._source.name:
                raise
            if str(error) not in self.failures:
                self.failures.append(str(error))


def _written(config: Config, item: Item, layer: Layer) -> list[Edit] | None:
    try:
        return config.write(item, layer, [])
    except (Unsupported, FormatError):
        return None


def _values(edits: list[Edit] | None) -> list[object]:
    return [(edit.path, edit.slot, edit.value) for edit in edits or ()]
