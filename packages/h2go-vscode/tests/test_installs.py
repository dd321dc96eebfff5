"""Other products, programs that are not on PATH, profiles, and windows on another machine."""

import json
import os
import sys
from pathlib import Path

import pytest

from h2go_core import Environment, Hub
from h2go_core.config.model import Command, Layer, Server, Unsupported
from h2go_core.errors import RefusedError
from h2go_testkit import conversations as make
from h2go_testkit.config import NOWHERE, write_files
from h2go_vscode import VSCode, paths
from h2go_vscode.store import index

linux = pytest.mark.skipif(sys.platform != "linux", reason="WSL is Linux")
SERVER, COMMAND = Server(name="db", path=NOWHERE, command=[("serve",)]), Command(name="go", path=NOWHERE, prompt="Go")


@pytest.fixture
def chat(hub, sandbox):
    return hub.harness("claude").install(make.showcase(sandbox.project))[0].id


@pytest.fixture
def client(sandbox):
    """Windows' VS Code, as WSL sees it."""
    data = sandbox.root / "mnt/c/Users/Zoë K/AppData"
    sandbox.add_to_path(data / "Local/Microsoft/WindowsApps")
    sandbox.set(WSL_DISTRO_NAME="Ubuntu")
    write_files(data / "Roaming/Code/User", {"globalStorage/storage.json": "{}"})
    return data / "Roaming/Code/User"


def opened(user, id, uri):
    write_files(user, {f"workspaceStorage/{id}/workspace.json": json.dumps({"folder": uri})})
    return user / "workspaceStorage" / id


def remote(authority, directory):
    return paths.folder_uri(str(directory)).replace("file://", f"vscode-remote://{authority}")


def place(item, directory):
    return VSCode().config().write(item, Layer("user", directory), [])[0].path


def test_a_user_of_vscodium_alone_gets_the_copy_there(sandbox, chat):
    sandbox.add_program("codium", "")
    assert sandbox.run("h2go", "to", "vscode").stdout.strip().endswith("codium --new-window")
    assert os.listdir(Environment().application_data) == ["VSCodium"]


@pytest.mark.parametrize(
    ("platform", "program"),
    [
        ("darwin", "Applications/Visual Studio Code.app/Contents/Resources/app/bin/code"),
        ("darwin", "Applications/VSCodium.app/Contents/Resources/app/bin/codium"),
        ("win32", "AppData/Local/Programs/Microsoft VS Code/bin/code.cmd"),
    ],
)
def test_a_program_that_is_not_on_path_is_found_where_it_is_installed(sandbox, platform, program):
    vscode = VSCode(Environment({"HOME": str(sandbox.home), "USERPROFILE": str(sandbox.home)}, platform))
    write_files(sandbox.home, {program: ""})
    (sandbox.home / program).chmod(0o755)
    entry, _ = vscode.install(make.showcase(sandbox.project))
    assert vscode.find_program() == vscode.store.resume_command(entry)[0] == str(sandbox.home / program)
    assert ("VSCodium" in entry.path) == ("codium" in program)


def test_the_binary_setting_names_any_other_program(sandbox, chat):
    sandbox.set(H2GO_VSCODE_BINARY=sandbox.add_program("editor", ""))
    assert os.environ["H2GO_VSCODE_BINARY"] in sandbox.run("h2go", "to", "vscode").stdout


@linux
def test_the_command_of_a_product_that_is_gone_is_not_taken_from_the_project(sandbox, chat):
    opened(VSCode().user_folders[1], "w", paths.folder_uri(str(sandbox.project)))
    sandbox.add_program("code-insiders", "open('ran', 'w')").rename(sandbox.project / "code-insiders")
    sandbox.add_program("code", "")
    in_terminal = "import pty; pty.spawn(['h2go', 'to', 'vscode'])"
    assert "no `code-insiders` on PATH" in sandbox.run(sys.executable, "-c", in_terminal).stdout
    assert not (sandbox.project / "ran").exists()


@linux
def test_in_wsl_the_copy_goes_to_this_distributions_window_in_windows(client, sandbox, chat):
    own = opened(client, "own", remote("wsl%2Bubuntu", sandbox.project))
    opened(client, "other", remote("wsl%2Bdebian", sandbox.project))
    copy = Hub().convert(Hub().find(chat), "vscode")
    assert list(index.entries(own / "state.vscdb")) == [copy.id]
    assert copy.resume[0] == "rundll32.exe" and copy.resume[-1].startswith("vscode://vscode-remote/wsl%2Bubuntu/")
    assert [found.id for found in Hub().sessions(["vscode"], str(sandbox.project)).sessions] == [copy.id]
    assert not (sandbox.home / ".config").exists()


@linux
def test_in_wsl_the_advice_for_a_store_that_is_not_found_works(client, sandbox, chat):
    own = opened(client, "own", remote("wsl%2Bubuntu", sandbox.project))
    sandbox.set(PATH=Path(sys.executable).parent)
    assert "VSCODE_APPDATA=" in sandbox.run("h2go", "convert", chat, "--to", "vscode", check=False).stderr
    sandbox.set(VSCODE_APPDATA=client.parents[1])
    sandbox.run("h2go", "convert", chat, "--to", "vscode")
    assert index.entries(own / "state.vscdb")


@linux
def test_in_wsl_a_windows_folder_is_under_its_mount(client, sandbox):
    (project := sandbox.root / "mnt/d/My Shop").mkdir(parents=True)
    storage = opened(client, "w", "file:///d%3A/My%20Shop")
    entry, _ = VSCode().install(make.showcase(project))
    assert (Path(entry.path).parents[1], VSCode().store.describe(entry).directory) == (storage, str(project))


@pytest.mark.parametrize("sign", ["WSL_DISTRO_NAME", "SSH_CONNECTION", "VSCODE_IPC_HOOK_CLI", ".vscode-server/data/x"])
def test_a_store_that_nothing_reads_is_not_made(sandbox, chat, sign):
    write_files(sandbox.home, {sign: ""}) if "/" in sign else sandbox.set(**{sign: "x"})
    for more in ([], ["--dry-run"]):
        done = sandbox.run("h2go", "convert", chat, "--to", "vscode", *more, check=False)
        assert done.returncode == 1 and "would not see a copy here" in done.stderr
    with pytest.raises(RefusedError):
        VSCode().install(make.showcase(sandbox.project))
    with pytest.raises(Unsupported, match="would not load it"):
        place(COMMAND, sandbox.project)
    assert not Environment().application_data.exists()
    sandbox.run("h2go", "convert", chat, "--to", "vscode", "--output", "chat.json")
    assert VSCode(location=sandbox.root / "User").install(make.showcase(sandbox.project))


def test_over_ssh_this_machines_own_vs_code_counts_unless_the_terminal_is_in_a_remote_window(sandbox):
    storage = opened(VSCode().user_folders[0], "w", paths.folder_uri(str(sandbox.project)))
    sandbox.set(SSH_CONNECTION="x")
    assert Path(VSCode().install(make.showcase(sandbox.project))[0].path).is_relative_to(storage)
    sandbox.set(VSCODE_IPC_HOOK_CLI="x")
    with pytest.raises(RefusedError, match="remote"):
        VSCode().install(make.showcase(sandbox.project))


@linux
def test_in_wsl_a_server_is_registered_on_the_side_where_it_runs(client, sandbox):
    assert place(COMMAND, sandbox.project) == client / "prompts/go.prompt.md"
    with pytest.raises(Unsupported, match="in Windows"):
        place(SERVER, sandbox.project)
    (data := sandbox.home / ".vscode-server/data").mkdir(parents=True)
    assert place(SERVER, sandbox.project) == data / "User/mcp.json"


@pytest.mark.parametrize("location", ["-5a1", {"$mid": 1, "path": "/old/User/profiles/-5a1", "scheme": "file"}])
def test_the_users_config_is_that_of_the_projects_profile(sandbox, location):
    user = VSCode().user_folders[0]
    state = {
        "userDataProfiles": [{"location": location, "name": "Work", "useDefaultFlags": {"prompts": True}}],
        "profileAssociations": {"workspaces": {paths.folder_uri(str(sandbox.project)): "-5a1"}},
    }
    files = {"mcp.json": '{"servers": {"home": {"command": "a"}}}', "globalStorage/storage.json": json.dumps(state)}
    write_files(user, files | {"profiles/-5a1/mcp.json": '{"servers": {"work": {"command": "b"}}}'})
    config = VSCode().config()
    for directory, name in ((sandbox.project, "work"), (sandbox.home, "home")):
        assert [item.name for item in config.read("server", Layer("user", directory))] == [name]
    assert place(SERVER, sandbox.project) == user / "profiles/-5a1/mcp.json"
    assert place(COMMAND, sandbox.project) == user / "prompts/go.prompt.md"


def test_the_users_config_is_that_of_the_product_which_opened_the_project(sandbox):
    code, _, codium, *_ = VSCode().user_folders
    opened(codium, "w", paths.folder_uri(str(sandbox.project)))
    write_files(code, {"globalStorage/storage.json": "{}"})
    assert place(SERVER, sandbox.project) == codium / "mcp.json"


def test_instructions_in_the_copilot_folder_are_loaded(sandbox):
    write_files(sandbox.home, {".copilot/instructions/py.instructions.md": "---\napplyTo: '**/*.py'\n---\nType it."})
    (found,) = VSCode().config().read("instructions", Layer("user", sandbox.project))
    assert (found.name, found.globs) == ("py", ["**/*.py"])
