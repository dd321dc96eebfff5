import tomllib

import pytest

from h2go_codex.config import CodexConfig
from h2go_core.config.model import EVERYTHING, READING, Agent, Layer, Server, Unsupported, Variable
from h2go_testkit.config import NOWHERE, by_name, write_files, written

SERVERS = """
[mcp_servers.web]
url = "https://example.com/mcp"
bearer_token_env_var = "TOKEN"
http_headers = { Plain = "${AS_IS}" }
env_http_headers = { Team = "TEAM" }
enabled_tools = []
enabled = false

[mcp_servers.db]
command = "serve"
args = ["-v"]
cwd = "/srv"
env = { MODE = "fast" }
env_vars = ["KEY"]
disabled_tools = ["drop"]
"""


def test_servers_are_written_as_they_were_read(sandbox):
    write_files(sandbox.home, {".codex/config.toml": SERVERS})
    found = by_name(CodexConfig(), "server", "user")
    assert found["web"].headers["Authorization"] == ("Bearer ", Variable("TOKEN"))
    assert found["db"].env == {"KEY": (Variable("KEY"),), "MODE": ("fast",)}
    assert {name: written(CodexConfig(), item) for name, item in found.items()} == tomllib.loads(SERVERS)["mcp_servers"]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"command": [("a",)], "env": {"KEY": (Variable("OTHER"),)}}, "OTHER into KEY"),
        ({"command": [("a",)], "env": {"KEY": (Variable("KEY", "x"),)}}, "default"),
        ({"command": [("a",), (Variable("KEY"),)]}, "command line"),
        ({"transport": "http", "url": ("https://", Variable("HOST"))}, "URL"),
        ({"transport": "http", "url": ("https://a",), "headers": {"H": ("Key ", Variable("KEY"))}}, "header H"),
        ({"transport": "sse", "url": ("https://a",)}, "SSE"),
    ],
)
def test_what_it_cannot_express_is_refused(fields, reason):
    with pytest.raises(Unsupported, match=reason):
        written(CodexConfig(), Server(name="a", path=NOWHERE, **fields))


@pytest.mark.parametrize(
    ("abilities", "mode"), [(EVERYTHING, None), (READING, "read-only"), (READING | {"shell"}, "read-only")]
)
def test_an_agent_that_cannot_edit_gets_a_read_only_sandbox(abilities, mode):
    fields = tomllib.loads(written(CodexConfig(), Agent(name="a", path=NOWHERE, abilities=abilities, model="sonnet")))
    assert (fields.get("sandbox_mode"), fields.get("model")) == (mode, None)


@pytest.mark.parametrize("abilities", [READING, READING | {"edit"}, frozenset({"web_search"})])
def test_an_agent_with_any_limit_would_gain(abilities, sandbox):
    config, layer = CodexConfig(), Layer("project", sandbox.project)
    agent = Agent(name="a", path=NOWHERE, abilities=abilities)
    (gain,) = config.gains(agent, config.write(agent, layer, [])[0].path, layer)
    assert ("edit files" in gain, "run commands" in gain) == ("edit" not in abilities, True)


def test_agents_in_the_folder_and_in_the_settings(sandbox):
    files = {
        ".codex/config.toml": '[agents]\nmax_threads = 2\n[agents.a]\ndescription = "A"\nconfig_file = "roles/x.toml"',
        ".codex/roles/x.toml": 'model = "gpt-x"\nsandbox_mode = "read-only"',
        ".codex/agents/b.toml": 'name = "b"\nfeatures.shell_tool = false',
        ".codex/agents/c.toml": 'name = "c"\nbroken',
    }
    write_files(sandbox.project, files)
    a, b, c = by_name(CodexConfig(), "agent").values()
    assert (a.name, a.description, a.model, "edit" in a.abilities) == ("a", "A", "openai/gpt-x", False)
    assert "features" in b.gains[0]
    assert c.is_broken and "line 2" in c.problem


def test_an_agent_keeps_a_model_of_the_chosen_profiles_provider(sandbox):
    write_files(sandbox.home, {".codex/config.toml": 'profile = "work"\n[profiles.work]\nmodel_provider = "corp"\n'})
    assert 'model = "big"' in written(CodexConfig(), Agent(name="one", path=NOWHERE, model="corp/big"))
