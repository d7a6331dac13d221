"""Tables of known shapes, written out cell by cell, and their likelihoods maximised by SciPy."""

import itertools

import numpy as np
import pandas as pd
from oracles import network
from scipy.optimize import minimize
from scipy.special import softmax

import pgmfit as pf

GRADES = ["none", "mild", "moderate", "severe"]


def noisy_table(cards, effects):
    """Every first state is absent. `effects` has the leak's row, then each parent's rows for its later states."""
    starts, table = np.cumsum([0, *(card - 1 for card in cards)]), np.zeros((*cards, effects.shape[1]))
    for states in itertools.product(*map(range, cards)):
        rows = [0, *(start + state for start, state in zip(starts, states) if state)]
        table[states] = np.diff(effects[rows].cumsum(axis=1).prod(axis=0), prepend=0)
    return table


def random_effects(rng, cards, card):
    effects = rng.dirichlet([6 * card, *[7] * (card - 1)], 1 + sum(cards) - len(cards))
    effects[0] = (effects[0] + 2 * np.eye(card)[0]) / 3
    return effects


def logistic_table(cards, weights):
    """`weights` has the intercept's row, then each parent's rows for its later states; a column per later state."""
    starts, table = np.cumsum([0, *(card - 1 for card in cards)]), np.zeros((*cards, weights.shape[1] + 1))
    for states in itertools.product(*map(range, cards)):
        rows = [0, *(start + state for start, state in zip(starts, states) if state)]
        table[states] = softmax([0, *weights[rows].sum(axis=0)])
    return table


def star(table, absent=0.6):
    """Independent parents x0, x1, ... of one node y."""
    *cards, card = table.shape
    states = {f"x{i}": GRADES[:own] for i, own in enumerate(cards)}
    tables = {name: [absent, *[(1 - absent) / (len(own) - 1)] * (len(own) - 1)] for name, own in states.items()}
    return network(states | {"y": GRADES[:card]}, {"y": list(states)}, tables | {"y": table})


def table_of(model, name="y"):
    return pf.cpt(model, name).to_numpy()


def counts_of(bn, rows):
    return pf.fit(bn, rows, prior=None, models={"y": None}).counts("y").to_numpy()


def maximised(counts, table_from, start, **options):
    """The table at the maximum of the enumerated likelihood."""

    def loss(x):
        return -(counts.ravel() @ np.log(np.maximum(table_from(x), 1e-300)).ravel()) / counts.sum()

    return table_from(minimize(loss, start, tol=1e-14, **options).x).reshape(counts.shape)


def log_likelihood(counts, table):
    return counts[counts > 0] @ np.log(table[counts > 0])


def many_causes(rng, n, parents, findings=1, present=0.1, causes=None):
    """Rows of a two-layer noisy-OR network, its arcs, and each finding's leak and strengths."""
    shown, arcs, truth = rng.random((causes or parents, n)) < present, [], {}
    columns = {f"x{i}": line for i, line in enumerate(shown)}
    for name in (f"y{j}" for j in range(findings)):
        own = np.sort(rng.choice(len(shown), parents, replace=False))
        truth[name] = np.append(0.05, rng.uniform(0.2, 1, parents) * min(0.8, 1 / (present * parents)))
        hazards = -np.log1p(-truth[name])
        columns[name] = rng.random(n) > np.exp(-hazards[0] - hazards[1:] @ shown[own])
        arcs += [(f"x{i}", name) for i in own]
    rows = {name: pd.Categorical.from_codes(line.astype(np.int8), ["no", "yes"]) for name, line in columns.items()}
    return pd.DataFrame(rows), arcs, truth
