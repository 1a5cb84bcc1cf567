"""Rouder et al.'s (2012) Bayes factors from full design matrices, sharing nothing with the product."""

from functools import reduce
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special, stats


def simulate_table(sizes, levels, effect=0.6, seed=0):
    """A long table with `id`, `group`, factors `a`, `b`, … and `y`. `sizes` are those of the groups."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(sizes)), sizes)
    y = rng.normal(size=(len(group), *levels)) + effect * rng.normal(size=(len(sizes), *levels))[group]
    for axis in range(len(levels) + 1):
        y += rng.normal(size=[n if i in (0, axis) else 1 for i, n in enumerate(y.shape)])
    places = np.array(list(product(*map(range, y.shape))))
    table = pd.DataFrame({"id": [f"p{i}" for i in places[:, 0]], "group": [f"g{i}" for i in group[places[:, 0]]]})
    for name, column in zip("abcd", places.T[1:], strict=False):
        table[name] = [f"{name}{i}" for i in column]
    return table.assign(y=y.ravel())


def log10_bf(table, model, within, random, points=2**14):
    """Of a model such as "a + b + a:b", against the one with only the participants' terms."""
    orders = range(len(within)) if random == "slopes" else range(min(len(within), 1))
    null = [("id", *factors) for order in orders for factors in combinations(within, order)]
    fixed = [tuple(term.split(":")) for term in model.split(" + ")]
    return (_log_evidence(table, null + fixed, points) - _log_evidence(table, null, points)) / np.log(10)


def _design(table, term):
    blocks = []
    for name in term:
        x = pd.get_dummies(table[name]).to_numpy(float)
        blocks.append(x if name == "id" else x @ linalg.null_space(np.ones((1, x.shape[1]))))
    return reduce(lambda p, q: (p[:, :, None] * q[:, None, :]).reshape(len(p), -1), blocks)


def _log_evidence(table, terms, points):
    """Against the grand mean alone, by quasi-random importance sampling of log g."""
    if not terms:
        return 0.0
    blocks = [_design(table, term) for term in terms]
    owner = np.repeat(np.arange(len(terms)), [block.shape[1] for block in blocks])
    x = np.hstack(blocks)
    x, y = x - x.mean(axis=0), (table.y - table.y.mean()).to_numpy()
    r2 = np.array([1.0 if "id" in term else 0.25 for term in terms])

    def log_density(log_g):
        g = np.exp(np.clip(np.atleast_2d(log_g), -25, 25))
        root = np.sqrt(g[:, owner])
        v = x.T @ x * root[:, :, None] * root[:, None, :] + np.eye(len(owner))
        xy = x.T @ y * root
        explained = (xy * np.linalg.solve(v, xy[..., None])[..., 0]).sum(axis=1) / (y @ y)
        prior = stats.invgamma.logpdf(g, 0.5, scale=r2 / 2) + np.log(g)
        inside = np.abs(np.atleast_2d(log_g)).max(axis=1) < 25
        total = prior.sum(axis=1) - np.linalg.slogdet(v)[1] / 2 - (len(y) - 1) / 2 * np.log1p(-explained)
        return np.where(inside, total, -1e9)

    peak = optimize.minimize(lambda q: -log_density(q)[0], np.zeros(len(terms)), jac="3-point")
    centre, spread = peak.x, np.sqrt(np.diag(peak.hess_inv))
    for count in (points // 8, points):  # The first round only fits the proposal of the second.
        uniform = stats.qmc.Sobol(len(terms), seed=0).random(count)
        proposal = stats.johnsonsu(-0.6, 1.5, loc=centre - 0.7 * spread, scale=1.5 * spread)
        draws = proposal.ppf(uniform)
        logs = np.concatenate([log_density(part) for part in np.split(draws, count // 256)])
        logs -= proposal.logpdf(draws).sum(axis=1)
        centre = special.softmax(logs) @ draws
        spread = np.sqrt(special.softmax(logs) @ (draws - centre) ** 2)
    return special.logsumexp(logs) - np.log(points)
