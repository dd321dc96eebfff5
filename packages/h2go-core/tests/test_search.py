import os
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from h2go_core import Environment, Hub, files, ids, portable
from h2go_core.errors import FormatError, StoreError
from h2go_core.search import search
from h2go_core.store import Entry, Summary
from h2go_testkit.conversations import START, call, session, turn

TOKEN = "ghp_" + "a1B2" * 9


class Shelf:
    """As much of a harness and its store as a search uses: a folder of portable sessions."""

    name = title = "shelf"
    environment = Environment({})

    def __init__(self, folder):
        self.store, self.folder = self, folder
        self.opened, self.labels, self.is_locked = [], {}, False

    def may_have_store(self):
        return True

    def put(self, id, *turns, days=0, **fields):
        made = session(*turns, **{"title": "Untitled", **fields})
        made.updated = START + timedelta(days=days)
        (self.folder / id).write_bytes(portable.dumps(made))

    def scan(self, under=None, prefix=""):
        if self.is_locked:
            raise StoreError("It is locked.")
        return [Entry.of_file(file.name, file.path) for file in files.entries(self.folder)]

    def length(self, entry):
        return entry.size

    def side_paths(self, entry, tools):
        return []

    def label(self, entry):
        return self.labels.get(entry.id, "")

    def describe(self, entry):
        found = self._read(entry)
        title = self.label(entry) or found.title
        return Summary(self.name, entry, title, found.directory, found.updated) if found.turns else None

    def load(self, entry, notices):
        self.opened.append(entry.id)
        if entry.id == "broken":
            raise FormatError("It is cut short.")
        return self._read(entry)

    def _read(self, entry):
        with open(entry.path, "rb") as file:
            return portable.load(file, entry.path)


@pytest.fixture
def shelf(sandbox):
    return Shelf(sandbox.project)


@pytest.fixture
def hub(shelf):
    return Hub([shelf])


def found(hub, query, **options):
    return [hit.summary.id for hit in search(hub, query, **options).hits]


def marked(snippet):
    return [snippet.text[start:end] for start, end in snippet.spans]


@pytest.mark.parametrize(
    ("said", "query", "highlights"),
    [
        ("The pool of connections leaks", "LEAKS pool", ["pool", "leaks"]),
        ("Run the migrations", "migrat", ["migrations"]),
        ("a connection\npool", '"connection pool"', ["connection pool"]),
        ("call parse_config() first", "parse_config", ["parse_config"]),
        ("see /srv/app/src/cart.py:12", "src/cart.py", ["src/cart.py"]),
        ("Un café à İstanbul", "CAFE istanbul", ["café", "İstanbul"]),
        ("Un cafe\u0301 noir", "café", ["cafe\u0301"]),
        ("Die Größe stimmt", "GROSSE stimmt", ["Größe", "stimmt"]),
        ("Ошибка сборки", "ошибка", ["Ошибка"]),
        ("请设置超时时间timeout为十秒", "超时 timeout", ["超时", "timeout"]),
        ("データベースの設定", "ベース", ["ベース"]),
        ("데이터베이스를 고쳐", "베이스", ["베이스"]),
        ("this AND that, NOT (those)", "NOT AND (those", ["AND", "NOT", "those"]),
        ("port it to C++ now", "c++", ["C++"]),
        ("x => y, ship it 🚀", "=> 🚀", ["=>", "🚀"]),
        ("a \x1b[31mfailed\x1b[0m run", "failed - run", ["failed", "run"]),
    ],
)
def test_finds_and_highlights(hub, shelf, said, query, highlights):
    shelf.put("yes", turn("Hello", said))
    shelf.put("no", turn("The pool has a connection", "Parse the c config. 时超"))
    (hit,) = search(hub, query).hits
    assert (hit.summary.id, hit.snippet.source, marked(hit.snippet)) == ("yes", "answer", highlights)


def test_no_query_is_an_error_and_any_text_finds_itself(hub, shelf):
    @given(st.text() | st.text("\"'*^:-+(){}, aNEAR\0\ud800"))
    def check(query):
        assert set(found(hub, query)) <= {"one"}

    @given(st.text(st.characters(categories=["L", "N", "P", "S", "M", "Zs"]), min_size=1))
    def check_itself(text):
        shelf.put("one", turn(f"word {text}", "Yes"), title="x" * len(shelf.opened))
        assert found(hub, f"word {text}") == ["one"]

    shelf.put("one", turn("a NEAR b", "Yes"))
    check()
    assert found(hub, " ".join(f"{number}++" for number in range(1500))) == []
    check_itself()


def test_words_may_be_turns_apart_and_titles_count_most(hub, shelf):
    shelf.put("apart", turn("About billing", "Yes"), turn("More", "The webhook fails"))
    shelf.put("titled", turn("Hello", "Yes"), title="Billing webhook")
    shelf.put("half", turn("About billing", "Yes"))
    assert found(hub, "webhook billing") == ["titled", "apart"]
    results = search(hub, "billing", limit=1)
    assert (len(results.hits), results.total) == (1, 3)


def test_the_snippet_is_where_the_words_meet(hub, shelf):
    shelf.put("one", turn("A pool", f"pool {'é filler ' * 200}the pool leaks {'filler ' * 200}"))
    snippet = search(hub, "pool leaks").hits[0].snippet
    assert marked(snippet) == ["pool", "leaks"]
    assert snippet.text[0] == snippet.text[-1] == "…"


def test_tools_and_subagents_are_searched_on_request(hub, shelf):
    task = call("task", {"prompt": "Look"}, child=session(turn("Look", "A gremlin")))
    shelf.put("one", turn("Deploy", call("shell", {"command": "kubectl apply"}, "ENOSPC"), task))
    for query in ("kubectl", "deploy enospc", "gremlin"):
        assert (found(hub, query), found(hub, query, tools=True)) == ([], ["one"])


def test_filters(hub, shelf, sandbox):
    shelf.put("old", turn("cart"), directory=sandbox.root / "shop" / "web")
    shelf.put("new", turn("cart"), directory=sandbox.root / "shop-2", days=5)
    assert found(hub, "cart", under=str(sandbox.root / "shop")) == ["old"]
    assert found(hub, "cart", since=START + timedelta(days=1)) == ["new"]
    assert found(hub, "cart") == ["new", "old"]


def test_credentials_are_masked_even_when_searched_for(hub, shelf):
    shelf.put("one", turn(f"{'filler ' * 50}use \x1b[1m{TOKEN} here"), title=TOKEN)
    for query in ("here", TOKEN[4:12]):
        (hit,) = search(hub, query).hits
        assert "a1B2" not in hit.snippet.text + hit.summary.title
        assert "use [masked] here" in hit.snippet.text
    assert TOKEN in search(hub, "use", masked=False).hits[0].snippet.text


def test_only_what_changed_is_opened_again(hub, shelf):
    shelf.put("kept", turn("apples"))
    shelf.put("changed", turn("apples"))
    shelf.put("empty")
    steps = []
    search(hub, "apples", progress=lambda *step: steps.append(step))
    assert steps == [(1, 3), (2, 3), (3, 3)]
    shelf.opened.clear()
    shelf.put("changed", turn("pears instead"))
    assert (found(hub, "apples"), found(hub, "pears")) == (["kept"], ["changed"])
    assert shelf.opened == ["changed"]


def test_a_session_is_found_by_a_name_given_beside_it(hub, shelf):
    shelf.put("one", turn("apples"))
    assert found(hub, "orchard") == []
    shelf.labels["one"] = "Orchard"
    assert found(hub, "orchard") == ["one"]


def test_a_deleted_session_is_forgotten_by_both_indexes(hub, shelf):
    shelf.put("one", turn("An Embarrassing Question"))
    assert found(hub, "embarrassing") == found(hub, "embarrassing", tools=True) == ["one"]
    (shelf.folder / "one").unlink()
    assert found(hub, "embarrassing") == []
    assert not any(b"mbarrassing" in file.read_bytes() for file in hub.folder("cache").iterdir())


def test_what_cannot_be_read_is_reported_and_hides_nothing_else(hub, shelf):
    shelf.put("broken", turn("cart"))
    shelf.put("sound", turn("cart"))
    results = search(hub, "cart")
    assert (len(results.hits), results.problems) == (1, ["shelf: broken was not searched. It is cut short."])
    shelf.is_locked = True
    assert search(hub, "cart").problems == ["shelf: It is locked."]
    shelf.is_locked = False
    assert found(hub, "cart") == ["sound"]
    assert shelf.opened.count("sound") == 1


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)


@pytest.mark.parametrize(
    "damage",
    [
        os.unlink,
        lambda path: path.write_bytes(b"not a database" * 100),
        lambda path: os.truncate(path, 5000),
        lambda path: run_sql(path, "PRAGMA user_version = 99"),
        lambda path: run_sql(path, "DROP TABLE words"),
    ],
)
def test_a_damaged_cache_is_made_again(hub, shelf, damage):
    shelf.put("one", turn("cart"))
    search(hub, "cart")
    damage(hub.folder("cache") / "search.db")
    assert found(hub, "cart") == ["one"]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_the_cache_is_private(hub):
    search(hub, "cart")
    assert [path.stat().st_mode & 0o077 for path in (hub.folder("cache"), *hub.folder("cache").iterdir())] == [0, 0]


def test_first_searches_may_run_at_once(hub, shelf):
    for number in range(30):
        shelf.put(f"s{number}", turn("cart"))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda _: len(found(hub, "cart", limit=None)), range(6))) == [30] * 6


def test_a_short_id_grows_until_it_is_unique():
    known = ["abc", "abcd1234", "abcd1299", "zzzz0000"]
    assert [ids.shorten(id, 2, known) for id in known] == ["abc", "abcd123", "abcd129", "zz"]
