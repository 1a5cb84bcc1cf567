"""An X server of the tests' own, with real pointer events and real pixels."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def xvfb(size="1024x768"):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        assert not os.environ.get("CI"), "the window tests may not skip in CI"
        pytest.skip("the window tests need Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def xdotool(display, *words):
    subprocess.run(["xdotool", *map(str, words)], env=os.environ | {"DISPLAY": display}, check=True)
