import shutil

import pytest

from .install import install
from .workbench import Workbench


@pytest.fixture
def workbench(program_cache, sandbox, model):
    """Its photographs go to `.cache/screens`."""
    from playwright.sync_api import sync_playwright

    command = install(program_cache)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        # The chat draws only the rows in view, hence the height.
        page = browser.new_page(
            viewport={"width": 1100, "height": 2600}, reduced_motion="reduce", service_workers="block"
        )
        page.set_default_timeout(120_000)
        page.on("dialog", lambda dialog: dialog.accept())
        yield Workbench(command, page, sandbox, model, program_cache.parent / "screens")
        browser.close()
