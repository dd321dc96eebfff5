"""`h2go run` when a swap fails, a process is killed or left over, or the user types through a limit."""

import psutil
import pytest

from h2go_core.processes import ending
from h2go_testkit.live import until

pytestmark = pytest.mark.harnesses


def start(shell, agents):
    shell.type(f"h2go run {agents}\n")
    shell.wait_for("<claude is ready>")


def background(shell, sandbox, name, prefix=""):
    """A process whose parent has gone, as after an agent's shell command."""
    shell.type(f"!{prefix} sleep 600 >/dev/null 2>&1 & echo $! > {name}\n")
    shell.wait_until(lambda: (path := sandbox.project / name).exists() and path.read_text())
    return int((sandbox.project / name).read_text())


@pytest.mark.parametrize(
    ("agents", "end"), [("claude", "[1]$"), pytest.param("claude codex", "<codex is", marks=pytest.mark.all_routes)]
)
def test_keys_typed_through_a_limit_reach_nobody(shell, sandbox, agents, end):
    start(shell, agents)
    shell.type("limit\n")
    while "is discarded" not in (screen := shell.screen()) and end not in screen:
        shell.type("touch typed\n")
    shell.type("touch typed\n")
    shell.wait_for(end)
    shell.type("exit 0\n" if "codex" in agents else "echo exit $((0))\n")
    shell.wait_for("exit 0")
    assert not (sandbox.project / "typed").exists() and "<codex did touch" not in shell.screen()
    assert "is discarded" in screen


@pytest.mark.all_routes
def test_a_harness_that_worked_again_is_no_longer_spent(shell, starts):
    start(shell, "claude 'claude --second'")
    for count, lines in enumerate(("limit", "!h2go to claude", "say recovered\n!h2go to claude -- --second"), 2):
        shell.type(f"{lines}\n")
        if count == 4:
            shell.wait_for("Start it so?")
            shell.type("y\n")
        shell.wait_until(lambda count=count: len(starts()) == count)
    shell.type("limit\n")
    shell.wait_until(lambda: len(starts()) == 5 or "[1]$" in shell.screen())
    assert ["--second" in each["arguments"] for each in starts()] == [False, True, False, True, False]
    shell.type("limit\n")
    assert shell.wait_for("[1]$").count("resets at 6pm") == 2


def test_a_switch_ends_orphaned_jobs_but_no_daemon_and_overwrites_no_line(shell, sandbox):
    start(shell, "claude codex")
    job, daemon = background(shell, sandbox, "job", "nohup"), background(shell, sandbox, "daemon", "setsid")
    shell.type("mess\nlimit\n")
    screen = shell.wait_for("<codex is ready>")
    assert (bool(ending.find(job)), bool(ending.find(daemon))) == (False, True)
    ending.stop([psutil.Process(daemon)])
    assert screen.index("<claude did !setsid") < screen.index("hit its limit")


def test_the_agents_own_daemon_stays(sandbox, starts):
    sandbox.run("h2go", "run", "claude --do=daemon --do=limit '--do=!sleep 60'", "--prompt", "Go", check=False)
    daemon = ending.find(int((sandbox.project / "daemon").read_text()))
    assert daemon
    ending.stop([daemon])


@pytest.mark.parametrize("victim", ["agent", "h2go"])
def test_a_kill_leaves_no_process_and_a_sane_terminal(shell, sandbox, starts, victim):
    start(shell, "claude")
    job, agent = background(shell, sandbox, "job"), psutil.Process(starts()[0]["pid"])
    shell.type("mess\n")
    shell.wait_for("did mess")
    (agent if victim == "agent" else agent.parent()).kill()
    until(lambda: not (ending.find(job) or ending.find(agent.pid) or list((sandbox.root / "tmp").iterdir())))
    shell.wait_until(lambda: shell.state("alternate_on") == "0")


def test_a_killed_programs_log_is_not_shown(shell, sandbox):
    log = "print('timestamp=1 level=INFO message=init', 'It broke', sep='\\n', file=sys.stderr)"
    sandbox.add_program(
        "opencode", f"import sys\nif '--version' in sys.argv: sys.exit(print('1.19.5'))\n{log}\nsys.exit(9)"
    )
    shell.type("h2go run opencode\n")
    screen = shell.wait_for("[9]$")
    assert "It broke" in screen and "level=INFO" not in screen


def test_a_failed_swap_reopens_the_agent_after_its_error(shell, sandbox, starts, hub):
    (sandbox.home / ".codex").write_text("in the way")
    start(shell, "claude")
    shell.type("say first\n!h2go to codex\n")
    shell.wait_for("was not handed on")
    shell.wait_until(lambda: "Press Enter" in shell.screen() or "[1]$" in shell.screen())
    assert "[1]$" not in shell.screen()
    shell.type("\n")
    shell.wait_until(lambda: len(starts()) == 2)
    assert starts()[1]["arguments"] == ["--resume", hub.sessions(["claude"]).sessions[0].id]
