"""Agents that are known only by name. A stub says that it is one, and holds only what was observed."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from h2go_core.config.model import Agent
from h2go_core.model import Session, ToolCall
from h2go_core.text.sanitising import one_line
from h2go_core.text.secrets import mask

_OPENING = "This agent is a stub: h2go found its name, but not its definition. Replace this text with its prompt."
_FACTS = ("- Name: ", "- Uses: ", "- Model: ", "- Task: ")
_MOST_TASKS = 10


def stub(name: str, path: Path, uses: int = 0, tasks: Iterable[str] = (), models: Sequence[str] = ()) -> Agent:
    facts = ([name], [str(uses)] if uses else [], models, list(dict.fromkeys(filter(None, tasks)))[:_MOST_TASKS])
    lines = [label + one_line(mask(fact))[:200] for label, some in zip(_FACTS, facts, strict=True) for fact in some]
    description = f"Stub for the agent {one_line(name)}, whose definition was not found."
    prompt = "\n".join([_OPENING, "", *lines, ""])
    return Agent(name=name, path=path, description=description, prompt=prompt, model=models[0] if models else "")


def is_stub(item: object) -> bool:
    """One that the user has written in is a stub no longer."""
    if not (isinstance(item, Agent) and item.prompt.lstrip().startswith(_OPENING)):
        return False
    return all(line.startswith(_FACTS) for line in item.prompt.strip().split("\n")[1:] if line.strip())


def from_session(session: Session) -> list[Agent]:
    """A stub for each agent to which the session, or one of its subagents, handed a task."""
    calls: dict[str, list[ToolCall]] = {}
    sessions = [session]
    for current in sessions:
        sessions.extend(current.children())
        for call in current.calls():
            if call.kind == "task" and isinstance(name := call.arguments.get("agent"), str) and name.strip():
                calls.setdefault(one_line(name), []).append(call)
    return [_observed(name, used, Path(f"{session.harness}:{session.id}")) for name, used in calls.items()]


def _observed(name: str, calls: list[ToolCall], origin: Path) -> Agent:
    replies = (reply for call in calls if call.child for turn in call.child.turns for reply in turn.replies)
    models = [*(call.arguments.get("model") for call in calls), *(reply.model for reply in replies)]
    tasks = (str(call.arguments.get("description") or "") for call in calls)
    return stub(name, origin, len(calls), tasks, list(dict.fromkeys(m for m in models if m and isinstance(m, str))))
