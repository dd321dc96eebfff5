"""Runs Codex's own importer on one Claude Code transcript. Usage: python codex_importer.py CODEX TRANSCRIPT FOLDER"""

import json
import subprocess
import sys

program, transcript, folder = sys.argv[1:]
item = {"itemType": "SESSIONS", "description": "", "details": {"sessions": [{"path": transcript, "cwd": folder}]}}
hello = {"clientInfo": {"name": "benchmark", "version": "1"}, "capabilities": {"experimentalApi": True}}
steps = [("initialize", hello, '"result"'), ("externalAgentConfig/import", {"migrationItems": [item]}, "/completed")]
with subprocess.Popen([program, "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
    for method, params, ending in steps:
        print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
        next(line for line in server.stdout if ending in line)
