"""Making any history acceptable to a harness and to every model API, once for all writers.

A writer can rely on this, in child sessions too, for every turn after the native ones:

- A turn has a time, and a prompt with text or media. Times never go back, and are past.
- A reply has a time, and holds at most one reasoning, then at most one text, then calls. No text is blank.
- A call is in the harness's own vocabulary, has an id of 1 to 40 `[A-Za-z0-9_-]` whose first 9 letters and digits
  are unique in the whole tree, and has a result. A failed result has text and no media.
- Media is of a type that the dialect names. Context is not ambient, and is framed: write its text as it is.
- A compaction has a summary, and what follows the last one fits the budget and the limits on media.
- A turn may end on anything, or have no steps. The last one usually ends on context, h2go's briefing, which a writer
  also shows on the screen; see `markers.briefing_in`. Resuming must not make the harness invent a reply to it.
"""

from h2go_core.errors import EmptySessionError
from h2go_core.jsonl import encode
from h2go_core.model import Compaction, Context, Session
from h2go_core.notices import Notices
from h2go_core.prepare.briefing import Handoff, briefing
from h2go_core.prepare.fit import fit, keep_prompts
from h2go_core.prepare.repair import Repair, close
from h2go_core.tools.dialect import Dialect
from h2go_core.transcript import markers


def prepare(
    session: Session,
    target: Dialect,
    notices: Notices,
    budget: int,
    native_turns: int = 0,
    handoff: Handoff | None = None,
) -> Session:
    """The first `native_turns` turns are already the target's, and pass untouched. `session` is never changed."""
    if not any(turn.prompt or turn.steps for turn in session.turns):
        raise EmptySessionError(f"Session {session.id or session.title} is empty: it holds no messages to convert.")
    handoff = handoff or Handoff()
    repair = Repair(target, notices, handoff.authors[-1] if handoff.authors else "The agent")
    copy = repair.session(session, native_turns)
    note = briefing(session, handoff, is_foreign=session.harness not in ("", target.name))
    rules = [Context(markers.frame(markers.note(handoff.rules)))] if handoff.rules else []
    closing = [Context(markers.frame(markers.briefing(note)))] if note else []
    reserved = sum(len(encode(step.text)) for step in rules + closing)
    if handoff.keeps_prompts:
        keep_prompts(copy.turns, native_turns, budget)
    fit(copy, notices, budget, native_turns, reserved, handoff.numbers, handoff.reference, target.max_base64)
    converted = copy.turns[native_turns:]
    if handoff.has_rules and not any(type(step) is Compaction for turn in converted for step in turn.steps):
        rules = []
    close(converted, rules + closing)
    inner = Notices()
    for child in repair.children:
        fit(child, inner, budget, 0)
        close(child.turns, [])
    for notice in inner:
        if notice.is_loss:  # How a subagent's history was fitted does not bear on the conversation that goes on.
            notices.add(notice.kind, f"{notice.message}, in a subagent's session", notice.count)
    return copy
