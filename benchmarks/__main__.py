"""`python benchmarks` reruns them all, and `python benchmarks psi frames` some. Each has a process of its own."""

import subprocess
import sys
from pathlib import Path

folder = Path(__file__).parent
scripts = [path.stem for path in sorted(folder.glob("*.py")) if "def main(" in path.read_text(encoding="utf-8")]
for name in sys.argv[1:] or [name for name in scripts if name != "__main__"]:
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, folder / f"{name}.py"], check=True)
