"""Choosing the items of a copy, and weighing their steps against each other. Nothing in this package writes."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from h2go_core.config import Config
from h2go_core.config.inventory import config_of, project_folder
from h2go_core.config.kinds import stubs
from h2go_core.config.model import (
    BY_EFFECT,
    KINDS,
    Agent,
    Item,
    Kind,
    Scope,
    Setting,
)
from h2go_core.config.names import key
from h2go_core.config.plan import nested, sizes
from h2go_core.config.plan.deciding import Decider
from h2go_core.config.plan.side import Side
from h2go_core.config.plan.steps import Choice, Step, count_rules_once, in_rule_order, weigh_guards
from h2go_core.errors import FormatError, NotFoundError, blame
from h2go_core.harness import Harness


class Planner:
    def __init__(
        self,
        source: Harness,
        target: Harness,
        directory: Path,
        widen: bool = False,
        others: Iterable[Harness] | None = None,
        is_exact: bool = False,
    ) -> None:
        """`widen` is consent to every gain. `others` may load a copy too; by default, all that are installed.

        With `is_exact`, the directory itself is the project, and no other folder is looked at.
        """
        self._harnesses, self._is_exact = (source, target), is_exact
        target.check_writable()
        self.source, self.target, self.title = config_of(source), config_of(target), target.title
        with blame(source.name):
            project = project_folder(self.source, directory)
        project = directory.resolve() if project and is_exact else project
        self.directory, self.has_project, self.widen = project or directory, project is not None, widen
        self._source = Side(source, self.source, self.directory, self.scopes(self.source))
        self._target = Side(target, self.target, self.directory, self.scopes(self.target))
        self._decider = Decider(self._source, self._target, others)
        self.failures = self._decider.failures
        """The errors of other harnesses' packages. Those could not say what a copy would gain in them."""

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
        for wanted in [scope] if scope else self._source.scopes:
            origin = wanted if wanted in self.source.scopes else "project"
            read = (kind for kind in KINDS if kind in kinds or "plugin" in kinds)
            for item in (item for kind in read for item in self._source.items(kind, origin)):
                destination = self._nearest(to or wanted)
                # A plugin stands for its items, and is a step itself only where something of it stays behind.
                if (item.kind in kinds or item.plugin) and (item.kind != "plugin" or item.problem):
                    chosen.append((item, origin, destination, destination == to))
        steps = self._steps(chosen, first)
        if self.has_project and scope != "user" and not self._is_exact:
            steps += self._nested(scope, kinds, {step.item.path for step in steps})
        return steps

    def _nested(self, scope: Scope | None, kinds: list[Kind], known: set[Path]) -> Iterator[Step]:
        """What the project's other folders hold, less the files that are `known`."""
        for folder in nested.folders(self._harnesses[0], self.directory):
            try:
                planner = Planner(*self._harnesses, folder, widen=True, others=(), is_exact=True)
                scopes = [scope] if scope else [each for each in self.source.scopes if each != "user"]
                # Nothing is written, and with the scope named git is not asked.
                steps = [step for each in scopes for step in planner.plan(each, planner._nearest(each), kinds)]
            except FormatError:  # A run for that folder says what is wrong.
                steps = [Step(Setting(name="(unreadable)", path=folder), "project", "project", "skipped")]
            steps = [step for step in steps if step.item.path.is_relative_to(folder) and step.item.path not in known]
            known |= {step.item.path for step in steps}
            yield from (nested.left_behind(step, folder, self.directory) for step in steps)

    def for_session(self, used: list[Agent]) -> list[Step]:
        """What the target lacks at every scope: the project's servers and agents, and the agents that a session used.

        `used` has a stub for each of those, which stands in where the source has no definition.
        """
        observed = {key(agent): agent for agent in used}
        found: list[tuple[Item, Scope]] = [
            (item, scope)
            for scope in self._source.scopes
            if scope != "user" or used
            for item in (*self._source.items("server", scope), *self._source.items("agent", scope))
            if scope != "user" or key(item) in observed
        ]
        known = {key(item) for item, _ in found} | {("agent", name) for name in self.source.built_in_agents}
        found += [(agent, "project" if self.has_project else "user") for agent in used if key(agent) not in known]
        chosen = []
        for item, scope in found:
            if stubs.is_stub(item) and key(item) in observed:  # A session shows more of it than a list of names does.
                item = replace(item, prompt=observed[key(item)].prompt)
            if not self._target.has_namesake(item):
                chosen.append((item, scope, self._nearest(scope), False))
        return [step for step in self._steps(chosen) if step.status not in ("present", "shared")]

    def step(self, item: Item, origin: Scope, scope: Scope, is_named: bool = False) -> Step:
        """`is_named` says that the user chose this scope for it."""
        return self._settled([self._decider.step(item, origin, scope, is_named)])[0]

    def _steps(self, chosen: list[Choice], first: Collection[str] = ()) -> list[Step]:
        decide = self._decider.step
        steps = in_rule_order(chosen, decide) if self.target.last_rule_wins else [decide(*each) for each in chosen]
        sizes.cap_scoped_rules(self._target, sorted(steps, key=lambda step: step.item.name not in first))
        return self._settled(steps)

    def _settled(self, steps: list[Step]) -> list[Step]:
        """Weigh the steps against each other, and hold back those that need consent."""
        self._drop_rivals([step for step in steps if step.item.kind not in BY_EFFECT])
        sizes.make_room(self._target, steps)
        steps = count_rules_once(weigh_guards(steps))
        for step in steps:
            if step.gains and not self.widen:
                widened = replace(step)
                step.skip(f"{'; '.join(step.gains)}; --widen allows that")
                step.widened, step.gains = widened, widened.gains
        return steps

    def _nearest(self, scope: Scope) -> Scope:
        return scope if scope in self.target.scopes else "project"

    def _drop_rivals(self, steps: list[Step]) -> None:
        """Of several items that would get one name or one slot, the first stays, since it is the strongest."""
        taken: dict[object, Step] = {}
        for step in (step for step in steps if step.status != "skipped"):
            claims: list[object] = [(edit.path, edit.slot) for edit in step.edits[:1]]
            if step.item.kind != "instructions":
                claims.insert(0, (key(self._decider.renamed(step)), step.scope))
            for claim in claims:
                if (first := taken.setdefault(claim, step)) is not step and step.edits:
                    step.skip(f"the {first.origin} {first.item.kind} {first.item.name} takes its place")
