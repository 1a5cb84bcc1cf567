import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ("runner", "tasks", "analysis")


def imports_of(layer):
    for path in (ROOT / layer).rglob("*.py"):
        package = ["huelab", *path.relative_to(ROOT).parts[:-1]]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = package[: len(package) - node.level + 1] if node.level else []
                yield from (".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_go_one_way(layer):
    used = {name.split(".")[1] for name in imports_of(layer) if name.startswith("huelab.")}
    assert used == set(LAYERS[LAYERS.index(layer) :])


def test_the_analysis_never_imports_psychopy():
    assert not {name.split(".")[0] for name in imports_of("analysis")} & {"psychopy", "pyglet", "pylink"}


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]["packages"]
    found = [path.parent.relative_to(ROOT) for top in (*LAYERS, "configs") for path in (ROOT / top).rglob("*.py")]
    assert set(listed) == {".".join(["huelab", *folder.parts]) for folder in found}


@pytest.mark.parametrize("command", [["--help"], ["status", "."]])
def test_help_and_status_load_no_heavy_library(tmp_path, command):
    program = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from huelab.runner.cli import main; main()"
    )
    result = subprocess.run(
        [sys.executable, "-c", program, *command], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "typer" in result.stdout.split()
    assert not set(result.stdout.split()) & {"numpy", "pandas", "scipy", "psychopy", "matplotlib"}
