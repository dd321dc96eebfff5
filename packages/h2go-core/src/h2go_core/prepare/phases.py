"""The `phase` of each reply, without which OpenAI's newer models take a remark on the way for an answer."""

from h2go_core.model import Context, Reply, Step, ToolCall

FINAL, COMMENTARY = "final_answer", "commentary"


def phase_of(steps: list[Step], at: int) -> str:
    """A reply is final if it calls nothing, and the model does not go on by itself."""
    reply = steps[at]
    if type(reply) is not Reply or ToolCall in map(type, reply.parts):
        return COMMENTARY
    for later in range(at + 1, len(steps)):
        if type(steps[later]) is Reply:
            return COMMENTARY
        if type(steps[later]) is Context:
            break
    return FINAL
