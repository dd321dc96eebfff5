"""`h2go run` and the swap by `h2go to`, in a real terminal, around a pretend agent."""

import json
import sys

import psutil
import pytest

from h2go_core import Hub
from h2go_core.errors import RefusedError
from h2go_core.model import Status
from h2go_core.processes import ending, programs
from h2go_core.relay import Agent, Launch, Launcher, Relay
from h2go_testkit import conversations as make
from h2go_testkit.checks.running import TASK, wait_for_answer
from h2go_testkit.live import until
from h2go_testkit.terminal import Terminal

in_tmux = pytest.mark.harnesses


def tell(terminal, line, *replies):
    terminal.type(f"{line}\n")
    terminal.wait_for(*replies)


def requests(hub, harness):
    return [[turn.request for turn in hub.load(found).turns] for found in hub.sessions([harness]).sessions]


def run_json(sandbox, *arguments):
    done = sandbox.run("h2go", "run", *arguments, "--json", check=False)
    return done, [json.loads(line) for line in done.stdout.splitlines()]


def test_an_unattended_run_passes_a_limit_and_prints_the_answer(sandbox, starts):
    sandbox.set(CLAUDECODE="1", CODEX_THREAD_ID="outer")
    done = sandbox.run("h2go", "run", "claude --do=limit", "claude '--do=say done'", "--prompt", "-", input="-é $(id)")
    first, second = starts()
    assert done.stdout == "DONE\n"
    assert first["input"] == "-é $(id)" and second["input"].startswith("This message is from h2go")
    assert second["arguments"] == ["--print", "--resume", first["arguments"][-1], "--do=say done"]
    assert not {"CLAUDECODE", "CODEX_THREAD_ID"} & {*first["variables"], *second["variables"]}
    assert not list((sandbox.root / "tmp").iterdir())


def test_a_used_up_list_says_what_each_reported_and_how_to_go_on(sandbox, starts):
    done, (*legs, end) = run_json(sandbox, "claude --do=limit", "claude --do=limit --other", "--prompt", "Go")
    assert done.returncode == 1 and not end["finished"]
    assert [leg["ending"] for leg in legs] == ["limit", "limit"]
    assert done.stderr.count("resets at 6pm") == 2 and f"claude --resume {legs[0]['id']}" in done.stderr


@pytest.mark.parametrize("agent", ["claude --do=error", "claude '--do=exit 3'", "claude"])
def test_no_other_failure_switches(sandbox, starts, agent):
    done, (leg, _) = run_json(sandbox, agent, "claude --next", "--prompt", "Go")
    assert (done.returncode, leg["ending"], len(starts())) == (1, "failed", 1)


def test_a_limit_from_before_the_run_is_not_this_runs(sandbox, starts):
    _, (old, _) = run_json(sandbox, "claude --do=limit", "--prompt", "Go")
    _, (leg, _) = run_json(sandbox, "claude '--do=exit 3'", "claude", "--session", old["id"], "--prompt", "Again")
    assert (leg["ending"], leg["status"], leg["id"]) == ("failed", 3, old["id"])


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["claude", "copilot", "--prompt", "Go"], 1, "Copilot CLI is not installed"),
        (["claude", "vscode", "--prompt", "Go"], 1, "cannot run"),
        (["claude", "codex", "--prompt", "Go"], 1, "--skip-git-repo-check"),
        (["claude", "codex"], 1, "On Windows" if sys.platform == "win32" else "no terminal"),
        (["claude", "--model", "opus"], 2, '"HARNESS --model"'),
        (["claude 'open"], 2, "No closing quotation"),
        ([""], 2, "There is no harness"),
        (["claude", "--json"], 2, "--prompt"),
        (["claude", "--prompt", " "], 2, "empty"),
        (["claude", "claude --bogus", "--prompt", "Go"], 1, "unknown option '--bogus'"),
        (["claude --no-session-persistence", "claude", "--prompt", "Go"], 1, "stores no conversation"),
        (["claude", "codex", "--dry-run", "--prompt", "Go"], 1, "--skip-git-repo-check"),
        (["claude", "codex --yolo", "--dry-run", "--prompt", "Go"], 0, "Would run claude, then codex"),
    ],
)
def test_nothing_starts_unless_all_can(sandbox, starts, arguments, status, words):
    done = sandbox.run("h2go", "run", *arguments, check=False)
    assert (done.returncode, starts()) == (status, []) and words in done.stderr


def test_a_program_that_resumes_only_in_a_terminal_is_told_to_go_first(sandbox, starts):
    sandbox.add_program("cline", "")
    done = sandbox.run("h2go", "run", "claude", "cline", "--prompt", "Go", check=False)
    assert (done.returncode, starts()) == (1, [])
    assert "Name it first" in done.stderr and "type the prompt" not in done.stderr


def test_windows_is_told_before_anything_starts(starts, monkeypatch):
    hub = Hub()
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(RefusedError, match="Windows"):
        Relay(["claude"], hub)


def test_the_library_keeps_plan_mode_unless_the_user_chooses_another(sandbox, starts, hub):
    session = make.session(make.turn("Plan it", "A plan"), directory=sandbox.project)
    session.status = Status(mode="plan")
    found = hub.find(hub.harness("copilot").install(session)[0].id)
    assert Relay([Agent("claude", ("--do=say yes",))], unattended=True).run("Go", found).answer == "YES"
    assert "plan" in starts()[0]["arguments"]
    Relay(["claude --permission-mode=default"], unattended=True).run("Go", found)
    assert "plan" not in starts()[1]["arguments"]


def test_a_program_that_shows_no_session_is_never_followed_into_another_windows(sandbox, starts, hub):
    def window(*lines):
        command = [hub.environment.which("claude"), *(f"--do={line}" for line in lines)]
        process = psutil.Popen(programs.command_line(command, hub.environment.variables), stdin=-1, stdout=-1)
        assert any(b"did say" in line for line in process.stdout)
        return process

    launcher = Launcher(hub.harness("claude"))
    launch = Launch(str(sandbox.project), sandbox.root, pid=window("say mine").pid)
    launch.id = hub.sessions().sessions[0].id
    assert not launcher.may_have_moved(launch)
    ending.stop([window("say theirs")])
    assert launcher.session(launch) is None and launcher.may_have_moved(launch)


@in_tmux
def test_a_limit_swaps_the_program_and_leaves_nothing_behind(shell, starts, sandbox, hub):
    tell(shell, "stty -g > before; h2go run claude 'codex --model x'", "<claude is ready>")
    shell.type("say first\njob\nmess\nlimit\n")
    shell.wait_for("<codex is ready>")
    claude, codex = starts()
    assert codex["arguments"][2:6] == ["--no-daemon", "--model", "x", "--"]
    assert requests(hub, "codex") == [["first", "Do the task"]]
    assert not ending.find(claude["pid"]) and not ending.find(int((sandbox.project / "job").read_text()))
    assert [shell.state(name) for name in ("alternate_on", "mouse_any_flag", "cursor_flag")] == ["0", "0", "1"]
    tell(shell, "exit 7", "[7]$")
    tell(shell, "stty -g | cmp before - && echo SA$?NE", "SA0NE")


@in_tmux
def test_keys_resizes_and_job_control_reach_the_agent(shell, starts):
    tell(shell, "h2go run claude codex", "<claude is ready>")
    shell.press("C-c")
    shell.wait_for("<interrupted>")
    shell.resize(100, 50)
    shell.wait_for("<resized>")
    for count, suspend in enumerate((lambda: shell.press("C-z"), lambda: shell.type("stop\n")), 1):
        suspend()
        shell.wait_until(lambda count=count: shell.screen().count("Stopped") == count)
        shell.type("fg\n")
        tell(shell, f"say back {count}", f"<claude did say back {count}>")
    tell(shell, "error", "<claude did error>")
    tell(shell, "exit 0", "[0]$ ")
    until(lambda: not ending.find(starts()[0]["pid"]))
    assert len(starts()) == 1


@in_tmux
def test_a_hang_up_ends_both(sandbox, starts):
    with Terminal(sandbox, ["h2go", "run", "claude", "codex"]) as terminal:
        terminal.wait_for("<claude is ready>")
        h2go = int(terminal.state("pane_pid"))
    until(lambda: not (ending.find(h2go) or ending.find(starts()[0]["pid"])))
    assert len(starts()) == 1 and not list((sandbox.root / "tmp").iterdir())


@in_tmux
def test_term_is_passed_on(shell, starts):
    tell(shell, "h2go run claude codex", "<claude is ready>")
    psutil.Process(starts()[0]["pid"]).parent().terminate()
    shell.wait_for("[143]$")
    assert len(starts()) == 1 and not ending.find(starts()[0]["pid"])


@in_tmux
def test_it_follows_its_own_agent_and_no_other(shell, sandbox, hub):
    tell(shell, "h2go run claude codex", "<claude is ready>")
    tell(shell, "say before", "did say before")
    sandbox.run("claude", "--do=say another window", "--do=limit")
    [theirs] = [found for found in hub.sessions().sessions if found.title == "another window"]
    tell(shell, "!claude --print --do=limit '--do=!h2go to codex' && echo NES$?TED", "NES0TED")
    shell.type("clear\nsay after\nlimit\n")
    shell.wait_for("<codex is ready>")
    assert ["after", "Do the task"] in requests(hub, "codex")
    assert not any(theirs.title in each or "before" in each for each in requests(hub, "codex"))


@in_tmux
def test_h2go_to_swaps_in_place_and_back_and_asks_about_options(shell, starts, sandbox, hub):
    sandbox.run("claude", "--do=say first")
    tell(shell, "CLAUDE_PROJECT_DIR= CODEX_TOOL_CALL_ID= h2go to claude", "<claude is ready>")
    assert "CLAUDE_PROJECT_DIR" not in starts()[-1]["variables"]
    tell(shell, "!h2go to copilot", "Copilot CLI is not installed")
    tell(shell, "limit", "did limit")
    tell(shell, "!h2go to codex -- --yolo", "Start it so?")
    tell(shell, "n", "<codex is ready>")
    [copy] = hub.sessions(["codex"]).sessions
    assert starts()[-1]["arguments"] == ["resume", copy.id]
    tell(shell, f"!CODEX_SESSION_ID={copy.id} h2go to claude -- --verbose", "claude --verbose")
    shell.type("y\n")
    until(lambda: len(starts()) == 4)
    assert starts()[-1]["arguments"][-1] == "--verbose", shell.screen()


@in_tmux
def test_an_agent_that_a_message_started_cannot_swap_the_terminal(shell, starts, sandbox, hub):
    sandbox.run("claude", "--do=say elsewhere")
    [other] = hub.sessions().sessions
    tell(shell, "h2go run claude", "<claude is ready>")
    shell.type(f"!h2go send {other.id} hello\n")
    shell.wait_for("did !h2go send")
    assert ["H2GO_RUN" in start["variables"] for start in starts()] == [False, True, False]


@in_tmux
def test_a_failed_hand_off_says_how_to_go_on(shell, sandbox, hub):
    (sandbox.home / ".codex").write_text("in the way")
    tell(shell, "h2go run 'claude --do=limit' codex", "was not handed on", "[1]$")
    [kept] = hub.sessions(["claude"]).sessions
    assert f"claude --resume {kept.id}" in shell.screen()


@pytest.mark.harnesses
@pytest.mark.all_routes
@pytest.mark.parametrize(("name", "option"), [("codex", "-a"), ("claude", "--bogus"), ("copilot", "--bogus")])
def test_a_real_program_is_asked_about_its_options_first(drive, model, sandbox, name, option):
    drive("claude"), drive(name), sandbox.run("git", "init", "--quiet")
    done = sandbox.run("h2go", "run", "claude", f"{name} {option} never", "--prompt", TASK, check=False)
    assert (done.returncode, model.requests) == (1, []) and f"'{option}'" in done.stderr


@pytest.mark.harnesses
def test_a_task_passes_through_three_real_programs_with_no_key_pressed(drive, model, sandbox):
    claude, codex, opencode = map(drive, ("claude", "codex", "opencode"))
    model.run_out(claude.model_name, "anthropic", "echo claude-$((6*7))")
    model.run_out(codex.model_name, "openai", "echo codex-$((6*8))")
    with Terminal(sandbox, ["h2go", "run", "claude", "codex", "opencode", "--interactive", "--prompt", TASK]) as window:
        wait_for_answer(window, opencode)
    last = model.asked("Codex hit its usage limit")
    assert last.body["model"] == opencode.model_name
    assert all(words in last.text for words in ("Fix the café's total", "claude-42", "codex-48"))


@pytest.mark.harnesses
@pytest.mark.all_routes
@pytest.mark.parametrize(
    ("name", "service", "new"),
    [("claude", "anthropic", "/clear"), ("codex", "openai", "/new"), ("opencode", "opencode", "/new"),
     ("opencode2", "opencode", "/new"), ("copilot", "github", "/clear"), ("pi", "anthropic", "/new")],
)  # fmt: skip
def test_a_real_program_is_followed_into_a_new_chat(drive, model, sandbox, hub, name, service, new):
    own, other = (
        drive(name, "stock" if name == "copilot" else "custom"),
        drive("codex" if name == "claude" else "claude"),
    )
    with Terminal(sandbox, ["h2go", "run", own.harness, other.harness, "--interactive", "--prompt", TASK]) as window:
        wait_for_answer(window, own)
        model.run_out(own.model_name, service)
        if name != "opencode":  # 1.x would wait out its limit.
            own.ask("Another window")
        window.submit(new)
        window.wait_until(lambda: "café's total. SAY" not in window.screen(history=False))
        window.submit("The second task")
        window.wait_until(lambda: any("This message is from h2go" in request.text for request in model.requests))
    [asked] = requests(hub, other.harness)
    assert next(filter(None, asked)) == "The second task"
