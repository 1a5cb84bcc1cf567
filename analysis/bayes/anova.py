"""Bayesian repeated-measures and mixed ANOVA on a table, with JZS priors (Rouder et al., 2012)."""

from typing import get_args

import numpy as np
import pandas as pd

from ..circular import Floats
from ..errors import InputError, suggest
from .cells import Names, arrange
from .labels import bf_from_log10, describe_bf
from .models import ModelSpace, Random, log_model_bfs, model_space
from .quadrature import log_sum


def bayes_anova(
    frame: pd.DataFrame,
    dv: str,
    subject: Names,
    within: Names = None,
    between: Names = None,
    random: str = "slopes",
    matched: bool = False,
) -> pd.DataFrame:
    """The inclusion Bayes factor of each effect, from one row for each participant and cell.

    `subject` is the column that tells participants apart, or several columns that do so together.
    `random` is "slopes" (JASP from 0.16.3) or "intercepts" (JASP before it). With `matched`, an effect is
    judged only on the pairs of models that differ in it alone.

    The columns are `effect`, `bf_incl`, `log10_bf_incl`, `evidence` (in words), and the probabilities of the
    models with and without the effect: `p_incl` and `p_excl` before the data, `p_incl_data` and
    `p_excl_data` after.
    """
    space, effects, log_bfs = _compare_models(frame, dv, subject, within, between, random)
    log10_bfs = space.log_inclusion(log_bfs, matched) / np.log(10)
    prior = np.exp(space.log_shares(np.zeros_like(log_bfs), matched))
    posterior = np.exp(space.log_shares(log_bfs, matched))
    return pd.DataFrame(
        {
            "effect": effects,
            "bf_incl": bf_from_log10(log10_bfs),
            "log10_bf_incl": log10_bfs,
            "evidence": [describe_bf(value) for value in log10_bfs],
            "p_incl": prior[0],
            "p_excl": prior[1],
            "p_incl_data": posterior[0],
            "p_excl_data": posterior[1],
        }
    )


def bayes_models(
    frame: pd.DataFrame, dv: str, subject: Names, within: Names = None, between: Names = None, random: str = "slopes"
) -> pd.DataFrame:
    """The table of models behind `bayes_anova`, best first.

    The columns are `model`, its probability before and after the data (`p_model`, `p_model_data`), the change
    in its odds (`bf_m`), and its Bayes factor against the null (`bf_10`, `log10_bf_10`) and the best model
    (`bf_best`). Every model, the null too, holds the participants' random terms.
    """
    space, effects, log_bfs = _compare_models(frame, dv, subject, within, between, random)
    count = len(log_bfs)
    log_mean_of_others = log_sum(np.where(np.eye(count), -np.inf, log_bfs)) - np.log(count - 1)
    table = pd.DataFrame(
        {
            "model": [" + ".join(np.array(effects)[holds]) or "null model" for holds in space.holds],
            "p_model": 1 / count,
            "p_model_data": np.exp(log_bfs - log_sum(log_bfs)),
            "bf_m": bf_from_log10((log_bfs - log_mean_of_others) / np.log(10)),
            "bf_10": bf_from_log10(log_bfs / np.log(10)),
            "log10_bf_10": log_bfs / np.log(10),
            "bf_best": np.exp(log_bfs - log_bfs.max()),
        }
    )
    return table.sort_values("log10_bf_10", ascending=False, kind="stable", ignore_index=True)


def _compare_models(
    frame: pd.DataFrame, dv: str, subject: Names, within: Names, between: Names, random: str
) -> tuple[ModelSpace, list[str], Floats]:
    """The models, the names of their effects, and the log of each model's Bayes factor against the null."""
    kinds: dict[str, Random] = {kind: kind for kind in get_args(Random)}
    if random.lower() not in kinds:
        raise InputError(f"Random effects cannot be '{random}'. {suggest(random, kinds)}")
    cells = arrange(frame, dv, subject, within, between)
    if not cells.factors:
        raise InputError("An ANOVA needs a factor, within or between participants.")
    log_bfs = log_model_bfs(cells.y, cells.group, kinds[random.lower()])
    if np.isnan(log_bfs).any():
        raise InputError(
            f"'{cells.dv}' has no residual variation: the effects and the participants account for every "
            "value exactly, so no Bayes factor is defined. Were values copied, or computed from other cells?"
        )
    space = model_space(len(cells.factors))
    return space, space.names([factor.name for factor in cells.factors]), log_bfs
