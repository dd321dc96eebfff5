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
            return time if time.tzinfo is UTC else time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value / 1000, UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None


def iso(time: datetime | None) -> str:
    """As JavaScript's `toISOString` writes it. No time means now."""
    if time is None or time.tzinfo is not UTC:
        time = (time or now()).astimezone(UTC)
    text = to_builtins(time)  # It is five times as fast as isoformat, but leaves out the fraction of a whole second.
    return f"{text[:23]}Z" if len(text) > 20 else f"{text[:19]}.000Z"


def millis(time: datetime | None) -> int:
    """Epoch milliseconds. No time means now."""
    return round((time or now()).timestamp() * 1000)
