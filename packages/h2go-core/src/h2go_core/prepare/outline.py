"""What a turn consists of, as lines of plain text from which a digest chooses."""

from collections.abc import Iterator

from h2go_core import files
from h2go_core.jsonl import encode
from h2go_core.model import Compaction, Context, Media, Reply, Text, ToolCall, Turn
from h2go_core.text.sanitising import printable
from h2go_core.text.titles import headline
from h2go_core.tools import patches
from h2go_core.transcript import markers

Order = tuple[int, int, int]
"""Where a line stands in its turn: the step (-1 for the prompt), the part, and 1 for an output after its call."""
Lines = Iterator[tuple[Order, str]]
"""Newest first."""

_SUBJECTS = ("command", "pattern", "path", "url", "query", "description", "name", "task_id", "prompt")
"""The arguments that say what a call was about, best first."""
_CHANGES = ("edit", "write", "patch")
_REMINDERS = ("<system-reminder>", "<system_reminder>", "<reminder")


def prompts(turn: Turn) -> Lines:
    """What the user said: answers to the agent's questions, and the prompt."""
    for order, call in _calls(turn):
        if call.kind == "question" and (reply := _output(call)):
            asked = (str(item.get("question", "")) for item in call.arguments["questions"] if isinstance(item, dict))
            yield order, f"Assistant asked: {' '.join(asked)}\nUser: {reply}"
    attached = [f"[attached: {part.name or part.mime}]" for part in turn.prompt if type(part) is Media]
    if said := " ".join(filter(None, [turn.request, *attached])):
        yield (-1, -1, 0), f"User: {said}"


def answers(turn: Turn) -> Lines:
    return ((order, line) for order, line, is_final in _speech(turn) if is_final)


def remarks(turn: Turn) -> Lines:
    """What the agent said on the way to its answer."""
    return ((order, line) for order, line, is_final in _speech(turn) if not is_final)


def summaries(turn: Turn) -> Lines:
    for at in reversed(range(len(turn.steps))):
        if type(step := turn.steps[at]) is Compaction and step.summary:
            yield (at, 0, 0), f"A summary that was made at this point:\n{step.summary}"


def calls(turn: Turn, directory: str) -> Lines:
    """To-do lists are left out, since only the last one counts and the briefing has it."""
    for order, call in _calls(turn):
        if call.kind not in ("todo", "question"):
            name = call.name if call.kind in ("mcp", "other") else call.kind
            yield order, f"- {name}: {headline(_subject(call, directory), 160)}{_outcome(call)}"


def reports(turn: Turn) -> Lines:
    """The outputs that cannot be had again by looking: why a call failed, and what a subagent found."""
    return _outputs(turn, is_report=True)


def outputs(turn: Turn) -> Lines:
    """All other output and injected text, but for reminders, which were meant for their moment."""
    yield from _outputs(turn, is_report=False)
    steps = [((at, 0, 0), step) for at, step in enumerate(turn.steps)]
    for order, item in [*(((-1, at, 0), part) for at, part in enumerate(turn.prompt)), *steps]:
        if type(item) is Context and not item.ambient:
            text = (markers.unframe(item.text) or item.text).strip()
            if not text.startswith(_REMINDERS):
                yield order, f"Context: {text}"


def changed_files(turn: Turn, directory: str) -> Iterator[str]:
    for call in reversed(turn.calls):
        if call.kind in _CHANGES and not (call.result and call.result.is_error):
            yield from _paths(call, directory)


def _speech(turn: Turn) -> Iterator[tuple[Order, str, bool]]:
    """Each text, and whether it is final: the agent then stopped until something woke it, or said nothing more."""
    is_last = has_stopped = True
    for at in reversed(range(len(turn.steps))):
        if not isinstance(step := turn.steps[at], Reply):
            has_stopped |= type(step) is Context
            continue
        for index in reversed(range(len(step.parts))):
            if type(part := step.parts[index]) is ToolCall:
                has_stopped = False
            elif type(part) is Text:
                yield (at, index, 0), f"Assistant: {part.text}", is_last or has_stopped
                is_last = False


def _calls(turn: Turn) -> Iterator[tuple[Order, ToolCall]]:
    for at in reversed(range(len(turn.steps))):
        if type(step := turn.steps[at]) is Reply:
            for index in reversed(range(len(step.parts))):
                if type(part := step.parts[index]) is ToolCall:
                    yield (at, index, 0), part


def _outputs(turn: Turn, is_report: bool) -> Lines:
    for (at, index, _), call in _calls(turn):
        has_failed = bool(call.result and call.result.is_error)
        if call.kind in ("todo", "question") or (call.kind in ("read", *_CHANGES) and not has_failed):
            continue  # The output only confirms the call, or is a file that may have changed since.
        if (has_failed or call.kind in ("task", "task_output")) == is_report and (output := _output(call)):
            yield (at, index, 1), "    " + printable(output).replace("\n", "\n    ")


def _output(call: ToolCall) -> str:
    output = call.result.output if call.result else ""
    return "" if markers.is_note(output) or output == patches.CONTINUED else output.strip()


def _outcome(call: ToolCall) -> str:
    if call.result is None or call.result.output == markers.NO_RESULT:
        return " (no result)"
    return " (failed)" if call.result.is_error else ""


def _subject(call: ToolCall, directory: str) -> str:
    if call.kind == "read" or call.kind in _CHANGES:
        return ", ".join(_paths(call, directory))
    subject = next((call.arguments[key] for key in _SUBJECTS if call.arguments.get(key)), None)
    return str(subject) if subject else encode(call.input).decode()


def _paths(call: ToolCall, directory: str) -> list[str]:
    paths = patches.paths(call.arguments["patch"]) if call.kind == "patch" else [call.arguments["path"]]
    return [_relative(path, directory) for path in paths]


def _relative(path: str, directory: str) -> str:
    is_inside = directory and files.is_under(path, directory)
    return (path[len(directory) :].lstrip("/\\") or ".") if is_inside else path
