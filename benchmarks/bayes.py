"""`bayes_anova` beside R's BayesFactor at its default 10,000 iterations: time and agreement."""

import shutil
import subprocess
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from timing import HUELAB, process_cost, seconds

from huelab.analysis import bayes_anova, bayes_models
from huelab.analysis.bayes.models import log10_inclusion_bfs
from huelab.analysis.bayes.ttest import paired_ttest

# The sizes of the groups, the levels within participants, the random effects, and the models that R runs.
# Where R would take minutes, it runs an even sample of the models, and its time is scaled up.
# With four factors and slopes, R's own repeats of one model can differ by more than 1 in log10.
DESIGNS = [
    ((10,), (2, 2, 2), "slopes", 19),
    ((10,), (2, 2, 2), "intercepts", 19),
    ((10, 10), (2, 2), "slopes", 19),
    ((10, 10), (2, 2), "intercepts", 19),
    ((10, 10), (2, 2, 2), "slopes", 4),
    ((10,), (2, 2, 2, 2), "slopes", 4),
    ((5, 9, 7), (4,), "slopes", 5),
]


def simulated(sizes: tuple[int, ...], levels: tuple[int, ...]) -> pd.DataFrame:
    """A long table with an effect of `a` that differs between groups, and with random slopes."""
    rng = np.random.default_rng(0)
    person, *cell = np.indices((sum(sizes), *levels)).reshape(len(levels) + 1, -1)
    group = np.repeat(np.arange(len(sizes)), sizes)[person]
    y = rng.normal(size=len(person)) + rng.normal(size=sum(sizes))[person] + cell[0] * (1 + group / 2)
    for level, count in zip(cell, levels, strict=True):
        y += rng.normal(0, 0.5, (sum(sizes), count))[person, level]
    labels = {"id": person, "group": group} | dict(zip("abcd", cell, strict=False))
    return pd.DataFrame({name: [f"{name}{i}" for i in codes] for name, codes in labels.items()} | {"y": y})


def compare(sizes: tuple[int, ...], levels: tuple[int, ...], random: str, sampled: int, file: Path) -> None:
    table, within = simulated(sizes, levels), list("abcd"[: len(levels)])
    between = "group" if len(sizes) > 1 else None
    models = bayes_models(table, "y", "id", within, between, random)
    models = models.sort_values("model", key=lambda names: names.str.count(r"\+") - (names == "null model"))
    chosen = models.iloc[((np.arange(sampled) + 0.5) * len(models) / sampled).astype(int)]
    orders = range(len(within) if random == "slopes" else 1)
    null = " + ".join(":".join(("id", *factors)) for n in orders for factors in combinations(within, n))
    formulas = [f"y ~ {null} + {model}".removesuffix(" + null model") for model in chosen.model]
    table.to_csv(file, index=False)
    script = Path(__file__).with_suffix(".R")
    peer = subprocess.run(["Rscript", script, file, *formulas], capture_output=True, text=True, check=True)
    peer_s, *values = map(float, peer.stdout.split())
    peer_s *= len(models) / sampled
    ours_s = seconds(lambda: bayes_anova(table, "y", "id", within, between, random), 9)
    gaps = chosen.log10_bf_10 - values
    name = " × ".join([" + ".join(map(str, sizes)), *map(str, levels)])
    print(
        f"{name}, {random}: {peer_s / ours_s:,.0f}× R ({ours_s * 1e3:.1f} ms against {peer_s:.1f} s, from "
        f"{sampled} of {len(models)} models); a model's log10 BF differs by {gaps.std():.3f} (SD)"
    )


def time_alone(file: Path) -> None:
    """What has no peer: a replicate of a power analysis, a large table, and the whole command."""
    arrays = [simulated((10,), (2,) * n).y.to_numpy().reshape(10, *(2,) * n) for n in (1, 2, 3)]

    def replicate() -> None:
        for i in range(20):
            log10_inclusion_bfs(arrays[-1 - i % 3])
        for _ in range(10):
            paired_ttest(*arrays[0].T)

    print(f"20 ANOVAs of 1 to 3 factors and 10 t tests, on arrays: {seconds(replicate, 9) * 1e3:.0f} ms")
    large = simulated((200, 150, 70), (4, 4, 3))
    large_s = seconds(lambda: bayes_anova(large, "y", "id", ["a", "b", "c"], "group"), 3)
    print(f"200 + 150 + 70 × 4 × 4 × 3, slopes: {large_s * 1e3:.0f} ms")
    simulated((10,), (2, 2, 2)).to_csv(file, index=False)
    cost = process_cost(*HUELAB, "anova", file, "--dv=y", "--subject=id", "--within=a,b,c", repeats=5)
    print(f"huelab anova on 10 × 2 × 2 × 2, as a process: {cost}")


def has_peer() -> bool:
    probe = ["Rscript", "-e", "library(BayesFactor)"]
    return bool(shutil.which("Rscript")) and subprocess.run(probe, capture_output=True).returncode == 0


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table.csv"
        if has_peer():
            for design in DESIGNS:
                compare(*design, file)
        else:
            print("R with BayesFactor is absent: the comparisons are skipped.")
        time_alone(file)


if __name__ == "__main__":
    main()
