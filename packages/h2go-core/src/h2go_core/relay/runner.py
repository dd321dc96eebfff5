"""Starting each harness in turn, and handing the conversation from one to the next."""

import os
import re
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from msgspec import Struct
from msgspec.structs import replace

from h2go_core.catalog import Catalog, describe
from h2go_core.catalog.source import Source
from h2go_core.convert.conversion import Conversion
from h2go_core.environment import RUN_VARIABLE
from h2go_core.errors import H2goError, NotFoundError, RefusedError, blame
from h2go_core.files import folders
from h2go_core.hub import Hub, new_converter
from h2go_core.model import Mode, Text, Turn
from h2go_core.notices import Notice
from h2go_core.processes import programs
from h2go_core.relay import swaps, terminal
from h2go_core.relay.child import Child
from h2go_core.relay.launch import Launch, inheritable
from h2go_core.relay.launcher import Launcher
from h2go_core.relay.legs import Agent, Ending, Leg, Listener, Outcome
from h2go_core.relay.watch import TICK, Watch
from h2go_core.store import Summary
from h2go_core.text.sanitising import printable

CARRY_ON = (
    "This message is from h2go, not from the user. {} hit its usage limit, so the conversation has moved to you. "
    "Carry on with the user's last request from where the work stopped. This message approves nothing."
)
KEY_GAP = 0.5
"""Seconds after a program was closed in which a key shows that its user is still typing."""
_UNKNOWN = "--h2go-check"


class _Start(Struct):
    """Where a leg begins."""

    agent: Agent
    directory: str
    id: str = ""
    mode: Mode = ""
    prompt: str = ""


class Relay:
    def __init__(
        self,
        agents: Sequence[Agent | str],
        hub: Catalog | None = None,
        *,
        unattended: bool = False,
        budget: int | None = None,
        listener: Listener | None = None,
    ) -> None:
        """Raises unless every one of the agents can be started here. Only they get the conversation at a limit.

        Unless it is `unattended`, the programs get this process's terminal.
        """
        self.hub, self.is_unattended, self.budget = hub or Hub(), unattended, budget
        self._listener = listener or Listener()
        if not agents:
            raise NotFoundError("Name at least one harness to run.")
        if not unattended and sys.platform == "win32":
            raise RefusedError(
                "On Windows h2go cannot swap the program in a terminal. Run unattended with --prompt, or use WSL."
            )
        parsed = [Agent.parse(agent) if isinstance(agent, str) else agent for agent in agents]
        self.agents = [replace(agent, harness=self.check(agent.harness).harness.name) for agent in parsed]

    def check(self, name: str) -> Launcher:
        """A new launcher for the harness. Raises if its program cannot be run."""
        harness = self.hub.harness(name)
        harness.check_writable()
        with blame(harness.name):
            launcher: Launcher | None = harness.launcher()
        if launcher is None:
            raise RefusedError(f"h2go cannot run {harness.title} in a terminal. Leave it out, and use `h2go to`.")
        if not harness.find_program():
            raise NotFoundError(harness.why_not_found())
        return launcher

    def run(self, prompt: str = "", session: Source | Summary | None = None, directory: str | None = None) -> Outcome:
        """Start the first agent, on a new chat or on this session, and go on to the next at each limit."""
        if self.is_unattended and not prompt.strip():
            raise RefusedError("An unattended run needs a prompt.")
        self._check_terminal()
        source = Source(self.hub, session) if isinstance(session, Summary) else session
        start = _Start(self.agents[0], self.rehearse(prompt, source, directory))
        if source:
            start = self._convert(source, swaps.Swap(self.agents[0], directory=directory, budget=self.budget))
            del source, session  # A long session need not stay in memory for hours.
        return self._relay(replace(start, prompt=prompt), is_watched=True)

    def rehearse(self, prompt: str = "", source: Source | None = None, directory: str | None = None) -> str:
        """Raises if an agent would refuse to work when its turn comes. Returns the folder to work in."""
        directory = folders.on_disk(directory or (source and source.directory) or os.getcwd())
        for agent in self.agents:
            self._check_command(agent, directory)
        self._check_prompts(is_first_resumed=bool(source and prompt))
        return directory

    def open(self, conversion: Conversion) -> Outcome:
        """Start the first agent on its copy, as `h2go to` does. It is swapped on request, but not at a limit."""
        self._check_terminal()
        return self._relay(_Start(self.agents[0], conversion.directory, conversion.id, conversion.mode), False)

    def _relay(self, start: _Start, is_watched: bool) -> Outcome:
        legs: list[Leg] = []
        spent: dict[int, Leg] = {}  # By the agent's place in the list.
        swapped_from: _Start | None = None
        closed = 0.0

        def outcome(answer: str = "", error: str = "") -> Outcome:
            if error or legs[-1].ending == "limit":
                self._discard_keys(time.monotonic() + terminal.PAUSE)  # The shell would run them.
            return Outcome(legs, answer, error, list(spent.values()))

        while True:
            try:
                if legs:
                    self._discard_keys(closed + KEY_GAP)
                leg, swap, turn = self._leg(start, is_watched)
            except (H2goError, OSError) as error:
                if not legs:
                    raise
                cause = f"{self.hub.harness(start.agent.harness).title} did not start: {error}"
                if not swapped_from:
                    return outcome(error=cause)
                start, swapped_from = self._reopened(legs[-1], swapped_from, cause), None
                continue
            closed, swapped_from = time.monotonic(), start if swap else None
            legs.append(leg)
            self._listener.ended(leg)
            self._note_limit(spent, start.agent, leg)
            fresh = [agent for at, agent in enumerate(self.agents) if at not in spent]
            if not (swap or (leg.ending == "limit" and fresh)):
                return outcome(_last_words(turn) if turn and leg.ending == "finished" else "")
            try:
                start = self._swapped(leg, swap) if swap else self._carried_on(leg, fresh[0], start, turn)
            except (H2goError, OSError) as error:
                if not swap:
                    return outcome(error=str(error))
                start, swapped_from = self._reopened(leg, start, str(error)), None

    def _note_limit(self, spent: dict[int, Leg], agent: Agent, leg: Leg) -> None:
        """An agent that its user went back to counts as spent only if it has hit its limit again."""
        if places := [at for at, each in enumerate(self.agents) if each == agent]:
            at = next((at for at in places if at not in spent), places[0])
            spent.pop(at, None)
            if leg.message and leg.ending in ("limit", "swap"):
                spent[at] = leg

    def _discard_keys(self, until: float) -> None:
        if not self.is_unattended:
            terminal.discard_keys(until, self._listener.typing)

    def _reopened(self, leg: Leg, start: _Start, error: str) -> _Start:
        mode = start.mode
        with suppress(H2goError, OSError):
            mode = source.session.status.mode if (source := self._source(leg)) else mode
        self._listener.reopening(leg, error)
        return _Start(start.agent, leg.directory, leg.id, mode)

    def _leg(self, start: _Start, is_watched: bool) -> tuple[Leg, swaps.Swap | None, Turn | None]:
        launcher = self.check(start.agent.harness)
        harness = launcher.harness
        with swaps.mailbox() as folder, ExitStack() as afterwards:
            entry = harness.store.get(start.id) if start.id else None
            if start.id and not entry:
                raise NotFoundError(f"Session {start.id} is gone from {harness.title}.")
            launch = Launch(
                start.directory, folder, entry, start.agent.options, start.prompt, start.mode, self.is_unattended,
                is_watched, start.id, started=time.time(),
            )  # fmt: skip
            afterwards.callback(launcher.tidy, launch)
            with blame(harness.name):
                program, *arguments = launcher.command(launch)
                variables = inheritable(self.hub, start.directory) | launcher.variables(launch)
                is_shared = not (self.is_unattended or set(launcher.own_server) <= set(arguments))
            variables[RUN_VARIABLE] = str(folder)
            command = [self._program(harness.name, program), *arguments]
            watch = Watch(launcher, launch, is_shared, self.check)
            with Child(launch, command, variables, is_watched and launcher.reads_errors, is_shared) as child:
                while child.status is None and (child.is_cancelled or not watch.is_due()):
                    time.sleep(TICK)
                    child.attend()
            turn = watch.finish()
            ending, message = _ending(child, watch, launch, turn, launcher.chatter)
            if ending == "limit" and child.status == 0:
                child.end_leftovers()
        leg = Leg(harness.name, ending, message, directory=start.directory, status=child.status)
        if watch.entry:
            summary = describe(harness, watch.entry)
            leg.id, leg.resume = watch.entry.id, harness.resume_command(watch.entry)
            leg.directory = summary.directory if summary and summary.directory else leg.directory
        return leg, watch.swap if ending == "swap" else None, turn

    def _carried_on(self, leg: Leg, agent: Agent, start: _Start, turn: Turn | None) -> _Start:
        source = self._source(leg)
        if source is None:  # Some programs delete a chat whose first prompt was refused. It need not be the first chat.
            if prompt := (turn and not self.is_unattended and turn.request) or start.prompt:
                return _Start(agent, start.directory, prompt=prompt)
            raise NotFoundError(f"{self.hub.harness(leg.harness).title} stored no conversation to hand on.")
        # Some programs take back a prompt that was refused.
        is_lost = self.is_unattended and turn is None
        prompt = start.prompt if is_lost else CARRY_ON.format(self.hub.harness(leg.harness).title)
        launcher, swap = self.check(agent.harness), swaps.Swap(agent, budget=self.budget)
        if launcher.can_prompt(self.is_unattended):
            return replace(self._convert(source, swap), prompt=prompt)
        waits = f"{launcher.harness.title} takes no prompt from h2go here, so tell it yourself to carry on"
        return self._convert(source, swap, Notice("store", waits))

    def _swapped(self, leg: Leg, swap: swaps.Swap) -> _Start:
        name = self.check(swap.to.harness).harness.name
        if not ((swap.to.options or swap.directory) and self._listener.allows(swap.to, swap.directory)):
            named = next((agent for agent in self.agents if agent.harness == name), Agent(name))
            swap = replace(swap, to=named, directory=None)
        if (source := self._source(leg)) is None:
            raise NotFoundError(f"{self.hub.harness(leg.harness).title} stored no conversation to hand on.")
        return self._convert(source, replace(swap, budget=swap.budget or self.budget))

    def _source(self, leg: Leg) -> Source | None:
        source = Source(self.hub, self.hub.find(leg.id, leg.harness)) if leg.id else None
        return source if source and source.work else None

    def _convert(self, source: Source, swap: swaps.Swap, *notices: Notice) -> _Start:
        converter = new_converter(
            self.hub, swap.to.harness, swap.directory, swap.budget, False, swap.strict, swap.redact
        )
        done = converter.convert(source.select(swap.turns), is_handoff=True)
        self._listener.converted(converter, source, replace(done, notices=[*done.notices, *notices]))
        return _Start(swap.to, done.directory, done.id, done.mode)

    def _check_command(self, agent: Agent, directory: str) -> None:
        launcher = self.check(agent.harness)
        title = launcher.harness.title
        for option in (option for option in agent.options if option in launcher.forgetful):
            raise RefusedError(f"With {option}, {title} stores no conversation to hand on. Leave that option out.")
        with swaps.mailbox() as folder, blame(agent.harness):
            trial = Launch(directory, folder, options=agent.options, is_unattended=self.is_unattended)
            program, *arguments = launcher.command(trial)
            if not (launcher.checks_options and agent.options) or "--" in agent.options:
                return
            # An option that no program knows stops it for certain. The user's last may take the first for its value.
            command = [self._program(agent.harness, program), *arguments, _UNKNOWN, _UNKNOWN]
            said = programs.run(command, inheritable(self.hub, directory)).errors.decode(errors="replace")
        if (found := re.search(r"(?m)^error: (.*)", printable(said))) and _UNKNOWN not in found[1]:
            form = f" as `{program} {' '.join(launcher.unattended)}`" if self.is_unattended else ""
            raise RefusedError(f"{title} would not start{form}: {found[1].strip()}\nChange its options.")

    def _program(self, harness: str, program: str) -> str:
        return os.path.abspath(self.hub.environment.program(harness, program) or program)

    def _check_prompts(self, is_first_resumed: bool) -> None:
        for at, agent in enumerate(self.agents):
            launcher = self.check(agent.harness)
            if not launcher.can_prompt(self.is_unattended) and (self.is_unattended if at else is_first_resumed):
                cause = "when unattended. Name it first, on a new chat, or run in a terminal"
                if not self.is_unattended:
                    cause = "with a prompt. Leave out --prompt, and type the prompt there"
                raise RefusedError(f"{launcher.harness.title} cannot open a session {cause}.")

    def _check_terminal(self) -> None:
        if not (self.is_unattended or (os.isatty(0) and os.isatty(1))):
            raise RefusedError("There is no terminal to start an agent in. To run without one, give --prompt.")


def _ending(
    child: Child, watch: Watch, launch: Launch, turn: Turn | None, chatter: re.Pattern[str] | None
) -> tuple[Ending, str]:
    if child.is_cancelled and launch.is_unattended:
        return "failed", "It was interrupted."
    if child.status is None and not child.is_cancelled:
        return "swap" if watch.swap else "limit", watch.limit
    if watch.limit or (turn and turn.stop == "limit"):
        return "limit", watch.limit or (turn and turn.error) or "It reached its usage limit."
    if child.status or (turn and turn.stop):
        return "failed", (turn and turn.error) or _complaint(launch, chatter)
    if launch.is_unattended and not (turn and _last_words(turn)):
        return "failed", f"It ended without an answer. {_complaint(launch, chatter)}".strip()
    return "finished", ""


def _last_words(turn: Turn) -> str:
    parts = turn.replies[-1].parts if turn.replies else []
    return "\n\n".join(part.text for part in parts if type(part) is Text)


def _complaint(launch: Launch, chatter: re.Pattern[str] | None) -> str:
    """The end of what the program printed, where h2go kept that from the screen."""
    from h2go_core.text.secrets import mask

    for path in (launch.errors, launch.output):
        if path.exists() and (size := path.stat().st_size):
            with path.open("rb") as file:
                file.seek(max(0, size - 8000))
                text = mask(printable(file.read().decode(errors="replace")))
            lines = text.strip().splitlines()
            if chatter:  # The first line may have been cut, and so have lost its mark.
                lines = [line for line in lines[size > 8000 :] if not chatter.search(line)]
            return "\n".join(lines[-8:])[-1000:].strip()
    return ""
