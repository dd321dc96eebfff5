from hashlib import sha1

import pytest

from h2go_opencode.paths import Installation
from h2go_opencode.project import project_of

SHOP = sha1(b"git-remote:example.com/Demo/shop").hexdigest()


@pytest.fixture
def git(sandbox):
    if not Installation().which("git"):
        pytest.skip("needs git")

    def run(*arguments):
        return sandbox.run(
            "git", "-c", "user.name=Demo", "-c", "user.email=demo@example.com", *arguments
        ).stdout.strip()

    run("init", "-q")
    return run


def test_outside_git_1x_has_one_project_and_2x_one_for_each_folder(sandbox):
    assert project_of(sandbox.project, 1, Installation()).id == "global"
    assert (
        project_of(sandbox.project, 2, Installation()).id == sha1(f"directory:{sandbox.project}".encode()).hexdigest()
    )


def test_without_a_remote_the_id_is_the_remembered_one_else_the_first_commit(git, sandbox):
    assert project_of(sandbox.project, 1, Installation()).id == "global"
    git("commit", "--allow-empty", "-m", "A")
    git("remote", "add", "origin", str(sandbox.root))
    assert project_of(sandbox.project, 1, Installation()).id == git("rev-parse", "HEAD")
    (sandbox.project / ".git" / "opencode").write_text("remembered\n")
    assert project_of(sandbox.project, 1, Installation()).id == "remembered"


@pytest.mark.parametrize(
    "url",
    ["git@Example.com:Demo/shop.git", "https://me@example.com:8443/Demo/shop/", "ssh://git@example.com/Demo/shop"],
)
def test_a_remote_names_the_project_in_every_work_tree_without_running_git(url, git, sandbox):
    git("commit", "--allow-empty", "-m", "A")
    git("remote", "add", "origin", url)
    git("worktree", "add", str(sandbox.root / "other"))
    project = project_of(sandbox.root / "other" / "src", 1, Installation({"HOME": str(sandbox.home)}))
    assert (project.id, project.root, project.main) == (SHOP, sandbox.root / "other", sandbox.project)


def test_a_rewritten_remote_is_left_to_git(git, sandbox):
    git("config", "--global", "url.https://example.com/.insteadOf", "ex:")
    git("remote", "add", "origin", "ex:Demo/shop")
    assert project_of(sandbox.project, 1, Installation()).id == SHOP
