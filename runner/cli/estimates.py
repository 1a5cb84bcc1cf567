"""`huelab fit`, `huelab swaps` and `huelab validate-swaps`."""

import sys
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from ...analysis.errors import InputError
from ...analysis.progress import Progress, no_progress
from .console import comma_list, progress_bar, remark
from .reading import Column, KeepWithdrawn, Paths, PoolUncalibrated, SamePeople, Sheet, Simulated, Unit, reading_options

app = typer.Typer()

LONG_WORK = 100_000  # Trials. With fewer, a progress bar would be gone before it was seen.


class Spacing(StrEnum):
    auto = "auto"
    always = "always"
    never = "never"


class SwapTable(StrEnum):
    individuals = "individuals"
    means = "means"
    growth = "growth"
    distributions = "distributions"
    checks = "checks"
    neighbours = "neighbours"


By = Annotated[str | None, typer.Option(metavar="A,B", help="The columns that define a group.")]
Out = Annotated[Path | None, typer.Option(metavar="F.csv", help="Write here, and not to standard output.")]


@app.command()
def fit(
    context: typer.Context,
    paths: Paths,
    by: By = None,
    components: Annotated[int, typer.Option(min=2, max=3, help="2: target and guess. 3: swaps too.")] = 3,
    intervals: Annotated[bool, typer.Option("--intervals", help="Add 95% profile-likelihood intervals.")] = False,
    posteriors: Annotated[
        bool, typer.Option("--posteriors", help="Give each trial's chance of being a target, swap or guess instead.")
    ] = False,
    unit: Unit = None,
    column: Column = None,
    sheet: Sheet = None,
    same_people: SamePeople = False,
    simulated: Simulated = False,
    pool_uncalibrated: PoolUncalibrated = False,
    keep_withdrawn: KeepWithdrawn = False,
    out: Out = None,
) -> None:
    """Fit a mixture model to each group of trials."""
    from ...analysis import fit_mixture, read_trials, trial_posteriors
    from ...analysis.tables import refuse_overwrite, write_csv

    if posteriors and intervals:
        raise InputError("--posteriors and --intervals belong to different tables. Ask for one at a time.")
    refuse_overwrite(out, paths)
    once = cache(remark)
    trials = read_trials(paths, **reading_options(context), remark=once)
    if posteriors:
        table = trial_posteriors(trials, comma_list(by), components, remark=once)
    else:
        with _bar("Fitting", len(trials) * (20 if intervals else 1)) as progress:
            table = fit_mixture(trials, comma_list(by), components, intervals=intervals, remark=once, progress=progress)
    write_csv(table, out)


@app.command()
def swaps(
    context: typer.Context,
    paths: Paths,
    by: By = None,
    table: Annotated[
        SwapTable | None,
        typer.Option(help="A table of the analysis over participants and set sizes; --by then adds conditions."),
    ] = None,
    spacing: Annotated[
        Spacing, typer.Option(help="When to correct for spacing between items; auto is where the data show it.")
    ] = Spacing.auto,
    bootstrap: Annotated[int, typer.Option(metavar="N", help="Resamples for each interval; 0 for none.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the resampling.")] = 0,
    unit: Unit = None,
    column: Column = None,
    sheet: Sheet = None,
    same_people: SamePeople = False,
    simulated: Simulated = False,
    pool_uncalibrated: PoolUncalibrated = False,
    keep_withdrawn: KeepWithdrawn = False,
    out: Out = None,
) -> None:
    """Estimate swap errors without a model of the noise (Bays, 2016)."""
    from ...analysis import analyse_swaps, estimate_swaps, read_trials
    from ...analysis.tables import refuse_overwrite, write_csv

    refuse_overwrite(out, paths)
    once = cache(remark)
    trials = read_trials(paths, **reading_options(context), remark=once)
    if table:
        result = analyse_swaps(trials, comma_list(by), spacing=spacing.value, remark=once).table(table)
    else:
        with _bar("Resampling", len(trials) if bootstrap else 0) as progress:
            result = estimate_swaps(
                trials,
                comma_list(by),
                spacing=spacing.value,
                bootstrap=bootstrap,
                seed=seed,
                remark=once,
                progress=progress,
            )
    write_csv(result, out)


@app.command()
def validate_swaps(
    datasets: Annotated[int, typer.Option(metavar="N", help="Simulated data sets in all.")] = 10_800,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the simulation.")] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the summary, every estimate and the figure here.")
    ] = None,
) -> None:
    """Test both estimates of swaps on simulated data (Bays, 2016, Fig 2)."""
    from ...analysis.swaps.validation import simulate_validation, summarise_validation
    from ...analysis.tables import write_csv

    if out:
        out.mkdir(parents=True, exist_ok=True)
    with progress_bar("Simulating") as progress:
        results = simulate_validation(datasets, seed, progress)
    if out:
        from ...analysis.report.swap_validation import write_validation

        write_validation(results, out)
        remark(f"Wrote the tables and the figure to {out}.")
    else:
        write_csv(summarise_validation(results), None)


def _bar(label: str, trials: int) -> AbstractContextManager[Progress]:
    return progress_bar(label) if trials >= LONG_WORK and sys.stderr.isatty() else nullcontext(no_progress)
