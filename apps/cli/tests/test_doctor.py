import json
import sys

from h2go_testkit.live import install_parrot


def test_missing_harnesses_are_no_problem_and_nothing_is_written(sandbox, hub):
    done = sandbox.run("h2go", "doctor")
    absent, _, rest = done.stdout.partition("\n")
    assert all(harness.title in absent and harness.title not in rest for harness in hub.harnesses())
    assert str(hub.folder("state")) in done.stdout and "0 problems" in done.stderr
    assert "No harness was found" in done.stderr
    assert not list(sandbox.home.iterdir())


def test_an_empty_store_is_shown(sandbox):
    (projects := sandbox.home / ".claude" / "projects").mkdir(parents=True)
    assert str(projects) in sandbox.run("h2go", "doctor").stdout


def test_versions_counts_and_problems(sandbox, hub):
    install_parrot(sandbox).put("polly")
    sandbox.set(H2GO_PARROT_BINARY=sys.executable, H2GO_CLAUDE_BINARY="no-such-program")
    database = hub.harness("opencode").store.path
    database.parent.mkdir(parents=True)
    database.write_text("not a database" * 100)
    done = sandbox.run("h2go", "doctor", "--json", check=False)
    found = {status["harness"]: status for status in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 1
    assert (found["parrot"]["version"], found["parrot"]["sessions"]) == (sys.version.split()[0], 1)
    assert str(database) in found["opencode"]["problems"][0]
    assert "H2GO_CLAUDE_BINARY" in found["claude"]["problems"][0]
