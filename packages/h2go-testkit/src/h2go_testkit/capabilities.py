"""The names of the installed harnesses that have a capability, for tests over every harness or pair."""

from h2go_core import Hub


def writable() -> list[str]:
    return [harness.name for harness in Hub().harnesses() if harness.is_writable]


def with_config() -> list[str]:
    """Those that can also be given config."""
    return [harness.name for harness in Hub().harnesses() if harness.is_writable and harness.config()]
