"""Each command as a whole process, at the usual size and at ten times that.

No peer does these jobs, so each is set beside the time that Python takes to import what such a job needs.
"""

import sys
import tempfile
from contextlib import chdir

from timing import HUELAB, Cost, process_cost

EXPERIMENTS = ("tomic2024-exp1", "tomic2024-exp2")


def main() -> None:
    yardstick = process_cost(sys.executable, "-c", "import pandas, scipy.stats, matplotlib.figure", repeats=3)
    print(f"Importing pandas, scipy.stats and matplotlib: {yardstick}")

    def show(name: str, cost: Cost) -> None:
        print(f"{name}: {cost}, {cost.seconds / yardstick.seconds:.1f}× the imports", flush=True)

    def time(*arguments: object, repeats: int = 1) -> None:
        show("huelab " + " ".join(map(str, arguments)), process_cost(*HUELAB, *arguments, repeats=repeats))

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        time("--help", repeats=5)
        time("init", "mine")
        time("preview", "tomic2024-exp1", "--out", "preview")
        time("demo")
        for people in (10, 100):
            data = f"data{2 * people}"
            costs = [
                process_cost(*HUELAB, "simulate", name, "--participants", people, "--data", data)
                for name in EXPERIMENTS
            ]
            show(
                f"huelab simulate, both experiments, {people} + {people}",
                Cost(sum(c.seconds for c in costs), max(c.megabytes for c in costs)),
            )
            time("status", data, repeats=5)
            time("export", data)
            time("fit", data, "--by", "participant,memory,chroma_radius")
            time("swaps", data, "--by", "participant,set_size")
            time("observer", f"{data}/tomic2024-exp1")
            time("analyse", data, "--out", f"{data}-report")
        time("power", "tomic2024-exp2", "--participants", 10, "--replicates", 100)
        time("power", "tomic2024-exp2", "--participants", 10, "--replicates", 1000, "--out", "power")


if __name__ == "__main__":
    main()
