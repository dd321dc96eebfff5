from h2go_testkit.config import ConfigChecks
from h2go_vscode import VSCode


class TestVSCodeConfig(ConfigChecks):
    harness = VSCode
