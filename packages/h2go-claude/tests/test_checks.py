from pathlib import Path

from h2go_claude import Claude
from h2go_testkit.checks import HarnessChecks

HERE = Path(__file__).parent


class TestClaude(HarnessChecks):
    harness = Claude
    fixtures = sorted(HERE.glob("fixtures/*/*.jsonl"))
    golden = HERE / "golden"
