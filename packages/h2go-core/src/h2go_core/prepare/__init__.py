"""Making any history acceptable to a harness and to every model API, once for all writers.

A writer can rely on this, in child sessions too, for every turn after the native ones:

- A turn has a time, and a prompt with text or media. Times never go back, and are past.
- A reply has a time, and holds at most one reasoning, then at most one text, then calls. No text is blank.
- A call is in the harness's own vocabulary, has an id of 1 to 40 `[A-Za-z0-9_-]` whose first 9 letters and digits
  are unique in the whole tree, and has a result. A failed result has text and no media.
- Media is of a type that the dialect names. Context is not ambient, and is framed: write its text as it is.
- A compaction has a summary, and what follows the last one fits the budget and the limits on media.
- The last turn ends on a reply's text. Others may end on anything, or have no steps.
"""

from h2go_core.errors import EmptySessionError
from h2go_core.model import Context, Session
from h2go_core.notices import Notices
from h2go_core.prepare.fit import fit
from h2go_core.prepare.repair import Repair, close
from h2go_core.tools.dialect import Dialect
from h2go_core.transcript import markers


def prepare(session: Session, target: Dialect, notices: Notices, budget: int, native_turns: int = 0) -> Session:
    """The first `native_turns` turns are already the target's, and pass untouched. `session` is never changed."""
    if not any(turn.prompt or turn.steps for turn in session.turns):
        raise EmptySessionError(f"Session {session.id or session.title} is empty: it holds no messages to convert.")
    repair = Repair(target, notices)
    copy = repair.session(session, native_turns)
    _finish(copy, notices, budget, native_turns, _handover(session, target))
    inner = Notices()
    for child in repair.children:
        _finish(child, inner, budget)
    for notice in inner:
        if notice.is_loss:  # How a subagent's history was fitted does not bear on the conversation that goes on.
            notices.add(notice.kind, f"{notice.message}, in a subagent's session", notice.count)
    return copy


def _finish(session: Session, notices: Notices, budget: int, native_turns: int = 0, handover: str = "") -> None:
    turns = session.turns[native_turns:]
    if handover and turns:
        turns[-1].prompt.append(Context(markers.frame(markers.note(handover))))
    fit(session, notices, budget, native_turns, handover)
    close(turns)


def _handover(session: Session, target: Dialect) -> str:
    if session.harness in ("", target.name):
        return ""
    return (
        f"This conversation was moved here from another coding agent ({session.harness}). "
        "Carry on from it, and use only the tools that you are offered now."
    )
