from pathlib import Path

from h2go_testkit.checks import HarnessChecks
from h2go_vscode import VSCode

HERE = Path(__file__).parent


class TestVSCode(HarnessChecks):
    harness = VSCode
    fixtures = sorted((HERE / "fixtures").glob("*/*.json*"))
    golden = HERE / "golden"
