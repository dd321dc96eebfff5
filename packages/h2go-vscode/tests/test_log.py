import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from h2go_core import H2goError, Notices, jsonl
from h2go_vscode.codec import log

keys = st.sampled_from(["a", "b", "0", "é"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 9) | st.sampled_from(["", "x\n", '"\u2028']),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)


def containers(node, path=()):
    if isinstance(node, dict | list):
        yield list(path), node
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from containers(child, (*path, key))


@st.composite
def histories(draw):
    """Lines of a log, and the state that they describe: each line records a change that was made to that state."""
    lines, state = [], None
    for _ in range(draw(st.integers(1, 12))):
        if state is None or draw(st.integers(0, 9)) == 9:
            state = {**draw(st.dictionaries(keys, values, max_size=2)), "requests": draw(st.lists(values, max_size=3))}
            lines.append(json.dumps({"kind": 0, "v": state}))
            continue
        path, node = draw(st.sampled_from(list(containers(state))))
        value, items, key = draw(values), draw(st.lists(values, max_size=2)), draw(keys)
        way = draw(st.integers(0, 3))
        if isinstance(node, list) and way == 0 and node:
            at = draw(st.integers(0, len(node) - 1))
            line, node[at] = {"kind": 1, "k": [*path, at], "v": value}, value
        elif isinstance(node, list):
            line = {"kind": 2, "k": path, **({"v": items} if items else {})}
            if way > 1:
                line["i"] = draw(st.integers(0, len(node)))
                del node[line["i"] :]
            node.extend(items)
        elif way == 0:
            line, node[key] = {"kind": 1, "k": [*path, key], "v": value}, value
        elif way == 1 and key not in node:
            line, node[key] = {"kind": 2, "k": [*path, key], "v": items}, items
        else:
            line = {"kind": 3 if way == 2 else 1, "k": [*path, key]}
            node.pop(key, None)
        lines.append(json.dumps(line))
    return lines, state


def replay(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    notices = Notices()
    fields, requests = log.load(path, notices)
    return json.loads(jsonl.encode({**fields, "requests": requests})), list(notices)


def test_replay_gives_the_state_that_the_operations_describe(tmp_path):
    @given(histories())
    def check(history):
        lines, state = history
        assert replay(tmp_path / "chat.jsonl", lines) == (state, [])

    check()


def test_a_damaged_push_shifts_no_later_request(tmp_path):
    state, notices = replay(
        tmp_path / "chat.jsonl",
        [
            '{"kind":0,"v":{"requests":[]}}',
            '{"kind":2,"k":["requests"],"v":[{"mess',
            '{"kind":1,"k":["requests",0,"result"],"v":"first"}',
            '{"kind":2,"k":["requests"],"v":[{"message":"b"}]}',
            '{"kind":1,"k":["requests",1,"result"],"v":"second"}',
        ],
    )
    assert state["requests"] == [{"result": "first"}, {"message": "b", "result": "second"}]
    assert [(notice.kind, "chat.jsonl:2:" in notice.message) for notice in notices] == [("damaged", True)]


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("null", "damaged"),
        ('{"kind":0,"v":[]}', "damaged"),
        ('{"kind":1,"k":["title","x"],"v":1}', "damaged"),
        ('{"kind":2,"k":["title"],"v":[1]}', "damaged"),
        ('{"kind":1,"k":["requests",1000000000000,"x"],"v":1}', "damaged"),
        ('{"kind":9,"k":["title"]}', "unknown"),
    ],
)
def test_a_bad_operation_costs_only_itself(tmp_path, line, kind):
    state, notices = replay(tmp_path / "chat.jsonl", ['{"kind":0,"v":{"title":"t","requests":[1]}}', line])
    assert state == {"title": "t", "requests": [1]}
    assert [notice.kind for notice in notices] == [kind]


@pytest.mark.parametrize("text", ['{"version":3}', '{"requests":3}', '{"requests":[', "[]"])
def test_a_document_that_is_no_chat_is_refused(tmp_path, text):
    with pytest.raises(H2goError, match=r"chat\.json"):
        replay(tmp_path / "chat.json", [text])
