"""How many tokens of history a model has room for, given what a harness's settings say of it."""

import re
from collections.abc import Iterable

BUDGET = 100_000
"""Tokens of history that a copy gives the model, unless told otherwise or its window is known to be small."""
OVERHEAD = 16_000
"""Tokens for the system prompt and the tools, which the harnesses send as 30 to 50 KB."""
MAX_ANSWER = 32_000
"""No harness asks for a longer answer by default, whatever the model allows."""
SMALLEST = 2_000

# The windows of well-known models that are too small for the default budget. The first match counts.
_WINDOWS = (
    (r"gpt-4(-0\d{3})?$|llama-?3($|:|-\d+b)|gemma-?2($|[:-])", 8_192),
    (r"gpt-3\.5|codellama|phi-?4($|:)", 16_384),
    (r"qwen-?2\.5|qwen3($|:|-[\d.]+b(?!.*2507))|mistral($|:|-7b)|mixtral", 32_768),
    (r"gpt-4o|gpt-4-turbo|gpt-oss|codex-spark|o1-mini|llama-?3\.|gemma-?3|glm-4\.5", 128_000),
    (r"deepseek-(chat|reasoner|coder|r1|v3)|mistral-(small|medium|large|nemo)|devstral", 128_000),
)


def for_model(name: object, windows: Iterable[object] = (), answer: object = 0) -> int:
    """The default budget, or less for a small window. All three are taken as a settings file or variable has them.

    The smallest of the `windows` that are set counts; without any, the model's `name` may tell. A quarter of the window
    stays free, or the length of an `answer` if that is more.
    """
    window = min(filter(None, map(_tokens, windows)), default=0) or _known_window(name)
    if not window:
        return BUDGET
    free = max(window // 4, min(_tokens(answer), MAX_ANSWER))
    return max(SMALLEST, min(BUDGET, window - free - OVERHEAD))


def _tokens(value: object) -> int:
    match = re.fullmatch(r"(\d{1,12})(?:\.0)?(k?)", str(value).strip().lower()) if value else None
    return int(match[1]) * (1000 if match[2] else 1) if match else 0


def _known_window(model: object) -> int:
    if not (name := model.lower() if isinstance(model, str) else ""):
        return 0
    if stated := re.search(r"[-:_](\d{1,4}k|\d{1,2}m)\b", name):  # As in `gpt-4-32k`.
        return _tokens(stated[1].replace("m", "000k"))
    return next((window for pattern, window in _WINDOWS if re.search(pattern, name)), 0)
