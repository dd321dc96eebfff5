"""The real programs judge what h2go writes."""

import json

import pytest
from msgspec.structs import replace

from h2go_core import Notices
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.model import Compaction, Context, Result
from h2go_core.store import Base
from h2go_opencode import OpenCode
from h2go_testkit import conversations as make
from h2go_testkit.model.rules import SEAL

pytestmark = pytest.mark.harnesses
both = pytest.mark.parametrize("name", ["opencode", "opencode2"])


def commit_something(sandbox):
    sandbox.run("git", "init", "-q")
    sandbox.run(
        "git", "-c", "user.name=Demo", "-c", "user.email=demo@example.com", "commit", "--allow-empty", "-m", "A"
    )


@both
@pytest.mark.parametrize("provider", ["stock", "custom"])
def test_a_copy_is_listed_and_resumes_where_the_program_never_ran(name, provider, drive, sandbox, model):
    driver, harness = drive(name, provider), OpenCode()
    if provider == "stock":  # So that both kinds of project are covered.
        commit_something(sandbox)
    entry, _ = harness.install(make.showcase(sandbox.project))
    before = harness.store.load(entry, Notices())
    assert driver.lists(entry.id, "Fix the cart")

    driver.ask("What next? SAY(ship it)", entry.id)
    request = model.asked("What next?")
    assert request.body["model"] == driver.model_name
    for said in ("Why is the total wrong?", "total-is-off", "price-is-42", "The reviewer agrees.", make.PNG.data):
        assert said in request.text
    after = harness.store.load(harness.store.get(entry.id), Notices())
    assert fingerprints(after.turns[:-1]) == fingerprints(before.turns)
    assert after.turns[-1].answer == "SHIP IT"

    harness.store.remove(entry)
    assert not driver.lists(entry.id, "Fix the cart")


@both
def test_a_copy_shows_its_calls_and_hides_its_context(name, drive, sandbox):
    driver, harness, session = drive(name), OpenCode(), make.showcase(sandbox.project)
    patch = "*** Begin Patch\n*** Update File: tax.py\n@@\n rate\n-old-rate\n+new-rate\n*** End Patch"
    failed = make.call("shell", {"command": "make ship"}, result=Result("no-such-target", True, []))
    logo = make.call("read", {"path": "logo.png"}, result=Result("", False, [make.PNG]))
    session.turns.append(make.turn("Tax it", make.call("patch", {"patch": patch}), failed, logo, "Taxed.", minute=9))
    session.turns[-1].prompt.append(Context("an-attached-file"))
    session.turns[-1].steps.insert(3, Compaction("All is well so far."))
    entry, _ = harness.install(session)
    command = harness.store.resume_command(entry)
    calls = ("pytest -q", "total-is-off", "+ total = 1", "shop_price", "Frobnicate", "+ new-rate", "no-such-target")
    screen = driver.shows(command, "Why is the total wrong?", *calls, "Ship it", "All is well so far.", "Taxed.")
    assert "an-attached-file" not in screen


@both
def test_a_fork_resumes_with_its_signed_thinking(name, drive, sandbox, model):
    driver, harness = drive(name), OpenCode()
    commit_something(sandbox)
    sandbox.run("git", "remote", "add", "origin", "git@Example.com:demo/shop.git")
    id = driver.ask("RUN(seq 3000) FAIL(400)")
    original = harness.store.get(id)
    base = harness.store.load(original, Notices())
    assert "usage limit" in base.turns[0].error
    assert next(base.calls()).result.output.split() == [str(number + 1) for number in range(3000)]

    joined = replace(base, turns=[*base.turns, make.turn("Done elsewhere", "So it was")], title="Back again")
    fork = harness.store.install(harness.prepare(joined, Notices(), native_turns=1), Notices(), Base(original, 1))
    harness.store.remove(original)
    assert driver.lists(fork.id, "Back again")
    driver.ask("Go on SAY(going)", fork.id)
    assert all(said in model.asked("Go on").text for said in (SEAL, "seq 3000", "So it was"))


@both
def test_a_giant_turn_resumes_at_once(name, drive, sandbox, model):
    driver, harness = drive(name), OpenCode()
    calls = [make.call("shell", {"command": f"step {number}"}, "output " * 9000) for number in range(320)]
    entry, _ = harness.install(make.session(make.turn("Build all", *calls, "Built"), directory=sandbox.project))
    driver.ask("And now? SAY(rest)", entry.id)
    assert len(model.requests) == 1
    assert all(said in model.asked("And now?").text for said in ("Build all", "step 319"))


@both
def test_the_importer_takes_a_written_file(name, drive, sandbox, model):
    driver, path = drive(name), sandbox.root / "copy.json"
    OpenCode().write(make.showcase(sandbox.project), path)
    sandbox.run("opencode", *(["import"] if name == "opencode" else ["session", "import", "--standalone"]), path)
    driver.ask("What next? SAY(ship it)", json.loads(path.read_bytes())["info"]["id"])
    assert "total-is-off" in model.asked("What next?").text


@both
def test_an_upgraded_database_gets_the_layout_of_the_installed_version(name, drive, opencode, sandbox, model):
    driver, harness = drive(name), opencode("2.2.5/upgraded.sql")
    entry, _ = harness.install(make.showcase(sandbox.project))
    assert driver.lists(entry.id, "Fix the cart")
    driver.ask("What next? SAY(ship it)", entry.id)
    assert "total-is-off" in model.asked("What next?").text


def test_2x_takes_over_a_copy_in_a_database_that_it_has_not_opened_yet(drive, opencode, sandbox, model):
    driver, harness = drive("opencode2"), opencode("1.19.5/sessions.sql")
    entry, _ = harness.install(make.showcase(sandbox.project))
    driver.ask("What next? SAY(ship it)", entry.id)
    assert "total-is-off" in model.asked("What next?").text
    assert driver.lists(entry.id, "Fix the cart")


@pytest.mark.parametrize(("name", "provider"), [("opencode", "stock"), ("opencode", "custom"), ("opencode2", "custom")])
def test_without_a_configured_model_a_copy_resumes_on_the_default(name, provider, drive, sandbox, model):
    driver = drive(name, provider)
    config = json.loads(driver.config_file.read_text())
    del config["model"]
    driver.config_file.write_text(json.dumps(config))
    entry, _ = OpenCode().install(make.showcase(sandbox.project))
    driver.ask("Resumed SAY(yes)", entry.id)
    driver.ask("Started SAY(yes)")
    started = next(r for r in model.requests if "Started" in r.text and r.body.get("tools"))
    assert model.asked("Resumed").body["model"] == started.body["model"]


def test_without_a_configured_model_a_copy_resumes_on_the_one_last_used(drive, sandbox, model):
    driver = drive("opencode")
    config = json.loads(driver.config_file.read_text())
    models = config["provider"]["mock"]["models"]
    models["another"] = models["demo"]
    del config["model"]
    driver.config_file.write_text(json.dumps(config))
    sandbox.run("opencode", "run", "--model", "mock/another", input="Earlier SAY(yes)")
    entry, _ = OpenCode().install(make.showcase(sandbox.project))
    driver.ask("Resumed SAY(yes)", entry.id)
    assert model.asked("Resumed").body["model"] == "another"
