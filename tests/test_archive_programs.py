"""An archive in the real programs: the model is sent the very history that the original would have sent."""

import pytest

from h2go_core import Hub, archives
from h2go_testkit.model.rules import SEAL

pytestmark = pytest.mark.harnesses
slow = pytest.mark.all_routes


@pytest.mark.parametrize(
    ("name", "provider"),
    [
        ("claude", "stock"),
        ("codex", "custom"),
        pytest.param("copilot", "stock", marks=slow),
        pytest.param("opencode", "stock", marks=slow),
        pytest.param("opencode2", "stock", marks=slow),
    ],
)
def test_an_imported_session_goes_on_with_its_signed_reasoning(drive, model, sandbox, name, provider):
    driver, hub = drive(name, provider), Hub()
    summary = hub.find(driver.ask("RUN(echo marker-one) SAY(first)"))
    archives.export(hub, summary, path := sandbox.root / "a.h2go")
    hub.harness(summary.harness).store.remove(summary.entry)
    copy = archives.import_archive(hub, path)
    assert copy.moved.native_turns == 1
    assert driver.ask("SAY(again)", copy.id) == copy.id
    request = model.asked("SAY(again)")
    assert all(text in request.text for text in (SEAL, "marker-one", "FIRST"))
    assert driver.lists(copy.id, hub.find(copy.id).title)


@slow
@pytest.mark.parametrize("name", ["opencode", "opencode2", "codex"])
def test_an_archive_does_not_choose_the_provider(drive, model, sandbox, name):
    summary = Hub().find(drive(name, "custom").ask("RUN(echo marker) SAY(first)"))
    archives.export(Hub(), summary, path := sandbox.root / "a.h2go")
    Hub().harness(summary.harness).store.remove(summary.entry)
    driver = drive(name, "stock")
    driver.ask("SAY(again)", archives.import_archive(Hub(), path).id)
    assert model.asked("SAY(again)").body["model"] == driver.model_name
