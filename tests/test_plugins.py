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


IN_CONFIG = """
from h2go_claude.config import ClaudeConfig

Faulty.config = lambda self: type("Config", (ClaudeConfig,), {{"{0}": crash}})(self.environment)
"""
CONFIG_FAULTS = {name: code for name, code in FAULTS.items() if name != "store"} | {
    method: SUBCLASS.format(in_store="pass", in_harness="") + IN_CONFIG.format(method) for method in ("read", "gains")
}


def install(sandbox, code):
    (info := sandbox.root / "site" / "faulty-1.dist-info").mkdir(parents=True)
    (info / "entry_points.txt").write_bytes(b"[h2go.harnesses]\r\n# caf\xe9\r\nfaulty = faulty:Faulty [extra]\r\n")
    (info.parent / "faulty.py").write_text(code)
    sandbox.set(PYTHONPATH=info.parent)


@pytest.mark.parametrize("fault", CONFIG_FAULTS)
def test_a_broken_package_stops_no_listing_or_copy_of_config(fault, sandbox):
    install(sandbox, CONFIG_FAULTS[fault])
    (sandbox.project / ".mcp.json").write_text(json.dumps({"mcpServers": {"db": {"command": "serve"}}}))
    listed = sandbox.run("h2go", "config", "list", "--json", check=False)
    assert ("claude", "db") in [(row["harness"], row["name"]) for row in map(json.loads, listed.stdout.splitlines())]
    assert listed.stderr.count("'faulty' failed") == listed.returncode == (fault != "gains")
    copied = sandbox.run("h2go", "config", "copy", "--from", "claude", "--to", "codex", "--yes")
    assert "[mcp_servers.db]" in (sandbox.project / ".codex" / "config.toml").read_text()
    assert copied.stderr.count("'faulty' failed") == (fault != "read")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_package_is_reported_and_the_rest_goes_on(fault, hub, sandbox):
    entry, _ = hub.harness("claude").install(make.showcase(sandbox.project))
    install(sandbox, FAULTS[fault])
    for command in (["list"], ["search", "total"]):
        done = sandbox.run("h2go", *command)
        assert (entry.id in done.stdout, "'faulty' failed" in done.stderr) == (True, True)
    doctor = sandbox.run("h2go", "doctor", "--json", check=False)
    problems = {status["harness"]: status["problems"] for status in map(json.loads, doctor.stdout.splitlines())}
    assert (doctor.returncode, problems["claude"], "'faulty' failed" in problems["faulty"][0]) == (1, [], True)
    sandbox.run("h2go", "convert", entry.path, "--to", "codex")
    sandbox.run("h2go", "convert", "--to", "copilot")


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
