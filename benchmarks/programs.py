"""The real harnesses, each in a throwaway home with the stand-in model."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest import MonkeyPatch

from benchmarks.lab import ROOT, Lab
from h2go_testkit import drivers
from h2go_testkit.model import Model
from h2go_testkit.sandbox import Sandbox, system_programs


@contextmanager
def real(lab: Lab, name: str, provider: drivers.Provider = "custom") -> Iterator[drivers.Driver]:
    """Replaces this process's environment meanwhile, so install whatever else is needed first."""
    lab.install(str(ROOT))
    path = system_programs(Path(tempfile.mkdtemp(dir=lab.folder)))
    with MonkeyPatch.context() as patch, Model() as model, tempfile.TemporaryDirectory() as folder:
        sandbox = Sandbox(Path(folder).resolve(), path, patch)
        try:
            driver = drivers.discover(ROOT)[name](sandbox, model, provider)
            driver.install(ROOT / ".cache" / "programs")
            sandbox.set(HTTPS_PROXY=model.url, NO_PROXY="127.0.0.1,localhost")
            driver.configure()
            yield driver
        finally:
            sandbox.close()
            model.shutdown()
