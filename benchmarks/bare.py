"""The least that any Python tool on h2go's libraries must do: decode each row, hash each text, and write it as often
as Codex needs it. It has no command line, translates and checks nothing, and makes nothing that Codex can open.

Usage: python bare.py TRANSCRIPT OUTPUT
"""

import gc
import os
import sys

from xxhash import xxh3_64_digest

from h2go_claude.codec.records import ABSENT, ROW
from h2go_core import jsonl

gc.disable()
rows = []
with open(sys.argv[1], "rb", jsonl.BUFFER) as file:
    for line in file:
        rows.append(row := ROW.decode(line))
        row.tool_use_result = ABSENT
with open(sys.argv[2], "wb", jsonl.BUFFER) as file:
    for row in rows:
        for block in row.blocks:
            if text := block.content or block.text or block.thinking:
                xxh3_64_digest(text.encode())
            record = row.uuid, row.timestamp, jsonl.string(text) if text else block.input
            file.write(jsonl.encode_lines([record] if block.thinking else [record, record]))
os._exit(0)
