"""Parsing and formatting the harnesses' timestamps."""

from datetime import UTC, datetime

from msgspec import to_builtins


def now() -> datetime:
    return datetime.now(UTC)


def parse(value: object) -> datetime | None:
    """From ISO 8601 or epoch milliseconds. A bad time is no reason to lose its record, so it gives None."""
    try:
        if isinstance(value, str):
            time = datetime.fromisoformat(value)
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value / 1000, UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None


def iso(time: datetime | None) -> str:
    """As JavaScript's `toISOString` writes it. No time means now."""
    # msgspec is five times as fast as isoformat, but leaves out the fraction of a whole second.
    return f"{to_builtins(time.astimezone(UTC) if time else now())[:-1]}.000"[:23] + "Z"


def millis(time: datetime | None) -> int:
    """Epoch milliseconds. No time means now."""
    return round((time or now()).timestamp() * 1000)
