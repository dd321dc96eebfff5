"""Telling what was typed from what Copilot added for the model."""

import re
from collections.abc import Iterator

from h2go_copilot.codec.records import UserMessage
from h2go_core.model import Context

_AMBIENT = re.compile(
    r"<(current_datetime|(?:system[_-]|context_window_)?reminder|\w+_changed_notice|sql_tables"
    r"|(?:plan|autopilot)_mode|(?:agent|skills)_instructions)>"
)


def is_prompt(message: UserMessage) -> bool:
    """Whether a person, a schedule or another agent said it. Copilot's own messages have other sources."""
    source = message.source or "user"
    return not message.is_autopilot_continuation and source.startswith(("user", "agent-", "command-", "schedule-"))


def additions(message: UserMessage) -> Iterator[Context]:
    """Attached files, selections and the expansion of a command."""
    sent = message.transformed_content or ""
    if sent.startswith("<current_datetime>"):
        sent = sent.partition("</current_datetime>")[2].replace("\n[[PLAN]] ", "\n", 1)
    # The typed text goes first, so that tags in it stay its own. An expansion stands in its place.
    added = without_ambient(f"\n{sent}\n".replace(f"\n{message.content}\n", "\n", 1))
    if added:
        yield Context(added)
    for item in message.attachments or ():
        text = item.text or item.url or item.path
        if text and not (item.asset_id or item.data) and text not in sent:
            yield Context(f"Attached: {item.display_name or ''}\n{text}")


def without_ambient(text: str) -> str:
    """Without the clock, the reminders and the news of modes and tools, of which every harness has its own."""
    kept, at = [], 0
    while (opening := _AMBIENT.search(text, at)) and (end := text.find(f"</{opening[1]}>", opening.end())) >= 0:
        kept.append(text[at : opening.start()])
        at = end + len(opening[0]) + 1
    return "".join([*kept, text[at:]]).strip()
