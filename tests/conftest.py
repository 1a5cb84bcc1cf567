import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of published data and reference values, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the published data sets (../shared) are absent")
    return folder


@pytest.fixture
def huelab(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in an empty folder: `huelab("fit", path).stdout`."""
    from huelab.runner.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["huelab", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(args, stop.value.code, *capsys.readouterr())

    return run
