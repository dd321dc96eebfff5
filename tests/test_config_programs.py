"""The real programs judge copied config. Each starts once, on what every other harness gave it."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from h2go_testkit.config import write_files

pytestmark = pytest.mark.harnesses

ECHO = str(Path(__file__).with_name("echo_server.py"))
PROGRAMS = ["claude", "codex", "opencode", "opencode2", "copilot"]
SOURCES = ["claude", "codex", "opencode", "vscode", "copilot"]
"""Those for which there are `native_files`."""
PROMPT = 'Review "all" of it.\n\nUse C:\\new and $HOME as they are.\n'
ABOUT = "description: Use when: reviewing #12 for {0}"


def native_files(harness, folder, marker, url):
    """Servers (local, remote, disabled), a read-only agent, a skill and instructions, as users write them."""
    arguments, off = [ECHO, str(folder / f"{harness}.json"), "a b"], [ECHO, str(folder / "off.json")]
    server = {"command": sys.executable, "args": arguments}
    web = f"web-{harness}"

    def remote(kind, reference):
        return {web: {"type": kind, "url": f"{url}/{harness}", "headers": {"Authorization": f"Bearer {reference}"}}}

    skill = f"---\nname: skill-{harness}\ndescription: Use when: shipping\n---\nSteps.\n"
    head = f"---\nname: ro-{harness}\n{ABOUT.format(harness)}\n"
    if harness == "claude":
        entry = server | {"env": {"ECHO_TOKEN": "${ECHO_TOKEN}", "MODE": "fast"}}
        entries = {harness: entry, "off": server | {"args": off}} | remote("http", "${ECHO_TOKEN}")
        return {
            ".mcp.json": json.dumps({"mcpServers": entries}),
            ".claude/settings.json": '{"disabledMcpjsonServers": ["off"]}',
            ".claude/agents/ro.md": f"{head}tools: Read, Grep, Glob\ncolor: blue\nmodel: sonnet\n---\n{PROMPT}",
            f".claude/skills/skill-{harness}/SKILL.md": skill,
            ".claude/commands/go-claude.md": "Go with $ARGUMENTS",
            "CLAUDE.md": f"{marker}-instructions",
        }
    if harness == "codex":
        command = f"command = {json.dumps(sys.executable)}"
        return {
            ".codex/config.toml": f"[mcp_servers.codex]\n{command}\nargs = {json.dumps(arguments)}\n"
            'env_vars = ["ECHO_TOKEN"]\nenv.MODE = "fast"\n'
            f'[mcp_servers.{web}]\nurl = "{url}/codex"\nbearer_token_env_var = "ECHO_TOKEN"\n'
            f"[mcp_servers.off]\n{command}\nargs = {json.dumps(off)}\nenabled = false\n",
            ".codex/agents/ro.toml": 'name = "ro-codex"\ndescription = "Use when: reviewing #12 for codex"\n'
            f'sandbox_mode = "read-only"\nmodel = "gpt-0"\ndeveloper_instructions = {json.dumps(PROMPT)}',
            f".codex/skills/skill-{harness}/SKILL.md": skill,
            "AGENTS.override.md": f"{marker}-instructions",
        }
    if harness == "opencode":
        environment = {"ECHO_TOKEN": "{env:ECHO_TOKEN}", "MODE": "fast"}
        entry = {"type": "local", "command": [sys.executable, *arguments], "environment": environment}
        disabled = {"type": "local", "command": [sys.executable, *off], "enabled": False}
        entries = {harness: entry, "off": disabled} | remote("remote", "{env:ECHO_TOKEN}")
        limits = "permission:\n  edit: deny\n  bash: deny\ncolor: '#ff0000'\nmodel: far/away"
        return {
            "opencode.jsonc": "// Mine\n" + json.dumps({"mcp": entries}),
            ".opencode/agent/ro-opencode.md": f"{head}mode: subagent\n{limits}\n---\n{PROMPT}",
            f".opencode/skills/skill-{harness}/SKILL.md": skill,
            "AGENTS.md": f"{marker}-instructions",
        }
    reference = "${env:ECHO_TOKEN}" if harness == "vscode" else "$ECHO_TOKEN"
    entries = {harness: server | {"env": {"ECHO_TOKEN": reference, "MODE": "fast"}}} | remote("http", reference)
    path, key = (".vscode/mcp.json", "servers") if harness == "vscode" else (".github/mcp.json", "mcpServers")
    return {
        path: json.dumps({key: entries}),
        ".github/agents/ro.agent.md": f"{head}tools: ['read', 'search']\nmodel: GPT-0 (copilot)\n---\n{PROMPT}",
        f".github/skills/skill-{harness}/SKILL.md": skill,
        f".github/instructions/{harness}.instructions.md": f"---\napplyTo: **\n---\n{marker}-instructions",
    }


@pytest.fixture
def web():
    """Notes the credentials that each path is sent, and serves nothing."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.seen.add((self.path, self.headers["Authorization"]))
            self.send_error(404)

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = set(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start(drive, sandbox):
    def start(program):
        sandbox.set(ECHO_TOKEN="from-the-environment")
        return drive(program)

    return start


def assert_connected(sandbox, source, web):
    assert (f"/{source}", "Bearer from-the-environment") in web.seen
    seen = json.loads((sandbox.root / f"{source}.json").read_text())
    assert (seen["args"], seen["env"]["ECHO_TOKEN"], seen["env"]["MODE"]) == (["a b"], "from-the-environment", "fast")
    assert not (sandbox.root / "off.json").exists()


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_target_loads_what_every_other_harness_gave_its_user(program, start, sandbox, model, web):
    driver = start(program)
    sources = [name for name in SOURCES if name != driver.harness]
    for source in sources:
        folder = sandbox.root / source
        write_files(folder, native_files(source, sandbox.root, f"from-{source}", web.url))
        copy = ["h2go", "config", "copy", "--from", source, "--to", driver.harness, "--yes", "--widen"]
        sandbox.run(*copy, "--scope", "project", "--to-scope", "user", cwd=folder)

    driver.ask("WAIT(2) hello there")

    sent = json.dumps(model.asked("hello there").body)
    for source in sources:
        assert_connected(sandbox, source, web)
        assert f"ro-{source}" in sent
        assert f"Use when: reviewing #12 for {source}" in sent
        assert f"skill-{source}" in sent
        assert f"from-{source}-instructions" in sent


TASK = {"description": "Review", "prompt": "Look."}
DELEGATE = {
    "claude": ("Agent", TASK | {"subagent_type": "AGENT", "run_in_background": False}),
    "codex": ("spawn_agent", {"agent_type": "AGENT", "message": "Look."}),
    "opencode": ("task", TASK | {"subagent_type": "AGENT"}),
    "opencode2": ("subagent", TASK | {"agent": "AGENT"}),
    "copilot": ("task", TASK | {"agent_type": "AGENT", "name": "review", "mode": "sync"}),
}
WRITING = {"bash", "shell", "edit", "write", "create", "apply_patch", "notebookedit"}


@pytest.mark.parametrize(
    ("source", "program"),
    [
        ("codex", "claude"),
        ("claude", "codex"),
        ("claude", "opencode"),
        ("claude", "opencode2"),
        ("opencode", "copilot"),
    ],
)
def test_in_a_project_a_read_only_agent_runs_with_its_prompt_and_limits(source, program, start, sandbox, model, web):
    driver = start(program)
    write_files(sandbox.project, native_files(source, sandbox.root, "marker", web.url))
    copied = sandbox.run("h2go", "config", "copy", "--from", source, "--to", driver.harness, "--yes", "--widen")
    tool, arguments = DELEGATE[program]

    driver.ask(f"WAIT(2) CALL<{tool} {json.dumps(arguments).replace('AGENT', f'ro-{source}')}>")

    assert_connected(sandbox, source, web)
    assert json.dumps(model.asked("CALL<").body).count("marker-instructions") == 1
    child = next(r.body for r in model.requests if json.dumps(PROMPT.strip())[1:-1] in json.dumps(r.body))
    assert child["model"] == driver.model_name
    tools = {tool.get("name", tool.get("type")).lower() for tool in child["tools"]}
    if program == "codex":
        # It ignores an agent's own sandbox mode. When that changes, such an agent needs no consent.
        assert "`sandbox_mode` is `danger-full-access`" in json.dumps(child)
        assert "it could edit files" in copied.stderr
    else:
        assert tools & {"read", "view"}
        assert not tools & WRITING


def test_a_running_claude_and_h2go_keep_each_others_changes(start, sandbox):
    start("claude")
    entries = {f"ours-{number}": {"command": "serve"} for number in range(150)}
    write_files(sandbox.project, {".vscode/mcp.json": json.dumps({"servers": entries})})
    copy = ["h2go", "config", "copy", "--from", "vscode", "--to", "claude", "--to-scope", "user", "--yes"]
    add = ["claude", "mcp", "add", "--scope", "user"]

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda command: sandbox.run(*command), [copy, *([*add, f"own-{n}", "serve"] for n in range(2))]))

    state = json.loads((sandbox.home / ".claude.json").read_text("utf-8"))
    assert set(state["mcpServers"]) == {*entries, "own-0", "own-1"}
