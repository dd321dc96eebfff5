"""A step of a plan, and keeping the steps of one run from undoing each other's guards."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from h2go_core.config.edits import Edit, Entry
from h2go_core.config.kinds import memory, permissions
from h2go_core.config.model import KINDS, Item, Memory, Permission, Scope, Server
from h2go_core.config.plan import matching
from h2go_core.config.syntax import documents
from h2go_core.text.secrets import mask

Status = Literal["new", "differs", "present", "shared", "skipped", "broken"]
"""Shared: the target loads the source's own file. Broken: a file cannot be read or parsed."""


class Step(Struct):
    item: Item
    origin: Scope
    scope: Scope
    status: Status
    reason: str = ""
    shared_reason: str = ""
    """Where the reason names the item's own file: the same without that name, to count like items together."""
    notes: list[str] = []
    edits: list[Edit] = []
    held: list[object] = []
    """What each edit's slot held when it was planned."""
    diff: list[str] = []
    """With secrets masked."""
    has_secret: bool = False
    is_private: bool = False
    """It comes from outside the project, or from a file that git ignores."""
    gains: list[str] = []
    """What its copy could do that it cannot."""
    widened: "Step | None" = None
    """For a step that is skipped only for its gains: the step to apply if the user consents to them."""

    @property
    def is_made(self) -> bool:
        return self.held == [edit.value for edit in self.edits]

    def skip(self, reason: str, status: Status = "skipped") -> None:
        self.status, self.reason = status, mask(reason)
        self.edits, self.held, self.notes, self.diff, self.gains = [], [], [], [], []


def held_by(edits: list[Edit]) -> list[object]:
    """What each edit's slot holds now."""
    return [edit.slot.get(documents.read_bytes(edit.path), edit.path) for edit in edits]


Choice = tuple[Item, Scope, Scope, bool]
"""An item, its scope, the scope of its copy, and whether the user named that."""
_Decide = Callable[[Item, Scope, Scope, bool], Step]


def in_rule_order(chosen: list[Choice], decide: _Decide) -> list[Step]:
    """The steps for a target in which the last permission rule that matches wins."""
    steps = [decide(*each) for each in chosen if each[0].kind not in ("permission", "agent")]
    earlier = [edit for step in steps if step.item.kind == "server" for edit in reversed(step.edits)]
    steps += _rule_steps([each for each in chosen if each[0].kind == "permission"], earlier, decide)
    # An agent's list of tools would override those rules, unless it repeats them.
    coming = _planned_rules(steps)
    for item, origin, scope, is_named in (each for each in chosen if each[0].kind == "agent"):
        steps.append(decide(replace(item, rules=coming), origin, scope, is_named))
    return sorted(steps, key=lambda step: KINDS.index(step.item.kind))


def _rule_steps(chosen: list[Choice], earlier: list[Edit], decide: _Decide) -> list[Step]:
    """Judge each rule after those before it: the user's before the project's, and a question before a denial."""
    steps, refused = [], []
    for each in sorted(chosen, key=lambda each: (each[2] != "user", getattr(each[0], "effect", "") == "deny")):
        step = decide(replace(each[0], earlier=tuple(earlier)), *each[1:])
        earlier = [*earlier, *reversed(step.edits)] if step.status == "new" else earlier
        steps.append(step)
        refused += [each] if step.status == "skipped" else []
    if refused and any(step.status == "new" for step in steps):  # They may hold now that others are in place.
        return [step for step in steps if step.status != "skipped"] + _rule_steps(refused, earlier, decide)
    return steps


def weigh_guards(steps: list[Step]) -> list[Step]:
    """The steps that remain."""
    # A rule about a server's tool is a part of that server's copy.
    new = [step.item for step in steps if step.status == "new" and step.item.kind == "server" and not step.gains]
    steps = [step for step in steps if not any(matching.is_about(step.item, server) for server in new)]
    _keep_memory_apart(steps)
    _drop_clashes([step for step in reversed(steps) if step.item.kind == "permission"])
    return steps


def count_rules_once(steps: list[Step]) -> list[Step]:
    """Of a rule that several files state for one scope, one step remains: the one that does most."""
    firsts: dict[object, Step] = {}
    for step in sorted(steps, key=lambda step: (not step.edits, step.status == "skipped", step.origin != step.scope)):
        item = step.item
        is_rule = isinstance(item, Permission) and item.problem != permissions.NEVER_ALLOWED and not item.is_broken
        firsts.setdefault((item.name, getattr(item, "pattern", ""), step.scope) if is_rule else id(step), step)
    kept = set(map(id, firsts.values()))
    return [step for step in steps if id(step) in kept]


def _planned_rules(steps: list[Step]) -> list[Permission]:
    """The rules that the steps would give the target, the user's first."""
    rules: list[Permission] = []
    for step in sorted(weigh_guards(steps), key=lambda step: step.scope != "user"):
        if step.edits and isinstance(step.item, Server):
            rules += permissions.of_server(step.item)
        elif step.edits and isinstance(step.item, Permission):
            rules.append(step.item)
    return rules


def _drop_clashes(steps: list[Step]) -> None:
    """Of rules that would give one slot different values, the first stays."""
    taken: dict[object, tuple[object, Step]] = {}
    for step in steps:
        claims = {
            (edit.path, getattr(edit.slot, "keys", ()), getattr(edit.slot, "text", "")): edit for edit in step.edits
        }
        rivals = [taken[claim][1] for claim, edit in claims.items() if claim in taken and taken[claim][0] != edit.value]
        if rivals:
            step.skip(f"the rule {rivals[0].item.name} takes its place")
        else:
            taken |= {claim: (edit.value, step) for claim, edit in claims.items()}


def _keep_memory_apart(steps: list[Step]) -> None:
    """Memory that would have git ignore a settings file gives way to other items that belong in that file."""
    for step in steps:
        if isinstance(step.item, Memory) and len(step.edits) > 1 and isinstance(step.edits[0].slot, Entry):
            others, path = [other for other in steps if other is not step], step.edits[0].path
            is_wanted = any(edit.path == path for other in others for edit in other.edits)
            if is_wanted or any(other.is_private and other.item.kind == "server" for other in others):
                step.skip(memory.SHARED_FILE.format(path))
