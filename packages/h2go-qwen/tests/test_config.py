import json

from h2go_core.config.model import Server
from h2go_qwen import Qwen, paths
from h2go_qwen.config import QwenConfig
from h2go_testkit.config import NOWHERE, by_name, write_files, written


def test_the_key_of_an_address_is_its_transport(sandbox):
    entries = {"sse": {"url": "https://example.com"}, "http": {"httpUrl": "https://example.com"}}
    write_files(sandbox.project, {".qwen/settings.json": json.dumps({"mcpServers": entries})})
    for name, server in by_name(QwenConfig(), "server").items():
        assert (server.transport, written(QwenConfig(), server)) == (name, entries.pop(name))
    assert not entries


def test_rules_limit_a_servers_tools_and_are_named_as_left_behind(sandbox):
    rules = {"deny": ["mcp__db__drop", "mcp__off", "Bash"], "ask": ["mcp__db__*"]}
    entries = {name: {"command": "serve"} for name in ("db", "off")}
    write_files(sandbox.home, {".qwen/settings.json": json.dumps({"mcpServers": entries, "permissions": rules})})
    found = by_name(QwenConfig(), "server", "user")
    assert (found["db"].blocked_tools, found["db"].asked_tools, found["off"].enabled) == (["drop"], ["*"], False)
    assert set(by_name(QwenConfig(), "setting", "user")) == {"permissions.deny", "permissions.ask"}


def test_a_shared_server_with_a_variable_does_not_count_as_loaded_as_meant(sandbox):
    entries = {"plain": {"command": "serve"}, "keyed": {"command": "serve", "env": {"KEY": "${KEY}"}}}
    write_files(sandbox.project, {".mcp.json": json.dumps({"mcpServers": entries})})
    assert {name: bool(item.flaw) for name, item in by_name(QwenConfig(), "server").items()} == {
        "plain": False,
        "keyed": True,
    }


def test_a_limit_on_tools_is_written():
    server = Server(name="db", path=NOWHERE, command=[("serve",)], only_tools=["look"])
    assert written(QwenConfig(), server) == {"command": "serve", "includeTools": ["look"]}


def test_its_memory_is_found(sandbox):
    qwen = Qwen()
    assert not qwen.has_memory(str(sandbox.project))
    write_files(paths.memory(qwen.environment, str(sandbox.project)), {"MEMORY.md": "Prices are in cents."})
    assert qwen.has_memory(str(sandbox.project))
    assert "Prices are in cents." in by_name(QwenConfig(), "memory")["memory"].text
