from pathlib import Path

from h2go_cursor import Cursor
from h2go_testkit.checks import HarnessChecks
from h2go_testkit.checks.completeness import RawFormat

HERE = Path(__file__).parent


class Raw(RawFormat):
    framing = (r"<timestamp>.*</timestamp>|</?user_query>|\[REDACTED\]",)

    def files(self, path):
        return [path, *path.parent.glob("subagents/*")]


class TestCursor(HarnessChecks):
    """The fixture is made up, in the form of Cursor's transcripts."""

    harness = Cursor
    fixtures = sorted(HERE.glob("fixtures/*/*/*.jsonl"))
    golden = HERE / "golden"
    raw = Raw()
