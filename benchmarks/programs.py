"""The real harnesses, each in a throwaway home with the stand-in model."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pytest import MonkeyPatch

from benchmarks.lab import ROOT, Lab
from h2go_testkit import drivers
from h2go_testkit.model import Model
from h2go_testkit.sandbox import Sandbox, system_programs


@contextmanager
def several(lab: Lab, names: Sequence[str], provider: drivers.Provider = "custom") -> Iterator[list[drivers.Driver]]:
    """In one home. Replaces this process's environment meanwhile, so install whatever else is needed first."""
    path = system_programs(Path(tempfile.mkdtemp(dir=lab.folder)))
    with MonkeyPatch.context() as patch, Model() as model, tempfile.TemporaryDirectory() as folder:
        sandbox = Sandbox(Path(folder).resolve(), path, patch)
        try:
            yield [drivers.set_up(ROOT, ROOT / ".cache" / "programs", name, sandbox, model, provider) for name in names]
        finally:
            sandbox.close()
            model.shutdown()


@contextmanager
def real(lab: Lab, name: str, provider: drivers.Provider = "custom") -> Iterator[drivers.Driver]:
    """Just one, with h2go's own wheel installed beforehand."""
    lab.install(str(ROOT))
    with several(lab, [name], provider) as (driver,):
        yield driver
