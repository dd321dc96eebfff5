"""Whatever history goes in, what a writer is given obeys the model APIs' rules."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from h2go_core import Compaction, Media, Notices, Reply, ToolCall, clock, jsonl
from h2go_testkit.capabilities import writable
from h2go_testkit.conversations import sessions
from h2go_testkit.model import rules


def block(part):
    if isinstance(part, Media):
        return {"type": "image", "source": {"media_type": part.mime, "data": part.data}}
    if isinstance(part, ToolCall):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.input}
    return {"type": "text", "text": part.summary if isinstance(part, Compaction) else part.text}


def answer(call):
    text = [{"type": "text", "text": call.result.for_model}] if call.result.for_model.strip() else []
    content = [*text, *map(block, call.result.media)]
    return {"type": "tool_result", "tool_use_id": call.id, "is_error": call.result.is_error, "content": content}


def messages(session):
    history = []
    for turn in session.turns:
        history.append({"role": "user", "content": [*map(block, turn.prompt)]})
        for step in turn.steps:
            if isinstance(step, Compaction):
                history.clear()
            is_reply = isinstance(step, Reply)
            content = [*map(block, step.parts if is_reply else [step])]
            history.append({"role": "assistant" if is_reply else "user", "content": content})
            if is_reply and step.calls:
                history.append({"role": "user", "content": [*map(answer, step.calls)]})
    return history


def as_opencode_tells_mistral(id):
    return "".join(filter(str.isalnum, id))[:9].ljust(9, "0")


def tree(session):
    return [session, *(below for child in session.children() for below in tree(child))]


@pytest.mark.parametrize("name", writable())
def test_prepared_history_is_one_that_the_apis_accept(name, hub):
    @given(sessions(most_turns=6), st.sampled_from([1000, 100_000]))
    def check(session, budget):
        before = jsonl.encode(session)
        prepared = hub.harness(name).prepare(session, Notices(), budget)
        assert jsonl.encode(session) == before
        for one in tree(prepared):
            history = messages(one)
            assert not rules.faults("messages", {"messages": [*history, {"role": "user", "content": "next"}]})
            times = [time for turn in one.turns for time in turn.times]
            assert times == sorted(times)
            assert times[-1] < clock.now()
        calls = [call for one in tree(prepared) for call in one.calls()]
        items = [{"type": "function_call", "call_id": call.id, "name": call.name} for call in calls]
        items += [{"type": "function_call_output", "call_id": call.id} for call in calls]
        assert not rules.faults("responses", {"input": items})
        for model, spell in (("gpt-4o", str), ("mistral", as_opencode_tells_mistral)):
            made = [{"id": spell(call.id), "function": {"name": call.name}} for call in calls]
            outputs = [{"role": "tool", "tool_call_id": call["id"]} for call in made]
            history = [{"role": "assistant", "tool_calls": made}, *outputs]
            assert not rules.faults("completions", {"model": model, "messages": history})

    check()
