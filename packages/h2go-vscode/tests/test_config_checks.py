from h2go_testkit.checks.config import ConfigChecks
from h2go_vscode import VSCode


class TestVSCodeConfig(ConfigChecks):
    harness = VSCode
