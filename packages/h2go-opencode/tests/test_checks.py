from pathlib import Path

import pytest

from h2go_opencode import OpenCode
from h2go_testkit.checks import HarnessChecks

HERE = Path(__file__).parent


class TestOpenCode1(HarnessChecks):
    harness = OpenCode
    version = "1.19.5"
    fixtures = sorted(HERE.glob("fixtures/1.*/*.json"))
    golden = HERE / "golden"

    @pytest.fixture(autouse=True)
    def _empty_database(self, prepare_home):
        self.prepare_home = lambda harness: prepare_home(harness, f"{self.version}/empty.sql")


class TestOpenCode2(TestOpenCode1):
    version = "2.2.5"
    fixtures = sorted(HERE.glob("fixtures/2.*/*.json"))
