"""Mixed networks to test on, and their answers by enumerating every joint state of the discrete variables."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from pgmfit.mixed.layout import checked_layout
from pgmfit.mixed.model import MixedModel
from pgmfit.mixed.regressions import Regressions
from pgmfit.mixed.result import without_rows


def mixed_network(states, parents, rng, regression=None):
    """With random tables. `regression(name)` gives a node's intercept, slopes and variance; by default random ones."""
    layout = checked_layout(states, parents)
    model, values = MixedModel.of(layout), []
    for band in layout.bands:
        for node in band.members[:, -1]:
            slopes = rng.uniform(0.3, 0.9, band.width - 1) * rng.choice([-1, 1], band.width - 1) / band.width**0.5
            *own, variance = (
                regression(layout.names[node]) if regression else [rng.normal(), *slopes, rng.uniform(0.4, 1.5)]
            )
            values += [*own, np.log(variance)]
    tables = replace(model.tables, values=layout.discrete.normalised(0.4 + rng.random(layout.discrete.size)))
    regressions = Regressions(layout, [np.zeros(band.members.shape) for band in layout.bands], np.array(values))
    return without_rows(replace(model, tables=tables, regressions=regressions))


def estimates_of(fitted):
    """By node, parents and term. No interval is computed."""
    summary = without_rows(fitted._model).summary()
    return dict(zip(zip(summary["node"], summary["parents"], summary["term"]), summary["estimate"]))


def with_estimates(network, value):
    """One of `mixed_network`, in which each parameter is the `value` of its key."""
    model, keys = network._model, {}
    for key in estimates_of(network):
        keys.setdefault(key[0], []).append(np.log(value(key)) if key[2] == "variance" else value(key))
    tables = np.concatenate([[], *(keys[name] for name in model.layout.discrete.names)])
    theta = np.concatenate([keys[model.layout.names[node]] for band in model.layout.bands for node in band.nodes])
    return without_rows(
        replace(model, tables=replace(model.tables, values=tables), regressions=model.regressions.moved(theta))
    )


@cache
def banded_mixed(seed, size, every=3, reach=5):
    """Every third node is discrete, or none for 0. Each has up to two parents of each kind among the few before it."""
    rng, names = np.random.default_rng(seed), [f"n{i}" for i in range(size)]
    states = {
        name: [f"{name}{letter}" for letter in "abc"[: rng.integers(2, 4)]]
        for name in (names[::every] if every else ())
    }
    parents = {}
    for i, name in enumerate(names):
        near = names[max(i - reach, 0) : i]
        kinds = [[n for n in near if n in states], [n for n in near if n not in states and name not in states]]
        parents[name] = [str(n) for kind in kinds for n in rng.permutation(kind)[: rng.integers(1, 3)]]
    return mixed_network(states, parents, rng)


def graph_of(fitted):
    """What `fit_clg` takes: arcs as a model string would give them, and states."""
    layout = fitted._model.layout
    parents = layout.parents_by_name()
    return parents, {name: list(labels) for name, labels in zip(layout.discrete.names, layout.discrete.states)}


def arcs_of(parents):
    return ";".join([*parents, *(f"{parent}->{child}" for child, listed in parents.items() for parent in listed)])


class Enumerated:
    """A mixture with a component for each joint state. It is built from the summary's estimates alone."""

    def __init__(self, fitted, estimates=None, do=()):
        (parents, self.states), value = graph_of(fitted), estimates_of(fitted)
        value = value if estimates is None else dict(zip(value, estimates))
        self.names, do = [name for name in parents if name not in self.states], dict(do)
        self.joint = pd.DataFrame(list(product(*self.states.values())), columns=list(self.states))
        self.chances, self.means, self.covariances = [], [], []
        for _, state in self.joint.iterrows():
            given = {
                n: ", ".join(f"{p}={state[p]}" for p in listed if p in self.states) for n, listed in parents.items()
            }
            self.chances.append(
                np.prod([do[n] == state[n] if n in do else value[n, given[n], state[n]] for n in self.states])
            )
            slopes = [[value.get((n, given[n], p), 0) * (n not in do) for p in self.names] for n in self.names]
            total = np.linalg.inv(np.eye(len(self.names)) - slopes)
            self.means.append(total @ [do.get(n, value[n, given[n], "intercept"]) for n in self.names])
            self.covariances.append(
                total * [value[n, given[n], "variance"] * (n not in do) for n in self.names] @ total.T
            )

    def log_joint(self, rows):
        """A line per component and a column per row."""
        numbers, logs = rows.reindex(columns=self.names).to_numpy(float), np.zeros((len(self.joint), len(rows)))
        patterns, groups = np.unique(~np.isnan(numbers), axis=0, return_inverse=True)
        for line, chance, mean, covariance in zip(logs, self.chances, self.means, self.covariances):
            line += np.log(chance) if chance else -np.inf
            for group, seen in enumerate(patterns):
                if seen.any():
                    normal = multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)])
                    line[groups == group] += normal.logpdf(numbers[groups == group][:, seen])
        for name in {*self.states} & {*rows}:
            cells = rows[name].astype(object)
            logs[(self.joint[name].to_numpy()[:, None] != cells.to_numpy()) & cells.notna().to_numpy()] = -np.inf
        return logs

    def log_likelihoods(self, rows):
        return logsumexp(self.log_joint(rows), axis=0)

    def posterior(self, row):
        """For one row as a dict: each component's probability, and each one's means and variances."""
        logs = self.log_joint(frame := pd.DataFrame([row]))[:, 0]
        numbers = frame.reindex(columns=self.names).to_numpy(float)[0]
        seen, means, variances = ~np.isnan(numbers), [], []
        for mean, covariance in zip(self.means, self.covariances):
            gain = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen]).T
            means.append(mean + gain @ (numbers - mean)[seen])
            variances.append((covariance - gain @ covariance[seen]).diagonal())
        return np.exp(logs - logsumexp(logs)), np.array(means), np.array(variances)

    def answer(self, target, row):
        chances, means, variances = self.posterior({name: value for name, value in row.items() if name != target})
        if target in self.states:
            return np.array([chances[self.joint[target] == state].sum() for state in self.states[target]])
        means, variances = means[:, self.names.index(target)], variances[:, self.names.index(target)]
        return np.array([mean := chances @ means, (chances @ (variances + (means - mean) ** 2)) ** 0.5])

    def kl(self, other):
        """In nats."""
        order, total = [other.names.index(name) for name in self.names], 0.0
        for (_, state), p, mean, covariance in zip(self.joint.iterrows(), self.chances, self.means, self.covariances):
            i = (other.joint[list(self.states)] == state).all(axis=1).argmax()
            precision, apart = np.linalg.inv(other.covariances[i][np.ix_(order, order)]), other.means[i][order] - mean
            ratio = precision @ covariance
            total += p * np.log(p / other.chances[i])
            total += p * (ratio.trace() - len(order) + apart @ precision @ apart - np.linalg.slogdet(ratio)[1]) / 2
        return total
