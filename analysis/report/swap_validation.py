"""The files of `huelab validate-swaps`: its tables, and a figure like Fig 2 of Bays (2016)."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ..swaps.validation import DISTANCES, TRIALS, summarise_validation
from ..tables import write_csv
from .style import GREY, house_style, log_axis, panels, series, stamp_simulated
from .swap_figures import METHODS


def write_validation(results: pd.DataFrame, folder: Path) -> None:
    write_csv(summarise_validation(results), folder / "validation_summary.csv")
    write_csv(results, folder / "validation_datasets.csv")
    with house_style():
        figure = _draw(results)
        stamp_simulated(figure)
        for suffix in ("pdf", "svg"):
            figure.savefig(folder / f"validation.{suffix}")


def _draw(results: pd.DataFrame) -> Figure:
    figure, (*by_trials, by_distance) = panels(3, legend=list(METHODS.values()))
    for ax, (kind, own) in zip(by_trials, results.groupby("errors", sort=False), strict=True):
        for marker, (truth, sets) in zip("^vD", own.groupby("p_swap_true"), strict=True):
            ax.axhline(truth, color=GREY, linewidth=0.6, linestyle=":")
            for index, method in enumerate(METHODS):
                ax.plot(sets.groupby("trials")[method].mean(), marker=marker, color=series(index)["color"])
        ax.set_xscale("log")
        ax.minorticks_off()
        ax.set_xticks(TRIALS, map(str, TRIALS))
        ax.set(title=f"Errors: {kind}", xlabel="Trials", ylabel="Mean of 0.05 ▲, 0.2 ▼, 0.5 ◆", ylim=(0, 0.6))
    arbitrary = results[results["errors"] == "arbitrary"]
    bins = pd.cut(arbitrary["hellinger"], DISTANCES, labels=False, include_lowest=True)
    for index, method in enumerate(METHODS):
        squared = (arbitrary[method] - arbitrary["p_swap_true"]) ** 2
        by_distance.plot(arbitrary["hellinger"].groupby(bins).mean(), squared.groupby(bins).mean(), **series(index))
    by_distance.set(title="Errors: arbitrary", xlabel="Hellinger distance", ylabel="Mean squared error")
    log_axis(by_distance)
    return figure
