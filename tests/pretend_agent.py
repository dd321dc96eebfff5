"""Stands in for Claude Code in a terminal, keeping its files as that does, and for any other program by its name.

It obeys one line at a time: `say TEXT`, `limit`, `error`, `clear`, `resume ID`, `stop`, `mess`, `job`, `daemon`,
`exit N` and `!COMMAND`. Its own options, such as `--do=limit`, are lines to obey first.
"""

# ruff: noqa: T201
import json
import os
import re
import signal
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path

NAME, ARGUMENTS, ROOT = Path(sys.argv[0]).name, sys.argv[1:], Path.home() / ".claude"
session = ""


def enter(id):
    global session
    session = id
    if NAME == "claude":
        (ROOT / "sessions").mkdir(parents=True, exist_ok=True)
        (ROOT / "sessions" / f"{os.getpid()}.json").write_text(json.dumps({"pid": os.getpid(), "sessionId": id}))
        os.environ["CLAUDE_CODE_SESSION_ID"] = id


def store(prompt, answer, **more):
    path = ROOT / "projects" / re.sub("[^A-Za-z0-9]", "-", os.getcwd()) / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    earlier = [json.loads(line).get("uuid") for line in path.read_text().splitlines()] if path.exists() else []
    parent, lines = next(filter(None, reversed(earlier)), None), ""
    for role, text, extra in (("user", prompt, {}), ("assistant", answer, more)):
        row = {"type": role, "uuid": str(uuid.uuid4()), "parentUuid": parent, "cwd": os.getcwd(), **extra}
        row |= {
            "timestamp": datetime.now(UTC).isoformat(),
            "entrypoint": "sdk-cli" if "--print" in ARGUMENTS else "cli",
        }
        row["message"] = {"role": role, "content": [{"type": "text", "text": text}]}
        parent, lines = row["uuid"], f"{lines}{json.dumps(row)}\n"
    with path.open("a") as file:
        file.write(lines)


def obey(line, prompt="Do the task"):
    match line.split(" ", 1):
        case ["say", text]:
            store(text, text.upper())
        case ["limit"]:
            store(prompt, "Limit reached; resets at 6pm", isApiErrorMessage=True, error="rate_limit")
        case ["error"]:
            store(prompt, "Invalid API key", isApiErrorMessage=True, error="authentication_failed")
        case ["clear"]:
            enter(str(uuid.uuid4()))
        case ["resume", id]:
            enter(id)
        case ["stop"]:
            os.kill(os.getpid(), signal.SIGSTOP)
        case ["mess"]:
            import termios
            import tty

            tty.setraw(0, termios.TCSANOW)
            print("\x1b[?1049h\x1b[?1000h\x1b[?25l\x1b[H")
        case ["job"]:
            Path("job").write_text(str(subprocess.Popen(["sleep", "600"], start_new_session=True).pid))
        case ["daemon"]:
            command = [sys.executable, "-c", "import time; time.sleep(60)", "daemon"]
            Path("daemon").write_text(str(subprocess.Popen(command, start_new_session=True).pid))
        case ["exit", status]:
            sys.exit(int(status))
        case _ if line.startswith("!"):
            subprocess.run(line[1:], shell=True, stdin=subprocess.DEVNULL)
    print(f"<{NAME} did {line}>", flush=True)


if "app-server" in ARGUMENTS:
    sys.exit(1)
if unknown := [word for word in ARGUMENTS if word in ("--bogus", "--h2go-check")]:
    sys.exit(f"error: unknown option '{unknown[0]}'")
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"<interrupted>\n"))
given = sys.stdin.read() if {"--print", "-p"} & set(ARGUMENTS) else ""
if sys.platform != "win32":
    signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"<resized>\n"))
with open(Path.home() / "starts", "a") as log:
    start = {"name": NAME, "arguments": ARGUMENTS, "variables": dict(os.environ), "pid": os.getpid(), "input": given}
    print(json.dumps(start), file=log)
named = [ARGUMENTS[at + 1] for at, word in enumerate(ARGUMENTS) if word in ("--resume", "--session-id")]
enter(named[0] if named else str(uuid.uuid4()))
print(f"<{NAME} is ready>", flush=True)
for option in ARGUMENTS:
    if option.startswith("--do="):
        obey(option.removeprefix("--do="), given or "Do the task")
for line in sys.stdin:
    obey(line.strip())
