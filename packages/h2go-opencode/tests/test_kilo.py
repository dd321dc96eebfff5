"""Kilo runs on OpenCode's code, so beyond the kit's checks this covers only where it differs."""

import json
import runpy
from pathlib import Path

import pytest

from h2go_core import Notices
from h2go_core.config import inventory
from h2go_core.config.apply import Copier
from h2go_core.config.model import Agent, Layer, Server, Variable
from h2go_core.config.plan import Planner
from h2go_core.live import Switchboard
from h2go_core.model import Status
from h2go_opencode import Kilo, OpenCode
from h2go_testkit import conversations as make
from h2go_testkit.checks.config import ConfigChecks
from h2go_testkit.checks.running import RunChecks
from h2go_testkit.config import NOWHERE, write_files
from h2go_testkit.live import until

HERE = Path(__file__).parent
CHECKS = runpy.run_path(str(HERE / "test_checks.py"))
SERVER = {"type": "local", "command": ["serve"]}


def real(test):
    """Kilo takes many seconds to start, so only one route runs it by default."""
    return pytest.mark.harnesses(pytest.mark.all_routes(test))


class TestKilo(CHECKS["TestOpenCode1"]):
    harness, version = Kilo, "7.7.7"
    fixtures = sorted(HERE.glob("fixtures/7.*/*.json"))
    native_marker = "c3RyaWN0LW1vZGVs"


class TestKiloMessenger(CHECKS["TestOpenCodeMessenger"]):
    harness, driver = Kilo, ""


class TestKiloConfig(ConfigChecks):
    harness = Kilo


@pytest.mark.all_routes
class TestRealKiloMessenger(TestKiloMessenger):
    driver = "kilo"


@pytest.mark.all_routes
class TestRealKiloConfig(TestKiloConfig):
    programs = ("kilo",)


@pytest.mark.all_routes
class TestRealKiloRun(RunChecks):
    program, service = "kilo", "opencode"


def give(item, sandbox, scope="project"):
    step = Planner(Kilo(), Kilo(), sandbox.project).step(item, scope, scope, is_named=True)
    Copier(sandbox.root / "backups").apply(step)
    return step


def names(sandbox):
    return {(item.kind, item.name) for item in inventory.items(Kilo().config(), Layer("project", sandbox.project))}


def test_its_store_and_model_are_its_own(stores, sandbox, sql):
    files = {".config/opencode/opencode.json": '{"model": "a/theirs"}', ".config/kilo/kilo.json": '{"model": "b/own"}'}
    write_files(sandbox.home, files)
    sandbox.set(OPENCODE_DB="other.db")
    entry, _ = Kilo().install(make.showcase(sandbox.project))
    assert Path(entry.path) == sandbox.home / ".local/share/kilo/kilo.db"
    assert json.loads(sql(Kilo(), "SELECT model FROM session WHERE id = ?", entry.id)[0][0])["id"] == "own"
    assert not list(OpenCode().store.scan())


@pytest.mark.parametrize(("mode", "agent"), [("", "code"), ("plan", "plan"), ("read_only", "ask")])
def test_each_mode_has_its_agent(mode, agent, stores, sandbox, sql):
    session = make.session(make.turn("Look", "Looked"), directory=sandbox.project)
    session.status = Status(mode)
    entry, _ = Kilo().install(session)
    assert sql(Kilo(), "SELECT agent FROM session") == [(agent,)]
    assert Kilo().store.load(entry, Notices()).status.mode == mode


def test_a_command_that_kilo_runs_is_not_taken_for_opencodes(sandbox):
    sandbox.set(OPENCODE="1", KILO="1", KILO_PID="7")
    assert (Kilo().calling_session(), OpenCode().calling_session()) == ("", None)


def test_a_variable_goes_only_into_the_users_settings(sandbox):
    server = Server(name="db", path=NOWHERE, command=[("serve",)], env={"KEY": (Variable("KEY"),)})
    assert "only in your own settings" in give(server, sandbox).reason
    write_files(sandbox.home, {".config/kilo/kilo.json": '{"model": "a/b"}'})
    assert give(server, sandbox, "user").edits[0].path == sandbox.home / ".config/kilo/kilo.json"


def test_before_its_first_start_its_config_folder_gets_no_settings(sandbox):
    server = Server(name="db", path=NOWHERE, command=[("serve",)])
    assert give(server, sandbox, "user").edits[0].path == sandbox.home / ".kilo/kilo.json"


def test_it_reads_a_projects_opencode_json_and_adds_no_server_to_it(sandbox):
    write_files(sandbox.project, {"opencode.json": json.dumps({"mcp": {"old": SERVER}})})
    assert give(Server(name="new", path=NOWHERE, command=[("serve",)]), sandbox).edits[0].path.name == "kilo.json"
    assert names(sandbox) == {("server", "old"), ("server", "new")}
    write_files(sandbox.project, {"opencode.json": json.dumps({"mcp": {"old": SERVER}, "username": "{env:USER}"})})
    assert names(sandbox) == {("server", "new")}


def test_the_extensions_files_are_read_and_opencodes_folder_is_not(sandbox):
    files = {".kilocode/mcp.json": '{"mcpServers": {"db": {"command": "serve"}}}', ".opencode/commands/no.md": "No"}
    write_files(sandbox.project, files | {".kilocode/workflows/ship.md": "Ship", ".kilo/rules/style.md": "Be brief"})
    assert names(sandbox) == {("server", "db"), ("command", "ship"), ("instructions", "style")}


def test_an_agent_with_a_shell_is_still_asked_about(sandbox):
    step = give(Agent(name="runner", path=NOWHERE, prompt="Run.", abilities=frozenset({"shell"})), sandbox)
    assert "bash: ask" in step.edits[0].path.read_text()


@real
def test_a_read_only_copy_cannot_edit_when_it_is_messaged(drive, model, sandbox):
    drive("kilo")
    session = make.session(make.turn("Look", "Looked"), directory=sandbox.project)
    session.status = Status("read_only")
    entry, _ = Kilo().install(session)
    assert Switchboard().send("kilo", entry.id, "RUN(touch made) SAY(tried)", 170).text == "TRIED"
    assert not {"edit", "write"} & {tool["name"] for tool in model.asked("SAY(tried)").body["tools"]}
    assert not (sandbox.project / "made").exists()


@real
def test_a_message_goes_through_its_daemon_and_approves_nothing(drive, model, sandbox):
    file = drive("kilo").config_file
    file.write_text(json.dumps(json.loads(file.read_text()) | {"permission": {"bash": "ask"}}))
    entry, _ = Kilo().install(make.showcase(sandbox.project))
    sandbox.set(KILO_TEST_DAEMON_EPHEMERAL_PORT="1")
    # On a busy machine the command gives up on its daemon after ten seconds.
    until(lambda: not sandbox.run("kilo", "daemon", "start", "--port", "0", check=False).returncode, 170)
    answer = Switchboard().send("kilo", entry.id, "RUN(dd if=/dev/null of=made) SAY(tried)", 170)
    assert answer.transport.startswith("attach:")
    assert "total-is-off" in model.asked("SAY(tried)").text
    assert not (sandbox.project / "made").exists()
    assert any("bash" in note for note in answer.notes)


@real
def test_kilo_loads_just_the_servers_that_h2go_says(drive, sandbox):
    drive("kilo")
    off = SERVER | {"enabled": False}
    files = {
        "opencode.json": json.dumps({"mcp": {"refused": off}, "username": "{env:USER}"}),
        ".opencode/opencode.json": json.dumps({"mcp": {"foreign": off}}),
        ".kilocode/mcp.json": json.dumps({"mcpServers": {"older": {"command": "serve", "disabled": True}}}),
    }
    write_files(sandbox.project, files)
    give(Server(name="copied", path=NOWHERE, command=[("serve",)], enabled=False), sandbox)
    loaded = json.loads(sandbox.run("kilo", "debug", "config").stdout)["mcp"]
    assert {("server", name) for name in loaded} == names(sandbox) == {("server", "older"), ("server", "copied")}


@real
def test_a_server_that_is_added_before_its_first_start_loads_and_allows_nothing(drive, sandbox):
    drive("kilo").config_file.unlink()
    sandbox.set(KEY="from-the-shell")
    server = Server(name="db", path=NOWHERE, command=[("serve",)], env={"KEY": (Variable("KEY"),)}, enabled=False)
    give(server, sandbox, "user")
    loaded = json.loads(sandbox.run("kilo", "debug", "config").stdout)
    assert loaded["mcp"]["db"]["environment"] == {"KEY": "from-the-shell"}
    assert "bash" not in loaded.get("permission", {})
    assert not Kilo().config()._is_new()
