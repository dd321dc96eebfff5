"""What 2.x tells the model on entering and leaving plan mode, word for word, since it looks for just these texts.

Where the history lacks the one that fits the agent, 2.x adds it at one place in the next request and at another in the
request after. The history before the model's signed thinking has then changed, and the API refuses it.
"""

from pathlib import Path

PLAN_ENDED = (
    "<system-reminder>\nYou are NO LONGER in Plan mode. The previous Plan restrictions no longer apply. "
    "Any Plan mode instructions from earlier in this conversation are no longer active.\n</system-reminder>"
)


def plan_begun(home: Path) -> str:
    return (
        "<system-reminder>\nYou are in Plan mode. Discuss the plan with the user directly in the conversation. "
        "Do not create or update plan files unless the user explicitly asks you to; when they do, write them only in:\n"
        f"{home / '.opencode' / 'plan'}\n\nDo not modify any other files or ask a subagent to do so.\n\n"
        "You remain in Plan mode until the user switches agents. If the user asks you to implement changes, do not do "
        "so. Tell them they need to switch agents.\n</system-reminder>"
    )
