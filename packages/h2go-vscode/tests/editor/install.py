"""Installs code-server, which is VS Code with Copilot Chat for a browser. Needs micromamba; compiles nothing."""

import json
import os
import subprocess
import tarfile

from filelock import FileLock

from h2go_testkit.drivers import installer_environment

VERSION = "4.151.0"  # VS Code 1.151 with Copilot Chat 0.79
NPM_INSTALL = ["npm", "install", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--legacy-peer-deps"]


def install(cache):
    """Install once, and return the command that starts the server."""
    folder = cache / f"code-server@{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            _download(folder, installer_environment(cache / "home"))
            (folder / "installed").touch()
    return [str(folder / "node/bin/node"), str(folder / "package/out/node/entry.js")]


def _download(folder, environment):
    environment["PATH"] = f"{folder / 'node/bin'}{os.pathsep}{environment['PATH']}"

    def run(where, *command):
        subprocess.run(command, cwd=folder / where, env=environment, check=True)

    if not (folder / "node/bin/node").exists():
        run(".", "micromamba", "create", "-q", "-y", "-p", str(folder / "node"), "-c", "conda-forge", "nodejs=24")
    run(".", "npm", "pack", "--silent", f"code-server@{VERSION}")
    with tarfile.open(folder / f"code-server-{VERSION}.tgz") as archive:
        archive.extractall(folder, filter="data")
    run("package", *NPM_INSTALL)
    run("package/lib/vscode/extensions", *NPM_INSTALL)

    # Two dependencies give way to a close release. A third serves only the agent host, which these tests do not use:
    # the server just has to be able to import it.
    vscode = "package/lib/vscode"
    run(vscode, "npm", "pkg", "delete", "dependencies[@microsoft/copilot-sdk]")
    run(vscode, "npm", "pkg", "set", "dependencies[@vscode/diff]=0.0.2-154", "dependencies[@vscode/proxy-agent]=0.46.0")
    run(vscode, *NPM_INSTALL)
    sdk = folder / vscode / "node_modules/@microsoft/copilot-sdk"
    sdk.mkdir(parents=True, exist_ok=True)
    manifest = {"name": "@microsoft/copilot-sdk", "version": "0.0.0", "type": "module", "main": "index.js"}
    (sdk / "package.json").write_text(json.dumps(manifest))
    (sdk / "index.js").write_text("export class CopilotClient {} export const RuntimeConnection = {};")
