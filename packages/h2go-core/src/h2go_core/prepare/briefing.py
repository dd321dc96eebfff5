"""The one note that the next model reads last: who did the work, why it stopped, and what is left open."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from h2go_core.jsonl import encode
from h2go_core.model import Json, Session, Text, ToolCall, Turn
from h2go_core.text.titles import headline
from h2go_core.tools import todo_text

MOST_ITEMS = 12
MOST_PLAN = 6_000
"""Characters."""
_STOPS = {
    "limit": "{} stopped at its usage limit{}.",
    "error": "{} stopped on an API error{}.",
    "interrupted": "The user interrupted {}{}.",
}
_MODES = {
    "plan": "The chat is in plan mode: read and plan, but do not edit or change anything until the user approves.",
    "read_only": "The chat is read-only: do not edit files or change anything unless the user allows it.",
}
_UNRESTRICTED = "The chat is no longer in plan mode or read-only, as an earlier note said."


class Handoff(Struct, frozen=True):
    """What the converter knows of a move, and the session does not."""

    authors: tuple[str, ...] = ()
    """The titles of the harnesses that did the work, the latest last."""
    old_directory: str = ""
    is_working: bool = False
    """Whether the source's agent is still in its turn."""
    rules: str = ""
    """Project instructions and memory that the target will not load."""
    has_rules: bool = False
    """Whether the model still gets those very rules from among the native turns."""
    numbers: tuple[int, ...] = ()
    """Each turn's number in the source. A fork may divide the turns differently."""
    reference: str | None = None
    """The source as `h2go show` takes it, quoted. By default its harness and id."""
    keeps_prompts: bool = False
    """Whether the source's model still got the user's prompts after a compaction."""
    was_restricted: bool = False
    """Whether the native turns hold an earlier note that forbade edits."""


def briefing(session: Session, handoff: Handoff, is_foreign: bool) -> str:
    """Empty if there is nothing to say. `session` is as it was read, but for its new folder."""
    last, status = session.turns[-1], session.status
    agent = handoff.authors[-1] if handoff.authors else session.harness if is_foreign else "The agent"
    lines = []
    if is_foreign:
        others = f" ({', '.join(handoff.authors)})" if handoff.authors else f" ({session.harness})"
        lines.append(
            f"This conversation was moved here from another coding agent{others}. "
            "Carry on from it, and use only the tools that you are offered now."
        )
    if part := session.part:
        from h2go_core.transcript import ranges

        lines.append(
            f"This is only part of a conversation: {ranges.describe(part.first, part.last)} of {part.of}."
            + " Earlier turns are left out, so ask about what you lack." * (part.first > 1)
            + " Later turns are left out, and may have changed files." * (part.last < part.of)
        )
    pending = [call for call in last.calls if call.result is None]
    questions = [text for call in pending if call.kind == "question" for text in _questions(call.arguments)]
    is_waiting = bool(questions or status.proposal)
    lines.append(_ending(last, agent, handoff.is_working and not is_waiting, is_waiting))
    if handoff.old_directory and handoff.old_directory != session.directory:
        lines.append(
            f"The project was in {handoff.old_directory} and is now in {session.directory}; older paths differ."
        )
    lines.append(_MODES.get(status.mode, _UNRESTRICTED if handoff.was_restricted else ""))
    unfinished = [call for call in pending if call.kind != "question" and not status.proposal]
    lines += _section(
        "These calls may still be running, or may have half finished. Check before you repeat one:",
        map(_call, unfinished),
    )
    lines += _section("These background jobs will never report here:", (headline(job, 200) for job in status.jobs))
    if status.plan and not status.proposal:
        lines.append(f"The plan that the user approved:\n{_clipped(status.plan)}")
    todos = [item for item in session.todos() if item.get("status") not in ("completed", "cancelled")]
    lines += _section("Open to-dos:", (_todo(item) for item in todos))
    if status.proposal:
        lines.append(f"The user has not yet approved this plan:\n{_clipped(status.proposal)}")
    lines += _section("The user has not yet answered this, and the next prompt may be the answer:", questions)
    return "\n".join(filter(None, lines))


def _ending(last: Turn, agent: str, is_working: bool, is_waiting: bool) -> str:
    replies = last.replies
    is_answered = bool(replies) and isinstance(replies[-1].parts[-1], Text)
    when = "" if is_answered else ", in the middle of the task" if replies else ", before answering the last prompt"
    if stop := last.stop or ("error" if last.error else ""):
        return _STOPS[stop].format(agent, when)
    if is_working:
        return f"{agent} was still working when this copy was made, and may have changed files since."
    return "" if is_answered or is_waiting or not last.request else f"{agent} stopped{when.removeprefix(',')}."


def _section(heading: str, items: Iterable[str]) -> list[str]:
    found = [f"- {item}" for item in items]
    more = [f"- and {len(found) - MOST_ITEMS} more"] if len(found) > MOST_ITEMS else []
    return [heading, *found[:MOST_ITEMS], *more] if found else []


def _questions(arguments: Json) -> Iterator[str]:
    for question in (item for item in arguments["questions"] if isinstance(item, dict)):
        options = question.get("options")
        labels = (
            [str(o.get("label") if isinstance(o, dict) else o) for o in options] if isinstance(options, list) else []
        )
        choices = f" (Options: {'; '.join(labels)})" if labels else ""
        yield headline(f"{question.get('question')}{choices}", 800)


def _call(call: ToolCall) -> str:
    subject = next((call.arguments[key] for key in ("command", "path", "description") if key in call.arguments), None)
    return headline(f"{call.name}: {subject or encode(call.input).decode()}", 200)


def _todo(item: Json) -> str:
    text = todo_text({**item, "content": headline(str(item.get("content")), 200)})
    return text + (" (in progress)" if item.get("status") == "in_progress" else "")


def _clipped(plan: str) -> str:
    return plan.strip() if len(plan) <= MOST_PLAN else f"{plan[:MOST_PLAN]}… (the rest is earlier in the conversation)"
