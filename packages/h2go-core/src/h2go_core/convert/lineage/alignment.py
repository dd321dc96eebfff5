"""Where two sessions of one conversation agree, going by the identities of their turns."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from h2go_core.convert.lineage.fingerprint import SIZE, holds


class Alignment:
    """One turn on one side may be two on the other, so the identities are compared end to end."""

    def __init__(self, left: list[bytes], right: list[bytes]) -> None:
        self.left, self.right = left, right
        self._left, self._right = b"".join(left), b"".join(right)
        self._left_ends, self._right_ends = list(accumulate(map(len, left))), list(accumulate(map(len, right)))
        self._common = _common_length(self._left, self._right)
        shared = max((end for end in set(self._left_ends) & set(self._right_ends) if end <= self._common), default=0)
        self.left_shared = bisect_right(self._left_ends, shared)
        self.right_shared = bisect_right(self._right_ends, shared)
        """How many leading turns of each side are the same."""
        self.only_left, self.only_right = left[self.left_shared :], right[self.right_shared :]

    @cached_property
    def left_holds_right(self) -> bool:
        return self._common == len(self._right) or _holds_each(self.only_left, self.only_right)

    @cached_property
    def right_holds_left(self) -> bool:
        return self._common == len(self._left) or _holds_each(self.only_right, self.only_left)

    @property
    def right_within_left(self) -> int:
        """How many leading turns of the right side the left starts with, even if it added to the last of them."""
        return bisect_right(self._right_ends, self._common)

    def left_after(self, right_turns: int) -> tuple[int, bytes]:
        """The left turn in which those turns end, and the rest of its identity."""
        end = self._right_ends[right_turns - 1]
        at = bisect_right(self._left_ends, end - 1)
        return at, self._left[end : self._left_ends[at]]

    def counterpart(self, left_turn: int) -> int:
        """The right turn that stands at a left turn's place. It may be past the end."""
        start = self._left_ends[left_turn] - len(self.left[left_turn])
        if start < self._common:
            return bisect_right(self._right_ends, start)
        return left_turn - self.left_shared + self.right_shared


def _holds_each(larger: list[bytes], smaller: list[bytes]) -> bool:
    return len(larger) >= len(smaller) and all(map(holds, larger, smaller))


def _common_length(left: bytes, right: bytes) -> int:
    if left.startswith(right) or right.startswith(left):
        return min(len(left), len(right))
    pairs = zip(memoryview(left).cast("Q"), memoryview(right).cast("Q"), strict=False)
    return next(at for at, (one, other) in enumerate(pairs) if one != other) * SIZE
