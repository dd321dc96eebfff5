"""Layouts, code mode and damage, on small rollouts made here."""

import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_codex import Codex, read
from h2go_codex.codec import lines
from h2go_core import Compaction, Context, H2goError, Notices, Text, jsonl
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_testkit.conversations import essence

FIXTURES = Path(__file__).parent / "fixtures" / "0.177.4"
A, B, C = (f"019e0000-0000-7000-8000-00000000000{letter}" for letter in "abc")


def meta(id=A, **fields):
    return {"type": "session_meta", "payload": {"id": id, "cwd": "/srv/demo", "source": "cli", **fields}}


def item(type, **fields):
    return {"type": "response_item", "payload": {"type": type, **fields}}


def event(type, **fields):
    return {"type": "event_msg", "payload": {"type": type, **fields}}


def said(text, role="user"):
    return item("message", role=role, content=[{"type": "input_text", "text": text}])


def turn(prompt, *middle, id=None):
    start, end = event("task_started", turn_id=id or prompt), event("task_complete", turn_id=id or prompt)
    return [start, said(prompt), *middle, said(prompt.upper(), "assistant"), end]


def script(source, *recorded, output="Script completed\nWall time 0.1 seconds\nOutput:\nout"):
    call = item("custom_tool_call", call_id="s", name="exec", input=source)
    return [call, *recorded, item("custom_tool_call_output", call_id="s", output=output)]


def ran(command, **fields):
    entry = {"type": "CommandExecution", "id": f"exec-{command}", "command": ["sh", "-c", command], "exit_code": 0}
    return event("item_completed", item={**entry, "aggregated_output": f"{command}-out"}, **fields)


@pytest.fixture
def save(sandbox):
    def save(*records, id=A):
        path = sandbox.home / f".codex/sessions/2026/01/01/rollout-2026-01-01T10-00-00-{id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(r if isinstance(r, bytes) else json.dumps(r).encode() + b"\n" for r in records))
        return path

    return save


def requests(session):
    return [turn.request for turn in session.turns]


def calls(path):
    return [(c.kind, c.arguments or c.input, c.result.output, c.result.is_error) for c in read(path).calls()]


def assert_forks(id):
    """A fork at any turn reads as the original does up to there."""
    codex = Codex()
    entry = codex.store.get(id)
    base = codex.store.load(entry, Notices())
    for kept in range(1, len(base.turns) + 1):
        joined = replace(base, turns=[*base.turns[:kept], make.turn("More", "Done")])
        prepared = codex.prepare(joined, Notices(), native_turns=kept)
        notices = Notices()
        fork = codex.store.load(codex.store.install(prepared, Notices(), Base(entry, kept)), notices)
        assert essence(fork) == essence(prepared)
        assert not list(notices)


def test_every_recorded_thread_forks_at_every_turn(sandbox):
    shutil.copytree(FIXTURES, sandbox.home / ".codex")
    (sandbox.home / ".codex/config.toml").write_text('model_provider = "mock"')
    store = Codex().store
    for entry in [entry for entry in store.scan() if store.describe(entry)]:
        assert_forks(entry.id)


def test_bare_records_of_2025(save):
    wrapped = json.dumps({"output": "no such file\n", "metadata": {"exit_code": 2}})
    patch = "*** Begin Patch\n*** Add File: a\n+b\n*** End Patch"
    records = [
        said("<user_instructions>\nBe brief.\n</user_instructions>"),
        said("<environment_context>\n  <cwd>/srv/old</cwd>\n</environment_context>"),
        said("Look"),
        item("function_call", call_id="1", name="shell", arguments='{"command":["bash","-lc","ls a"],"timeout_ms":5}'),
        item("function_call_output", call_id="1", output=wrapped),
        item("function_call", call_id="2", name="shell", arguments=json.dumps({"command": ["apply_patch", patch]})),
        item("function_call_output", call_id="2", output={"content": "Done!", "success": True}),
        item("local_shell_call", call_id="3", action={"type": "exec", "command": ["cat", "a b"]}),
        item("function_call_output", call_id="3", output="b"),
    ]
    header = {"id": A, "timestamp": "2025-08-01T10:00:00.000Z", "instructions": None}
    path, notices = save(header, {"record_type": "state"}, *(record["payload"] for record in records)), Notices()
    session = read(path, notices)
    assert (session.id, session.directory, session.created.year, requests(session)) == (A, "/srv/old", 2025, ["Look"])
    assert calls(path) == [
        ("shell", {"command": "ls a", "timeout": 5}, "Exit code 2\nno such file\n", True),
        ("patch", {"patch": patch}, "Done!", False),
        ("shell", {"command": "cat 'a b'"}, "b", False),
    ]
    assert not notices
    assert Codex().recognises(path.read_bytes())
    assert Codex().store.describe(Codex().store.get(A)).directory == "/srv/old"
    assert_forks(A)


def test_injected_text_is_context_and_starts_no_turn(save):
    editor = "# Context from my IDE setup:\n\n## Active file: a.py\n\n## My request for Codex:\nFix it\n"
    shell = "<user_shell_command>\nls\n</user_shell_command>"
    path = save(meta(), said("Rules", "developer"), said(editor), said(shell), said("<skill> is a tag I typed"))
    first, second = read(path).turns
    attached = Context("# Context from my IDE setup:\n\n## Active file: a.py")
    assert first.prompt == [Context("Rules", ambient=True), attached, Text("Fix it"), Context(shell)]
    assert second.request == "<skill> is a tag I typed"


def test_a_copied_prompt_or_output_that_looks_like_codexs_own_stays_as_it_is(tmp_path):
    prompt, output = "<environment_context>x</environment_context>", "Exit code: 1\nOutput:\nx"
    Codex().write(make.session(make.turn(prompt, make.call("other", {}, output), "Yes")), tmp_path / "copy")
    assert requests(read(tmp_path / "copy")) == [prompt]
    assert calls(tmp_path / "copy") == [("other", {}, output, False)]


@pytest.mark.parametrize("heading", ["## My request:", "## My request for Codex:"])
@pytest.mark.parametrize("attached", ["# Diff comments:\n\nx", "<in-app-browser-context>x</in-app-browser-context>"])
def test_the_request_is_told_from_what_the_app_put_before_it(save, attached, heading):
    typed = f"Explain this:\n{heading}\nx"
    first, second = read(save(meta(), said(f"\n{attached}\n\n{heading}\nFix it\n"), said(typed))).turns
    assert (first.prompt, second.prompt) == ([Context(attached), Text("Fix it")], [Text(typed)])


def searched(id):
    return event("web_search_end", call_id=f"exec-{id}", action={"type": "search", "query": id})


@pytest.mark.parametrize(
    ("source", "recorded", "outputs"),
    [
        ("text(await tools.web__run(q))", [searched("a")], ["found"]),
        ("text(await tools.web__run(q))", [searched("a"), searched("b")], ["", "", "found"]),
        (
            "await tools.exec_command(c); text(await tools.web__run(q))",
            [ran("ls"), searched("a")],
            ["ls-out", "", "found"],
        ),
        ("text(summarise(await tools.exec_command(c)))", [ran("ls")], ["ls-out", "found"]),
    ],
)
def test_what_only_a_script_printed_is_kept(save, source, recorded, outputs):
    path = save(meta(history_mode="paginated"), *turn("a", *script(source, *recorded, output="found")))
    assert [output for _, _, output, _ in calls(path)] == outputs
    assert_forks(A)


def test_an_output_that_codex_clipped_is_read_whole_from_the_screen(save):
    whole = "a line of output\n" * 9
    call = item("function_call", call_id="1", name="exec_command", arguments='{"cmd":"make"}')
    ended = event("exec_command_end", call_id="1", command=["make"], aggregated_output=whole, exit_code=0)
    output = item("function_call_output", call_id="1", output="a line…30 tokens truncated…output\n")
    assert calls(save(meta(), *turn("a", call, ended, output)))[0][2] == whole
    assert_forks(A)


@pytest.mark.parametrize("numbered", [False, True])
def test_a_line_written_twice_counts_once_if_it_has_an_id(save, numbered):
    records = [meta(history_mode="paginated"), *turn("a", *script("text(await tools.exec_command(c))", ran("ls")))]
    records = [
        {**r, "timestamp": "2026-01-01T10:00:00Z", "ordinal": n if numbered else None} for n, r in enumerate(records)
    ]
    once = read(save(*records))
    twice = read(save(*(each for n, r in enumerate(records) for each in [r] * (2 if n > 1 else 1))))
    assert list(twice.calls()) == list(once.calls())
    assert requests(twice) == (["a"] if numbered else ["a", "a"])
    assert_forks(A)


def test_a_rollback_drops_turns(save):
    path = save(meta(), *turn("a"), *turn("b"), *turn("c"), event("thread_rolled_back", num_turns=2), *turn("d"))
    assert requests(read(path)) == ["a", "d"]
    assert_forks(A)


def test_a_compaction_just_before_a_prompt_stays_with_the_turn_before(save):
    compacted = {"type": "compacted", "payload": {"message": "Preamble\nGist", "replacement_history": []}}
    start, *rest = turn("b")
    path = save(meta(), *turn("a"), start, said("Gist", "assistant"), compacted, *rest)
    first = read(path).turns[0]
    assert (first.answer, first.steps[-1]) == ("A", Compaction("Preamble\nGist"))
    assert_forks(A)


def test_replayed_turns_are_read_once(save):
    path = save(meta(), *turn("a"), *turn("b"), meta(B), *turn("a"), *turn("c"))
    assert (read(path).id, requests(read(path))) == (A, ["a", "b", "c"])
    assert_forks(A)


@pytest.mark.parametrize("paginated", [False, True])
def test_a_subagent_holds_only_its_own_turns(save, paginated):
    spawn = item("function_call", call_id="1", name="spawn_agent", arguments='{"message":"own"}')
    started = item("function_call_output", call_id="1", output=f'{{"agent_id":"{B}"}}')
    path = save(meta(), *turn("parent", spawn, started, id=A))
    source = {"subagent": {"thread_spawn": {"parent_thread_id": A}}}
    marks = {"subagent_history_start_ordinal": 6} if paginated else {"forked_from_id": A}
    child = [meta(B, source=source, **marks), meta(), *turn("parent", id=A), *turn("own", id=C)]
    save(*({**record, "ordinal": n} if paginated else record for n, record in enumerate(child)), id=B)
    assert [requests(child) for child in read(path).children()] == [["own"]]
    assert_forks(A)


def test_a_subagent_that_names_its_parent_as_a_child_ends_there(save):
    def spawning(thread):
        call = item("function_call", call_id="1", name="spawn_agent", arguments='{"message":"x"}')
        return turn("x", call, event("collab_agent_spawn_end", call_id="1", new_thread_id=thread))

    save(meta(B), *spawning(A), id=B)
    (child,) = read(save(meta(), *spawning(B))).children()
    assert not list(child.children())


def test_a_script_becomes_what_it_ran_with_its_plan(save):
    source = "await tools.update_plan({plan: [{step: 'it\\'s \"on\"', status: `pending`},]}); tools.exec_command(x)"
    path = save(meta(history_mode="paginated"), *turn("a", *script(source, ran("one")), ran("yielded")))
    assert calls(path) == [
        ("shell", {"command": "one"}, "one-out", False),
        ("shell", {"command": "yielded"}, "yielded-out", False),
        ("todo", {"todos": [{"content": 'it\'s "on"', "status": "pending"}]}, "Plan updated", False),
    ]


@pytest.mark.parametrize(
    ("records", "kinds"),
    [
        (script("text(6 * 7)"), ["other"]),
        (script('text(await tools.exec_command({cmd: "ls"}))'), ["shell"]),
        (script("text(await tools.exec_command({cmd: `ls ${x}`}))"), ["other"]),
        (script("tools.exec_command(a); tools.write_stdin(b)", ran("a")), ["shell", "other"]),
        (script("tools.exec_command(a); x.y", ran("a"), output="Script failed\nOutput:\nNo x"), ["shell", "other"]),
        (script("text(1)", ran("killed", turn_id="earlier")), ["other"]),
    ],
)
def test_a_script_stays_only_where_its_calls_do_not_tell_all(save, records, kinds):
    path = save(meta(history_mode="paginated"), *turn("earlier"), *turn("a", *records))
    assert [kind for kind, *_ in calls(path)] == kinds
    assert_forks(A)


def test_a_legacy_script_is_unpacked_from_its_events(save):
    change = {"type": "update", "unified_diff": "@@ -1 +1 @@\n-a\n+b\n", "move_path": "new"}
    patched = event("patch_apply_end", call_id="exec-1", turn_id="a", stdout="ok", changes={"old": change})
    asked = event("mcp_tool_call_end", call_id="exec-2", invocation={"server": "s", "tool": "t"}, result={"Err": "no"})
    path = save(meta(), *turn("a", *script("tools.apply_patch(p); tools.mcp__s__t(q)", patched, asked, output="ok")))
    patch = "*** Begin Patch\n*** Update File: old\n*** Move to: new\n@@\n-a\n+b\n*** End Patch"
    assert calls(path) == [
        ("patch", {"patch": patch}, "ok", False),
        ("mcp", {"server": "s", "tool": "t", "input": {}}, "no", True),
    ]
    assert_forks(A)


def test_a_base_is_read_up_to_its_bound(save):
    kept = save(meta(B), *turn("a"), id=B).stat().st_size
    save(meta(B), *turn("a"), *turn("dropped"), id=B)
    assert requests(read(save(meta(history_base={"thread_id": B, "end_byte_offset": kept}), *turn("b")))) == ["a", "b"]


@pytest.mark.parametrize(("base", "cause"), [(A, "circle"), (C, "missing"), ("../../../../outside", "missing")])
def test_a_base_that_leads_nowhere_costs_only_itself(save, sandbox, base, cause):
    save(meta(B), *turn("secret"), id=B).rename(sandbox.home / "outside.jsonl")
    notices = Notices()
    assert requests(read(save(meta(history_base={"thread_id": base}), *turn("own")), notices)) == ["own"]
    assert [cause in notice.message for notice in notices] == [True]


def test_damage_unknown_records_and_a_half_written_line_are_told(save):
    odd = [b"null\n", item("novelty"), {"type": "novelty"}, {"type": "world_state"}, event("token_count")]
    path, notices = save(meta(), *turn("a\ud83d", *odd), b'{"type":"response_item","pay'), Notices()
    assert requests(read(path, notices)) == ["a\ufffd"]
    assert [(notice.kind, notice.count) for notice in notices] == [("damaged", 1), ("unknown", 2), ("damaged", 1)]
    assert f"{path}:4:" in next(iter(notices)).message


def test_a_compressed_rollout_has_a_limit_and_a_cut_one_is_told(tmp_path, monkeypatch):
    (packed,) = FIXTURES.rglob("*.zst")
    (tmp_path / "cut").write_bytes(packed.read_bytes()[:-9])
    notices = Notices()
    read(tmp_path / "cut", notices)
    assert ["compressed" in notice.message for notice in notices] == [True]
    monkeypatch.setattr(lines, "MAX_UNPACKED", 1000)
    with pytest.raises(H2goError, match="unpacks to over"):
        read(packed)


def test_a_flood_of_junk_is_refused(save, monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_JUNK", 100)
    with pytest.raises(H2goError, match="not a session"):
        read(save(meta(), b"\n" * 200))


def test_a_rollout_whose_keys_were_reordered_is_recognised(save, hub):
    path = save(*({"payload": r["payload"], "type": r["type"], "timestamp": ""} for r in (meta(), *turn("one"))))
    assert requests(hub.read(path)) == ["one"]


@pytest.mark.parametrize(
    ("uri", "folder"), [("file:///c:/a%20b", None), ("file:///c:/b", "C:\\b"), ("file://host/share", "//host/share")]
)
def test_the_folder_of_a_command_is_read_from_its_uri(save, uri, folder):
    (command := ran("ls"))["payload"]["item"]["cwd"] = uri
    path = save(meta(cwd="c:\\a b"), *turn("a", *script("tools.exec_command(x)", command)))
    assert str(calls(path)[0][1].get("directory")).replace("\\", "/") == str(folder).replace("\\", "/")
