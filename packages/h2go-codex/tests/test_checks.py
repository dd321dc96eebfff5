from pathlib import Path

from h2go_codex import Codex
from h2go_testkit.checks import HarnessChecks

HERE = Path(__file__).parent


class TestCodex(HarnessChecks):
    harness = Codex
    fixtures = sorted((HERE / "fixtures").rglob("rollout-*"))
    golden = HERE / "golden"
