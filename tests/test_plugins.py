"""One harness's package cannot hurt the others."""

import json

import pytest

from h2go_claude import Claude
from h2go_core import Hub, Session
from h2go_core.errors import FormatError
from h2go_testkit import conversations as make

SUBCLASS = """
from h2go_claude import Claude
from h2go_claude.store import ClaudeStore

def crash(*arguments, **options):
    raise KeyError("boom")

class Store(ClaudeStore):
    {in_store}

class Faulty(Claude):
    name, title, aliases = "faulty", "Faulty", ()
    store = property(lambda self: Store(self.environment))
    recognises = lambda self, head: False
    {in_harness}
"""
FAULTS = {
    "missing module": "import no_such_module",
    "syntax": "def (",
    "exit": "raise SystemExit(3)",
    "no class": "",
    "no harness": "Faulty = 7",
    "constructor": SUBCLASS.format(in_store="pass", in_harness="__init__ = crash"),
    "store": SUBCLASS.format(in_store="pass", in_harness="store = property(crash)"),
    "methods": SUBCLASS.format(
        in_store="describe = load = crash", in_harness="recognises = config = messenger = crash"
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_package_is_reported_and_the_rest_goes_on(fault, hub, sandbox):
    entry, _ = hub.harness("claude").install(make.showcase(sandbox.project))
    (info := sandbox.root / "site" / "faulty-1.dist-info").mkdir(parents=True)
    (info / "entry_points.txt").write_bytes(b"[h2go.harnesses]\r\n# caf\xe9\r\nfaulty = faulty:Faulty [extra]\r\n")
    (info.parent / "faulty.py").write_text(FAULTS[fault])
    sandbox.set(PYTHONPATH=info.parent)
    for command in (["list"], ["search", "total"]):
        done = sandbox.run("h2go", *command)
        assert (entry.id in done.stdout, "'faulty' failed" in done.stderr) == (True, True)
    doctor = sandbox.run("h2go", "doctor", "--json", check=False)
    problems = {status["harness"]: status["problems"] for status in map(json.loads, doctor.stdout.splitlines())}
    assert (doctor.returncode, problems["claude"], "'faulty' failed" in problems["faulty"][0]) == (1, [], True)
    sandbox.run("h2go", "convert", entry.path, "--to", "codex")
    sandbox.run("h2go", "convert", "--to", "copilot")
    assert "Traceback" not in sandbox.run("h2go", "config", "list", check=False).stderr


@pytest.mark.parametrize(
    "line",
    [
        '{"uuid":"a","parentUuid":null,"sessionId":"s","type":"user","message":{"role":"user","parts":[{"text":"Hi"}]}}',
        '{"type":"user","message":"Hi"}',
        '{"type":"summary","text":"So far"}',
        '{"type":"system","parentUuid":null,"systemPayload":{}}',
    ],
)
def test_a_strangers_file_is_nobodys(line, hub):
    assert not hub.claimants(f"{line}\n".encode())


def test_a_greedy_harness_does_not_win_by_its_name(sandbox):
    class Greedy(Claude):
        name = "aardvark"

        def recognises(self, head):
            return True

        def decode(self, path, notices):
            return Session([])

    Claude().write(make.showcase(), path := sandbox.root / "session.jsonl")
    assert Hub([Greedy(), Claude()]).read(path).title == "Fix the cart"
    with pytest.raises(FormatError, match=r"twin or claude\. Say which with --from"):
        Hub([type("Twin", (Claude,), {"name": "twin"})(), Claude()]).read(path)
