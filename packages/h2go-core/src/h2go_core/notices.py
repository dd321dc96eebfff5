"""What was skipped, repaired or clipped, as values that the caller can print or act on."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

Loss = Literal["damaged", "unknown", "unsupported", "oversized"]
NoticeKind = Literal[Loss, "repaired", "banner", "fitted", "store", "lineage", "rules", "credentials", "redacted"]


class Notice(Struct, frozen=True):
    kind: NoticeKind
    message: str
    count: int = 1

    @property
    def is_loss(self) -> bool:
        """Whether something that the source holds is missing from the result."""
        return self.kind in ("damaged", "unknown", "unsupported", "oversized")

    def __str__(self) -> str:
        return self.message if self.count == 1 else f"{self.message} ({self.count} times)"


class Notices:
    """Collects notices in order, and counts those that repeat."""

    def __init__(self, notices: Iterable[Notice] = ()) -> None:
        self._counts: dict[tuple[NoticeKind, str], int] = {}
        self.extend(notices)
        self.damaged_record = ""
        """Where the first record is that could not be read, if any."""

    def add(self, kind: NoticeKind, message: str, count: int = 1) -> None:
        self._counts[kind, message] = self._counts.get((kind, message), 0) + count

    def unknown(self, type: object) -> None:
        """Report a record, or a part of one, that this version of h2go does not know."""
        self.add("unknown", f"Skipped a record of the unknown type {str(type)[:60]!r}")

    def extend(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            self.add(notice.kind, notice.message, notice.count)

    def __iter__(self) -> Iterator[Notice]:
        return (Notice(kind, message, count) for (kind, message), count in self._counts.items())

    def __len__(self) -> int:
        return len(self._counts)
