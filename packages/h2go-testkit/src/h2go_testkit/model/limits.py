"""What each maker's service answers once a plan's quota is used up, in the shape that its own program looks for."""

import time
from typing import NamedTuple

from h2go_core.model import Json
from h2go_testkit.model import gemini

RESET = 3 * 3600
"""Seconds until the quota returns."""


class Refusal(NamedTuple):
    status: int
    body: Json
    headers: dict[str, str]


def refusal(service: str) -> Refusal:
    at = int(time.time()) + RESET
    unified = {"status": "rejected", "reset": str(at), "representative-claim": "five_hour"}
    reached = "The usage limit has been reached"
    return {
        "anthropic": Refusal(
            429,
            {"type": "error", "error": {"type": "rate_limit_error", "message": reached}},
            {f"anthropic-ratelimit-unified-{name}": value for name, value in unified.items()},
        ),
        "openai": Refusal(
            429,
            {"error": {"type": "usage_limit_reached", "message": reached, "plan_type": "plus", "resets_at": at}},
            {},
        ),
        "opencode": Refusal(
            429,
            {
                "type": "error",
                "error": {"type": "GoUsageLimitError", "message": reached},
                "metadata": {"workspace": "wrk_demo", "limitName": "5 hour"},
            },
            {"retry-after": str(RESET)},
        ),
        "google": Refusal(429, gemini.error(429, "You exceeded your current quota"), {}),
        "alibaba": Refusal(429, {"error": {"message": "Your quota is exhausted, and will reset in 3 hours"}}, {}),
        "github": Refusal(402, {"error": {"code": "quota_exceeded", "message": "You have no quota"}}, {}),
    }[service]
