"""`fit_mixture` beside biased-memory-toolbox, and `huelab fit` as a whole process."""

import tempfile
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from timing import HUELAB, process_cost, seconds

from huelab.analysis import fit_mixture, read_trials
from huelab.analysis.remarks import no_remark

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PUBLISHED = {
    "tidy/bays_2009.csv": ["id", "set_size"],
    "tidy/vandenberg_2012_colour.csv": ["id", "set_size"],
    "tidy/zhang_luck_2008.csv": ["id", "set_size"],
    "as_published/berry_2019.csv": ["id", "condition"],
}
# The peer fits one cell at a time, so its time on many is its time on some, scaled up.
PEER_CELLS = 104


def simulated(people: int, trials: int, set_sizes: tuple[int, ...]) -> pd.DataFrame:
    """A table in radians, in which precision falls and swaps and guesses rise with set size."""
    rng = np.random.default_rng(0)
    size = np.tile(np.repeat(set_sizes, trials), people)
    items = rng.uniform(-np.pi, np.pi, (len(size), max(set_sizes)))
    reported = items[np.arange(len(size)), (rng.random(len(size)) < 0.04 * (size - 1)).astype(int)]
    response = reported + rng.vonmises(0, np.where(rng.random(len(size)) < 0.05 * size, 0, 24 / size))
    items[np.arange(max(set_sizes)) >= size[:, None]] = np.nan
    columns = {"id": np.arange(len(size)) // (trials * len(set_sizes)), "set_size": size, "target": items[:, 0]}
    others = {f"non_target_{k}": items[:, k] for k in range(1, max(set_sizes))}
    return pd.DataFrame(columns | {"response": np.angle(np.exp(1j * response))} | others)


def data_sets() -> Iterator[tuple[str, pd.DataFrame, list[str]]]:
    if DATA.is_dir():
        for name, by in PUBLISHED.items():
            yield Path(name).name, read_trials(DATA / name, remark=no_remark), by
    else:
        print("Published data: skipped, as ../shared is absent")
    for people, trials, set_sizes in [(1, 100, (4,)), (3, 50, (2, 4, 6)), (500, 50, (1, 2, 4, 8)), (1, 100_000, (4,))]:
        table = read_trials(simulated(people, trials, set_sizes), remark=no_remark)
        yield f"{people * len(set_sizes):,} × {trials:,} simulated trials", table, ["id", "set_size"]


def compare(name: str, trials: pd.DataFrame, by: list[str], components: int) -> None:
    import biased_memory_toolbox as peer
    from threadpoolctl import threadpool_limits

    cells = []
    for _, cell in trials.groupby(by):
        items = cell.filter(regex=r"^(non_)?target(_\d+)?_deg").dropna(axis=1).to_numpy().T
        errors = ((cell["response_deg"].to_numpy() - items) * 360 / cell["period_deg"].iloc[0] + 180) % 360 - 180
        cells.append((errors[0], list(errors[1:]) if components == 3 and len(errors) > 1 else None))
    timed = cells[:PEER_CELLS]
    # The peer's optimiser is fastest on one thread, and far slower on several if the machine is busy.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        theirs = seconds(lambda: [peer.fit_mixture_model(*cell, include_bias=False) for cell in timed], 2)
    theirs *= len(cells) / len(timed)
    ours = seconds(lambda: fit_mixture(trials, by, components, remark=no_remark), 7)
    print(f"fit_mixture, {name}, {components} components: {ours * 1e3:.1f} ms, {theirs / ours:.0f}× the peer")


def whole_process(name: str, *arguments: object, repeats: int = 1) -> None:
    print(f"huelab {arguments[0]}, {name}: {process_cost(*HUELAB, *arguments, repeats=repeats)}")


def main() -> None:
    if find_spec("biased_memory_toolbox"):
        for name, trials, by in data_sets():
            for components in (3, 2):
                compare(name, trials, by, components)
    else:
        print("fit_mixture: skipped, as biased-memory-toolbox is absent (install the extra 'bench')")
    if DATA.is_dir():
        whole_process("bays_2009.csv", "fit", DATA / "tidy/bays_2009.csv", "--by", "id,set_size", repeats=5)
    with tempfile.TemporaryDirectory() as folder:
        million = Path(folder) / "million.csv"
        simulated(1250, 200, (1, 2, 4, 8)).round(5).to_csv(million, index=False)
        for command in ("fit", "swaps"):
            whole_process("a million trials in 5,000 groups", command, million, "--by", "id,set_size")
            whole_process("a million trials in one group", command, million)
    whole_process("10,800 data sets", "validate-swaps")


if __name__ == "__main__":
    main()
