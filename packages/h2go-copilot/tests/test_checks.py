from pathlib import Path

from h2go_copilot import Copilot
from h2go_testkit.checks import HarnessChecks

HERE = Path(__file__).parent


class TestCopilot(HarnessChecks):
    harness = Copilot
    fixtures = sorted(HERE.glob("fixtures/*/*/*.jsonl"))
    golden = HERE / "golden"
