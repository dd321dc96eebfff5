"""The real Codex takes Linux for WSL by a variable, and then looks up a folder of a Windows drive in lower case."""

import json

import pytest

from h2go_core import Environment
from h2go_testkit import conversations as make

pytestmark = pytest.mark.harnesses
PROJECT = "/mnt/c/Users/Émile/My Shop"


def test_the_pickers_index_lists_a_copy_on_a_windows_drive(drive, sandbox, hub):
    driver = drive("codex")
    (folder := sandbox.root / PROJECT[1:]).mkdir(parents=True)
    for path in (folder, folder.parents[1]):  # Windows' drives ignore case, which Codex relies on.
        path.with_name(path.name.lower()).symlink_to(path.name)
    # The drive exists only in a mount namespace that ends with the program.
    inside = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" /mnt && exec "$@"', str(sandbox.root / "mnt")]
    if hub.environment.is_wsl or not Environment().which("unshare") or sandbox.run(*inside, check=False).returncode:
        pytest.skip("needs a Linux that is not WSL, with user namespaces")
    codex = [*inside, Environment().which("codex")]
    sandbox.add_program("codex", f"import os, sys\nos.execvp('unshare', {codex!r} + sys.argv[1:])")

    def copy(prompt):
        source, _ = hub.harness("claude").install(make.session(make.turn(prompt, "Done."), directory=sandbox.project))
        done = sandbox.run(*inside, "h2go", "convert", source.id, "--to", "codex", "--dir", PROJECT, "--json")
        return json.loads(done.stdout)["id"]

    copy("Indexed as on plain Linux")
    sandbox.set(WSL_DISTRO_NAME="Ubuntu")
    id = copy("Indexed as in WSL")
    with driver.server() as call:
        assert [thread["id"] for thread in call("thread/list", useStateDbOnly=True, cwd=PROJECT)["data"]] == [id]
