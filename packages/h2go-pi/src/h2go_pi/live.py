"""Messaging Pi, through `pi --mode json`. An open window would strand the turn on a dead branch."""

from msgspec import Struct

from h2go_core.live import Delivery, Messenger
from h2go_core.store import Summary
from h2go_pi import paths
from h2go_pi.codec import records
from h2go_pi.store import summary
from h2go_pi.tools import READING


class _Event(Struct):
    type: str
    id: str = ""
    message: records.Message | None = None


class PiMessenger(Messenger):
    read_only_arguments = ("--tools", ",".join(READING), "--no-mcp")

    def create(self, directory: str, title: str) -> Summary:
        return self.reserve(directory, title)

    def send(self, chat: Summary, delivery: Delivery) -> str:
        if delivery.is_new:
            id, arguments = chat.id, ["--session-id", chat.id]
        else:
            self.wait_until_folder_is_free(chat, delivery, paths.PACKAGE)
            id, arguments = summary.header(chat.entry).id, ["--session", chat.entry.path]
        # Pi would run `/name` as a command or a template, after trimming any space before it.
        text = f"Message:\n{delivery.text}" if delivery.text.strip().strip("\ufeff").startswith("/") else ""
        done = self.run([*arguments, "--mode", "json"], chat, delivery, text=text)
        events = done.events(_Event)
        ended = [event.message for event in events if event.type == "message_end" and event.message]
        replies = [message for message in ended if message.role == "assistant"]
        if not replies:
            raise done.failure("pi")
        if replies[-1].stop_reason in ("error", "aborted"):  # It exits 0 all the same.
            raise self.failed(replies[-1].error_message)
        if done.code:
            raise done.failure("pi")
        answered_in = next((event.id for event in events if event.type == "session"), "")
        if answered_in != id:  # An old file is named for another id than its header has.
            self.check_session(chat, answered_in)
        said = ("".join(block.text for block in records.blocks(reply.content)) for reply in reversed(replies))
        return next(filter(None, said), "")

    def variables(self) -> dict[str, str]:
        location = self.harness.location
        return super().variables() | ({"PI_CODING_AGENT_DIR": str(location.absolute())} if location else {})
