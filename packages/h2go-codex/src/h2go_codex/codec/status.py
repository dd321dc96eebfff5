"""Where the work stands at the end of a thread: its mode, its plan and what still runs in the background."""

import re
from typing import Any, Literal

from h2go_codex.codec.records import DisplayItem, Settings
from h2go_core.model import Mode, Result, Status, ToolCall, Turn

_APPROVALS = ("Implement the plan.", "PLEASE IMPLEMENT THIS PLAN")
"""The prompts that the terminal and the app send when the user accepts a plan."""
_LIMITS = ("usage_limit_exceeded", "rate_limit_exceeded", "session_budget_exceeded")
_KILLED = (-1, 137)
"""The exit codes of a killed process, outside and inside the sandbox."""
_RUNNING = re.compile(r'(?:Process running with session ID |\{(?=.*"wall_time_seconds").*?"session_id":)(\d+)')


def is_limit(cause: Any) -> bool:
    """`cause` is an error's `codex_error_info`: a word, or an object that holds the HTTP status."""
    if isinstance(cause, dict):
        return any(isinstance(inner, dict) and inner.get("http_status_code") == 429 for inner in cause.values())
    return isinstance(cause, str) and (cause in _LIMITS or cause.endswith("spend_limit_exceeded"))


class Tracker:
    """Follows a rollout's records as the reader passes them."""

    def __init__(self) -> None:
        self.is_in_turn = False
        self._trigger: str | None = None
        self._is_planning = False
        self._read_only: Literal["no", "new", "chosen", "imposed"] = "no"
        """A read-only sandbox is "imposed" if `codex exec` or h2go's plan mode set it. The next turn tells which."""
        self._processes: dict[str, str] = {}
        self._killed: set[str] = set()
        self._ended: set[str] = set()

    def start_copy(self, mode: str) -> None:
        self._is_planning = mode == "plan"
        self._read_only = "imposed" if mode == "plan" else "chosen" if mode else "no"

    def start_turn(self, trigger: str | None) -> None:
        self.is_in_turn, self._trigger = True, trigger
        self._ended |= self._killed

    def apply(self, settings: Settings, *, is_of_turn: bool) -> None:
        match settings.collaboration_mode:
            case {"mode": mode}:
                self._is_planning = mode == "plan"
            case _:
                self._is_planning = False
        if not settings.is_read_only:
            self._read_only = "no"
        elif self._read_only in ("no", "new"):
            # Before turns named their trigger, `codex exec` never asked for approval.
            is_exec = self._trigger == "exec" if self._trigger else settings.approval_policy == "never"
            self._read_only = "new" if not is_of_turn else "imposed" if is_exec else "chosen"

    def note_output(self, call: ToolCall, result: Result) -> None:
        if call.name == "write_stdin":
            if not _RUNNING.match(result.output):
                self._ended.add(str(call.input.get("session_id")))
        elif running := _RUNNING.match(result.output):
            self._processes.setdefault(running[1], str(call.arguments.get("command") or call.input.get("input")))

    def note_end(self, entry: DisplayItem) -> None:
        """Quitting kills a process without telling the model, so that one counts until the thread goes on."""
        (self._killed if entry.exit_code in _KILLED else self._ended).add(str(entry.process_id))

    def status(self, turns: list[Turn], agents: list[str]) -> Status:
        """`agents` are the tasks of the subagents that have not finished."""
        mode: Mode = "plan" if self._is_planning else "read_only" if self._read_only in ("new", "chosen") else ""
        approved = (at for at in range(len(turns) - 1, 0, -1) if turns[at].request.startswith(_APPROVALS))
        plan = next((plan for at in approved if (plan := _proposed(turns[at - 1]))), "")
        proposal = _proposed(turns[-1]) if turns and self._is_planning else ""
        commands = [command for id, command in self._processes.items() if id not in self._ended]
        return Status(mode, plan, proposal, (*commands, *agents))


def _proposed(turn: Turn) -> str:
    _, found, rest = turn.answer.rpartition("<proposed_plan>")
    return rest.partition("</proposed_plan>")[0].strip() if found else ""
