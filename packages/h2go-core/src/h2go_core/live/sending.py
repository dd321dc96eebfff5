"""Checking and delivering one message. Every error says whether it was sent."""

from contextlib import nullcontext

from h2go_core.catalog import Catalog
from h2go_core.errors import H2goError, RefusedError
from h2go_core.live import guards, new_chats
from h2go_core.live.delivery import Answer, Delivery, SendError, footer
from h2go_core.live.messenger import Messenger
from h2go_core.model import Mode
from h2go_core.store import Summary

MAX_MESSAGE = 8 << 20
MAX_TIMEOUT = 24 * 3600


def check(text: str, timeout: float) -> None:
    if not text.strip():
        raise SendError("The message is empty.")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise SendError("The message is not valid Unicode text. Send it as UTF-8.") from None
    if size > MAX_MESSAGE:
        raise SendError(f"The message is over the limit of {MAX_MESSAGE >> 20} MiB. Save it, and send the file's path.")
    if not 0 < timeout <= MAX_TIMEOUT:
        raise SendError(f"The time limit must be above 0 and at most {MAX_TIMEOUT} seconds.")


def must_be_read_only(hub: Catalog, messenger: Messenger, chat: Summary) -> bool:
    """Whether only a read-only turn keeps the chat to its mode. Raises if nothing does."""
    if hub.was_started_read_only(chat):
        return True
    if not (mode := hub.load(chat).status.mode) or messenger.keeps(chat, mode):
        return False
    if not messenger.read_only_arguments:
        raise cannot_keep(messenger, mode)
    return True


def cannot_keep(messenger: Messenger, mode: Mode) -> RefusedError:
    state = "in plan mode" if mode == "plan" else "read-only"
    return RefusedError(
        f"The chat is {state}, and {messenger.harness.title} cannot keep it so for a message from h2go. "
        "Nothing was sent. Type the message into the chat, or transfer it and message the copy."
    )


def deliver(messenger: Messenger, chat: Summary, delivery: Delivery, route: guards.Route) -> Answer:
    first_turn = new_chats.first_turn(messenger, chat, delivery) if delivery.is_new else nullcontext()
    try:
        with first_turn, guards.exclusive(delivery, route):
            reply = messenger.send(chat, delivery)
    except (H2goError, OSError) as error:
        fate = (
            "The message was handed over and is not retried; read the chat before sending it again."
            if delivery.transport
            else "The message was not sent."
        )
        if delivery.is_new and delivery.transport:
            delivery.note(f"The new chat is {delivery.chat}, if the program got as far as storing it.")
        raise SendError(f"{error}\n{fate}\n{footer(delivery.transport, delivery.notes)}".strip()) from error
    if not reply.strip():
        delivery.note("The agent ended its turn without saying anything.")
    return Answer(reply, delivery.transport, delivery.notes, chat.id)
