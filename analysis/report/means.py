"""The figure of a planned analysis: individuals and means, one panel for each measure."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np
from matplotlib.figure import Figure

from ..circular import Floats
from ..plan import Level
from ..planned.cells import Layout
from ..planned.measures import MEASURES
from .plans import Result
from .style import COLOURS, log_axis, panels, people_and_means
from .words import condition_name, factor_name, level_name, listed, sentence_case


def draw_means(results: Sequence[Result]) -> Figure:
    layout = results[0].cells.layout
    across, apart, _ = _roles(layout)
    every = [
        dict(zip(apart, levels, strict=True)) for levels in product(*(layout.levels[name] for name in apart))
    ]
    legend = [condition_name(levels) for levels in every] if apart else []
    figure, axes = panels(len(results), columns=2 if len(results) == 4 else 3, legend=legend)
    places = [{name: level} for name in across for level in layout.levels[name]] or [{}]
    dodge = (np.arange(len(every)) - (len(every) - 1) / 2) * min(0.16, 0.7 / len(every))
    for ax, result in zip(axes, results, strict=True):
        for index, levels in enumerate(every):
            values = np.column_stack([values_at(result, place | levels) for place in places])
            people_and_means(ax, np.arange(len(places)) + dodge[index], values, index, result.cells.log)
        labels = [level_name(*item) for place in places for item in place.items()] or [""]
        ax.set_xticks(
            range(len(places)), labels, fontsize=min(7.5, 200 / (len(labels) * max(map(len, labels)) or 1))
        )
        ax.set(xlim=(-0.5, len(places) - 0.5), xlabel=sentence_case(listed(map(factor_name, across or [""]))))
        ax.set_title(MEASURES[result.cells.measure].label)
        if result.cells.log:
            log_axis(ax)
    return figure


def means_caption(results: Sequence[Result]) -> str:
    caption = "Dots are participants; symbols and bars are means with 95% credible intervals."
    if averaged := _roles(results[0].cells.layout)[2]:
        caption += f" Averaged over {listed(map(factor_name, averaged))}."
    return caption


def _roles(layout: Layout) -> tuple[list[str], list[str], list[str]]:
    """The factor along the x axis, those that make the series, and any for which there is no room."""
    factors = list(layout.levels)
    asked = {factor for effect in layout.analysis.asked for factor in effect}
    others = sorted(factors[1:], key=lambda factor: factor not in asked)
    apart = others.copy()
    while prod(len(layout.levels[name]) for name in apart) > len(COLOURS):
        apart.pop()
    return factors[:1], apart, others[len(apart) :]


def values_at(result: Result, where: dict[str, Level]) -> Floats:
    """Each person's value at these levels: of those who were tested, or with no test, of everyone."""
    cells, layout = result.cells, result.cells.layout
    people = result.sample.people if result.sample else np.flatnonzero(layout.group >= 0)
    y = cells.values[people]
    y = np.log(np.where(y > 0, y, np.nan)) if cells.log else y
    y = layout.mean_at(y, where)
    y = np.where(layout.members(layout.group[people], where), y, np.nan)
    return np.exp(y) if cells.log else y
