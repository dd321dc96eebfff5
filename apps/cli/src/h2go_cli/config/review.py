"""Showing planned config item by item, asking, and copying."""

import sys
from collections import Counter

import click
from msgspec import Struct

from h2go_cli import output
from h2go_core.config.apply import Copier, copying
from h2go_core.config.plan import Planner
from h2go_core.config.plan.steps import Step
from h2go_core.hub import Hub
from h2go_core.text.sanitising import one_line

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_NOUNS = {"instructions": "instruction file", "permission": "permission rule", "memory": "memory folder"}
_WORDS = {
    "copied": "copied",
    "replaced": "replaced",
    "new": "would be copied",
    "differs": "would be replaced",
    "kept": "kept as it is there; it differs, and --overwrite replaces it",
    "declined": "not copied",
    "present": "already there",
    "shared": "already loaded from the same file",
    "skipped": "skipped",
    "broken": "cannot be read",
}


class _Initials(click.Choice[str]):
    """Takes the start of a choice for the whole."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        whole = next((choice for choice in self.choices if choice.startswith(value.lower())), value)
        return super().convert(whole, param, ctx)


class Review(Struct):
    hub: Hub
    planner: Planner
    yes: bool = False
    overwrite: bool = False
    dry_run: bool = False
    as_json: bool = False
    choose_scope: bool = False
    """Ask where each item goes, and take answers from standard input even if that is no terminal."""

    def run(self, steps: list[Step]) -> None:
        can_ask = self.choose_scope or (sys.stdin.isatty() and sys.stderr.isatty())
        lacks_terminal = not (self.yes or self.dry_run or can_ask)
        self.dry_run |= lacks_terminal
        outcomes: Counter[str] = Counter()
        left: dict[str, Counter[str]] = {}
        for failure in self.planner.failures:
            output.say(f"{one_line(failure)} What a copy could do in that harness is not checked.", fg="yellow")
        with copying(self.hub) as copier:
            try:
                for step in steps:
                    step, outcome = self._settle(step, copier)
                    outcomes[outcome] += 1
                    if outcome in ("skipped", "broken", "kept", "declined"):
                        reason = step.shared_reason or step.reason or _WORDS[outcome]
                        left.setdefault(reason, Counter())[step.item.kind] += 1
            finally:  # After Ctrl-C too, what was copied stays copied.
                if done := outcomes["copied"] + outcomes["replaced"]:
                    items = output.count(done, "item")
                    output.say(f"\nCopied {items} to {self.planner.title}. `h2go undo` takes that back.", bold=True)
                if copier.backups.exists():
                    output.say(f"Backups of the changed files are in {copier.backups}")
        if not steps:
            output.say("There is nothing to copy. `h2go config list` shows what each harness has.")
        if (planned := outcomes["new"] + outcomes["differs"]) and not lacks_terminal:
            output.say(f"\nWould copy {output.count(planned, 'item')} to {self.planner.title}. Nothing was written.")
        if steps:
            _count_what_stayed(left, len(steps))
        if self.choose_scope:
            output.say("`h2go config copy` also takes permission rules, hooks, plugins' items and memory.")
        if lacks_terminal and planned:
            raise click.ClickException("There is no terminal to ask in. Nothing was copied; add --yes to go ahead.")
        if outcomes["broken"]:
            raise click.ClickException(f"{output.count(outcomes['broken'], 'item')} could not be read.")

    def _settle(self, step: Step, copier: Copier) -> tuple[Step, str]:
        asks = not (self.yes or self.dry_run)
        if self.choose_scope and step.status == "skipped" and step.is_private:
            step = self.planner.step(step.item, step.origin, "user")
            (step.widened or step).notes.append("it comes from a private file, and git would commit the project's")
        if asks:
            step = step.widened or step
        outcome: str = step.status
        if step.edits:
            self._preview(step)
            if step.status == "differs" and not asks and not self.overwrite:
                outcome = "kept"
            elif not self.dry_run:
                step, outcome = self._ask(step) if asks else (step, "")
                if not outcome:
                    copier.apply(step)
                    outcome = "copied" if step.status == "new" else "replaced"
        self._report(step, outcome)
        return step, outcome

    def _ask(self, step: Step) -> tuple[Step, str]:
        """The step as the user wants it, and its outcome if it is not to be applied."""
        if self.choose_scope:
            scopes = [s for s in self.planner.scopes(self.planner.target) if s != "local" or step.item.kind == "server"]
            choices = _Initials([*scopes, "skip"], case_sensitive=False)
            answer = click.prompt(f"Copy {_title(step)} to which scope?", "skip", type=choices, err=True)
            if answer == "skip":
                return step, "declined"
            if answer != step.scope:
                step = self.planner.step(step.item, step.origin, next(s for s in scopes if s == answer), is_named=True)
                step = step.widened or step
                if step.status == "differs":
                    self._preview(step)
            if not step.edits:
                return step, step.status
        needs_consent = step.gains and not self.planner.widen
        if step.status == "differs":
            agreed = click.confirm(f"Replace {self.planner.title}'s {_title(step)}?", False, err=True)
        else:
            agreed = bool(self.choose_scope or needs_consent) or click.confirm(f"Copy {_title(step)}?", True, err=True)
        if agreed and needs_consent:
            output.say(f"The copy of {_title(step)} could do more than the original:", fg="red")
            for gain in step.gains:
                output.say(f"  - {one_line(gain)}", fg="red")
            agreed = click.confirm(f"Copy {_title(step)} with these wider rights?", False, err=True)
        return step, "" if agreed else "declined"

    def _preview(self, step: Step) -> None:
        if not self.as_json:
            output.say(f"\n{_title(step)}", bold=True)
            show_changes(step)
            for gain in step.gains if self.planner.widen else ():
                output.say(f"  ! {one_line(gain)}", fg="red")

    def _report(self, step: Step, outcome: str) -> None:
        if self.as_json:
            about = {"kind": step.item.kind, "name": step.item.name, "scope": step.origin, "to_scope": step.scope}
            paths = [str(edit.path) for edit in step.edits]
            result = {"action": outcome, "reason": step.reason, "notes": step.notes, "gains": step.gains}
            output.record(about | result | {"paths": paths})
        else:
            scope = step.scope if step.origin == step.scope else f"{step.origin} to {step.scope}"
            reason = f": {one_line(step.reason)}" if step.reason else ""
            output.result(f"{_title(step)} ({scope}): {_WORDS[outcome]}{reason}")
            for note in step.notes if outcome == "shared" else ():
                output.say(f"  ! {one_line(note)}", fg="yellow")


def show_changes(step: Step) -> None:
    for line in step.diff:
        output.say(line, fg=_COLOURS.get(line[:1]))
    for note in step.notes:
        output.say(f"  ! {one_line(note)}", fg="yellow")


def _count_what_stayed(left: dict[str, Counter[str]], total: int) -> None:
    """`left` has the number of each kind by reason."""
    number = sum(kinds.total() for kinds in left.values())
    output.say(f"\n{number} of {output.count(total, 'item')} stayed behind{':' if left else '.'}", bold=bool(left))
    for reason, kinds in sorted(left.items(), key=lambda pair: -pair[1].total()):
        counts = ", ".join(output.count(count, _NOUNS.get(kind, kind)) for kind, count in kinds.items())
        output.say(f"  {counts}: {one_line(reason)}")


def _title(step: Step) -> str:
    return f"{step.item.kind} {one_line(step.item.name)}"
