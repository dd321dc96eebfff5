"""Whether the next provider would be sent a credential. The budget bounds what is looked at, not the session."""

from collections.abc import Iterator

from h2go_core.jsonl import encode
from h2go_core.model import Compaction, Context, Media, ToolCall, Turn
from h2go_core.text import secrets
from h2go_core.text.sanitising import one_line

_LEAD = 40


def first_credential(turns: list[Turn]) -> str:
    """Of prepared turns: a few words up to a credential that the model gets, with that masked. Empty if none."""
    text = "\n".join(_sent(turns))
    for start, _ in secrets.spans(text)[:1]:
        return one_line(text[max(start - _LEAD, 0) : start].rpartition("\n")[2] + secrets.MASK)
    return ""


def _sent(turns: list[Turn]) -> Iterator[str]:
    """From the end back to the last compaction. The model never gets a subagent's transcript."""
    for turn in reversed(turns):
        for step in reversed(turn.steps):
            if isinstance(step, Compaction):
                yield step.summary
                return
            for part in [step] if isinstance(step, Context) else step.parts:
                if isinstance(part, ToolCall):
                    yield encode(part.input).decode()
                    yield part.result.for_model if part.result else ""
                else:
                    yield part.text
        yield from (part.text for part in turn.prompt if not isinstance(part, Media))
