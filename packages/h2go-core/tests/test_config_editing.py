"""An edit changes the intended data, keeps every other character, and can be taken back."""

import json
import os
import sys
import threading
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from h2go_core.config.apply import writing
from h2go_core.config.edits import Block, Entry, Member
from h2go_core.config.syntax import documents, frontmatter, toml_edit
from h2go_core.errors import FormatError, StoreError
from h2go_core.jsonl import jsonc

JSON, TOML = Path("settings.jsonc"), Path("config.toml")
SERVER = {"command": 'say "é"\\', "args": ["//", "#", "]"], "env": {"A b": "\n"}}

words = st.text("ab/*#\"\\,{}[]=' é\u2028", max_size=6)
gaps = st.sampled_from(["", " ", "\n", "\n  ", "\n\n\t", ' // a, "b" }\n', "/* ] , */", "\n  // c\n  "])


@st.composite
def json_texts(draw, depth=0):
    """Objects as people type them."""
    members = []
    for key in draw(st.lists(st.sampled_from(["servers", "x"]) | words, max_size=3, unique=True)):
        is_object = key == "servers" or (depth < 1 and draw(st.booleans()))
        value = draw(json_texts(depth + 1)) if is_object and depth < 2 else json.dumps(draw(st.lists(words) | words))
        members.append(f"{draw(gaps)}{json.dumps(key)}{draw(gaps)}:{draw(gaps)}{value}{draw(gaps)}")
    comma = "," if members and draw(st.booleans()) else ""
    return f"{{{','.join(members)}{comma}{draw(gaps)}}}"


@st.composite
def toml_texts(draw):
    top = ['model = "x" # why', "# [servers.new]", "", 'note = """\n[servers.new]\n"""', "list = [\n  [1], # ]\n]"]
    tables = ["[other]\nkey = '#'", '[[many]]\n"a.b" = { c = 1 }', "# The end"]
    style = draw(
        st.sampled_from(["", 'servers.old.command = "a"', "servers = { old = {} }", "servers = {}", "[servers]"])
    )
    if not style and draw(st.booleans()):
        tables += ['[ servers."old" ] # mine\ncommand = "a"\n\n[servers.old.env]\nA = "b"']
    lines = draw(st.permutations([*draw(st.sets(st.sampled_from(top)).map(sorted)), style * (style != "[servers]")]))
    lines += [style * (style == "[servers]"), *draw(st.lists(st.sampled_from(tables), unique=True))]
    return "\n".join(lines)


def saved(texts):
    """With and without a byte-order mark, CRLF and a last line end."""
    forms = (st.sampled_from(["", "\ufeff"]), texts, st.sampled_from(["", "\n"]), st.sampled_from(["\n", "\r\n"]))
    return st.tuples(*forms).map(lambda parts: "".join(parts[:3]).replace("\n", parts[3]))


def keeps(before, after):
    rest = iter(after)
    return all(character in rest for character in before)


@settings(max_examples=80)
@given(saved(json_texts()))
def test_adding_to_json_keeps_all_text_and_removing_gives_it_back(text):
    slot, data = Entry(("servers", "new")), jsonc.loads(text)
    added = slot.put(text.encode(), JSON, SERVER)

    assert jsonc.loads(added.decode()) == data | {"servers": data.get("servers", {}) | {"new": SERVER}}
    assert keeps(text, added.decode())
    assert "\r\n" not in text or b"\n" not in added.replace(b"\r\n", b"")
    removed = slot.put(added, JSON, None)
    if "servers" not in data:
        removed = Entry(("servers",)).put(removed, JSON, None)
    assert "".join(removed.decode().split()) == "".join(text.split())


@given(saved(json_texts()), st.data())
def test_any_member_of_json_can_be_replaced_or_removed(text, data):
    document = jsonc.loads(text)
    if document:
        key = data.draw(st.sampled_from(sorted(document)))
        assert jsonc.loads(Entry((key,)).put(text.encode(), JSON, SERVER).decode()) == document | {key: SERVER}
        del document[key]
        assert jsonc.loads(Entry((key,)).put(text.encode(), JSON, None).decode()) == document


@settings(max_examples=80)
@given(saved(toml_texts()))
def test_adding_to_toml_keeps_all_text_and_removing_gives_it_back(text):
    slot, data = Entry(("servers", "new")), tomllib.loads(text.removeprefix("\ufeff"))
    added = slot.put(text.encode(), TOML, SERVER)

    assert tomllib.loads(added.decode("utf-8-sig")) == data | {"servers": data.get("servers", {}) | {"new": SERVER}}
    assert keeps(text, added.decode())
    assert "\r\n" not in text or b"\n" not in added.replace(b"\r\n", b"")
    assert slot.put(added, TOML, None).decode() == text


@pytest.mark.parametrize(
    "text",
    [
        '{\n  "a": 1\n}\n',
        '{\n\t"servers": {\n\t\t"old": {} // why\n\t},\n}',
        '{"servers": {}}',
        '{ "servers": { "old": 1 } }',
        '{\r\n    "servers": {\r\n        // none yet\r\n    }\r\n}\r\n',
    ],
)
def test_usual_json_comes_back_byte_for_byte(text):
    slot = Entry(("servers", "new") if "servers" in text else ("new",))
    assert slot.put(slot.put(text.encode(), JSON, SERVER), JSON, None).decode() == text


def test_a_new_entry_follows_the_files_indentation_and_its_comma_precedes_the_comment():
    text = Entry(("b",)).put(b'{\n\t"a": 1 // why\n}', JSON, {"c": 2})
    assert text == b'{\n\t"a": 1, // why\n\t"b": {\n\t\t"c": 2\n\t}\n}'


@pytest.mark.parametrize(
    "old", ['[servers.old]\nx = 1\n[servers.old.env]\nA = "b"\n', "servers.old.x = 1\n", "[servers]\nold = { x = 1 }\n"]
)
def test_a_toml_table_is_replaced_whole(old):
    text = Entry(("servers", "old")).put(f"# Mine\n{old}# Yours\n[z]\n".encode(), TOML, SERVER).decode()
    assert tomllib.loads(text) == {"servers": {"old": SERVER}, "z": {}}
    assert keeps("# Mine\n# Yours\n[z]\n", text)


@given(st.text())
def test_any_text_survives_in_toml(text):
    assert tomllib.loads(toml_edit.dumps({"prompt": text, "é": [text]})) == {"prompt": text, "é": [text]}


@pytest.mark.parametrize("text", [b"{}", b'{"list": ["a"]}', b'{"list": [\n  "a", // b\n]}'])
def test_a_list_gains_and_loses_one_member(text):
    slot = Member(("list",), "new")
    added = slot.put(text, JSON, "new")
    assert jsonc.loads(added.decode())["list"] == [*jsonc.loads(text.decode()).get("list", []), "new"]
    assert slot.get(slot.put(added, JSON, None), JSON) is None


@given(saved(st.text("ab #\n", max_size=20)))
def test_a_block_is_added_replaced_and_removed(text):
    slot, path = Block("RULES.md"), Path("notes.md")
    added = slot.put(slot.put(text.encode(), path, "first"), path, "one\n\ntwo")
    assert added.startswith(text.encode())
    assert slot.get(added, path) == "one\n\ntwo"
    assert slot.put(added, path, None) == text.encode()


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        (JSON, b'// a\n{\n"a": secret}', "line 3"),
        (JSON, b"{}\n/* open", "line 2"),
        (JSON, b'{"servers": []}', "servers must be an object"),
        (JSON, "{}".encode("utf-16"), "not UTF-8"),
        (JSON, b"[" * 100_000, "too deeply"),
        (TOML, b"a = 1\nb = secret\n", "line 2"),
        (TOML, b'a = 1\nb = """secret\n', "line 2"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_parsed_is_an_error(path, text, cause):
    with pytest.raises(FormatError, match=cause) as error:
        Entry(("servers", "new")).get(text, path)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("description: Use when: x", "Use when: x"),
        ("description: Fix bug #12", "Fix bug #12"),
        ('description: "Quoted" and not', '"Quoted" and not'),
        ("description: 'It''s: quoted'", "It's: quoted"),
        ("description: >-\n  Two\n  lines", "Two lines"),
        ("description: Runs on\n  and: on", "Runs on and: on"),
        ("argument-hint: [a] [b]", "[a] [b]"),
        ("applyTo: **/*.py", "**/*.py"),
        ("tools: Read, Grep # no more", "Read, Grep"),
        ("tools:\n- Read\n- Grep", ["Read", "Grep"]),
    ],
)
def test_front_matter_as_people_write_it(line, value):
    fields, body = frontmatter.parse(f"\n---\n# Comment\n{line}\nmodel: m\n---\nBody\n---\n", Path("a.md"))
    assert (fields, body) == ({line.partition(":")[0]: value, "model": "m"}, "Body\n---\n")


@pytest.mark.parametrize(("text", "cause"), [("---\na: b\ntools: [Read\n---\n", "line 3"), ("---\na: b\n", "line 1")])
def test_broken_front_matter_is_an_error(text, cause):
    with pytest.raises(FormatError, match=cause):
        frontmatter.parse(text, Path("a.md"))


@settings(max_examples=80)
@given(st.text(min_size=1), st.text())
def test_front_matter_survives_a_round_trip(description, body):
    fields = {"description": description, "tools": ["a/*", "b"], "permission": {"*": "deny"}}
    assert frontmatter.parse(frontmatter.dump(fields, body), Path("a.md")) == (fields, body)


@pytest.mark.skipif(sys.platform == "win32", reason="modes and links")
def test_a_file_keeps_its_mode_and_its_link(sandbox):
    real, link = sandbox.root / "real", sandbox.project / "link"
    real.write_bytes(b"a")
    real.chmod(0o640)
    link.symlink_to(real)
    writing.change(link, lambda data: data + b"b")
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"ab", 0o640)
    assert os.listdir(sandbox.project) == ["link"]


def test_a_change_by_a_program_that_takes_no_lock_is_kept(sandbox):
    path = sandbox.project / "state"
    path.write_bytes(b"a")

    def edit(data):
        if data == b"a":
            path.write_bytes(b"a, theirs")
        return data + b", ours"

    writing.change(path, edit)
    assert path.read_bytes() == b"a, theirs, ours"


def test_writers_take_turns(sandbox):
    path = sandbox.project / "state"
    threads = [threading.Thread(target=writing.change, args=(path, lambda d: (d or b"") + b"x")) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert path.read_bytes() == b"x" * 8


def test_an_abandoned_lock_is_taken_over(sandbox):
    (lock := sandbox.project / "state.lock").mkdir()
    os.utime(lock, (0, 0))
    writing.change(sandbox.project / "state", lambda data: b"x")
    assert os.listdir(sandbox.project) == ["state"]


def test_a_file_that_cannot_be_written_is_an_error(sandbox):
    with pytest.raises(StoreError, match="Cannot write"):
        writing.change(sandbox.project / "missing" / "state", lambda data: b"x")


def test_a_toml_text_is_parsed_once_and_each_caller_gets_its_own_tables(monkeypatch):
    parsed, loads, text = [], tomllib.loads, "[once]\nitems = [{ a = 1 }]\n"
    monkeypatch.setattr(tomllib, "loads", lambda text: parsed.append(text) or loads(text))
    documents.parse(text, Path("config.toml"))["once"]["items"][0].clear()
    assert documents.parse(text, Path("config.toml")) == {"once": {"items": [{"a": 1}]}}
    assert parsed == [text]
