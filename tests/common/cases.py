"""The kinds of fit that the common checks run on. A new model, engine or option adds a line to `CASES`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from mixed_oracles import arcs_of, banded_mixed, estimates_of, graph_of, mixed_network, with_estimates
from oracles import banded_network, factor_rows, network, parents_of, rebuilt, shuffled, states_of, tables_of
from shapes import logistic_table, noisy_table, random_effects
from toy import Deaf

import pgmfit as pf

SIZES = [3, 12, 40, 200]


def respelled(text):
    """Another name, which sorts differently and which no other variable's states share."""
    return f"{text[::-1]} ({len(text)})'"


def original(text):
    return text.rpartition(" (")[0][::-1]


@dataclass
class Discrete:
    """A network's fit under some options. `truth` doubles as the template."""

    options: dict = field(default_factory=dict)
    missing: float = 0.0
    weighted: bool = False
    kind: Callable = str
    """What wraps the name of the weights."""

    @property
    def tolerance(self):
        return 2e-4 if self.missing else 1e-12

    @staticmethod
    @cache
    def truth(size):
        return banded_network(size, size, most=3)

    def rows(self, truth, n, seed=0):
        rows = pf.sample(truth, n, seed=seed, missing=self.missing, engine="numpy")
        return rows.assign(cases=np.arange(n) % 3) if self.weighted else rows

    def fit(self, truth, rows, rename=lambda text: text):
        return pf.fit(truth, rows, weights=self.kind("cases") if self.weighted else None, **self.options)

    def changed(self, truth, rows, rng, rename):
        """The truth and its rows, renamed and in other orders."""
        names = list(states_of(truth))
        rows = rows.assign(**{name: rows[name].cat.rename_categories(rename) for name in names})
        return rebuilt(truth, rng, rename), rows.rename(columns={name: rename(name) for name in names})

    def numbers(self, fitted, restore=lambda text: text):
        """The estimates, under keys that depend on the original names alone."""
        return tables_of(rebuilt(fitted.bn, np.random.default_rng(0), restore))

    def n_parameters(self, truth):
        return truth.dim()

    def question(self, truth):
        """A target, and what is given."""
        return "n1", {name: states_of(truth)[name][0] for name in ("n0", f"n{truth.size() - 1}")}

    def true_parameters(self, truth, name):
        return pf.cpt(truth, name).to_numpy().ravel()


class WithNodeModels(Discrete):
    """Every third node has the toy model, and in the truth ignores its parents."""

    @staticmethod
    @cache
    def truth(size):
        bn = banded_network(size, size, most=3)
        for name in (f"n{i}" for i in range(2, size, 3)):
            rows = bn.cpt(name)[:].reshape(-1, bn.variable(name).domainSize())
            rows[:] = rows[0]
        return bn

    def fit(self, truth, rows, rename=lambda text: text):
        return pf.fit(truth, rows, models={rename(f"n{i}"): Deaf() for i in range(2, truth.size(), 3)}, **self.options)

    def true_parameters(self, truth, name):
        table = pf.cpt(truth, name).to_numpy()
        return np.log(table[0, 1:] / table[0, 0]) if int(name[1:]) % 3 == 2 else table.ravel()

    def n_parameters(self, truth):
        shapes = [truth.cpt(f"n{i}").shape for i in range(2, truth.size(), 3)]
        return truth.dim() - sum((np.prod(shape[1:]) - 1) * (shape[0] - 1) for shape in shapes)


@dataclass
class WithKnowledge(Discrete):
    """Every fourth node has the shape, in the truth too; for a node model, among the first sixty."""

    shape: str = "logistic"

    @property
    def tolerance(self):
        return 2e-4 if self.missing else 1e-6

    def names(self, truth):
        return [f"n{i}" for i in range(2, min(truth.size(), 60), 4)]

    def knowledge(self, truth, rename):
        parents, absent = parents_of(truth), rename("s0")
        kinds = {
            "noisy": lambda name: pf.NoisyOr(absent),
            "logistic": lambda name: pf.Logistic(),
            "zeros": lambda name: pf.KeepZeros(),
            "monotone": lambda name: pf.Monotone(parents[name]),
        }
        if self.shape == "tied":
            return {
                "tied": [
                    [rename(f"n{i}") for i in range(start, truth.size(), 4)] for start in (2, 5) if truth.size() > 3
                ]
            }
        return {"models": {rename(name): kinds[self.shape](rename(name)) for name in self.names(truth)}}

    def truth(self, size):
        return _shaped_truth(self.shape, size)

    def fit(self, truth, rows, rename=lambda text: text):
        weights = self.kind("cases") if self.weighted else None
        return pf.fit(truth, rows, weights=weights, **self.knowledge(truth, rename), **self.options)

    def changed(self, truth, rows, rng, rename):
        """The order of grades and that of tied nodes' parents are part of what is said, so they stay."""
        other, rows = super().changed(truth, rows, rng, rename)
        if self.shape in ("logistic", "zeros"):
            return other, rows
        states = {
            rename(name): list(map(rename, states_of(truth)[name]))[::-1] for name in shuffled(rng, states_of(truth))
        }
        parents = {rename(name): list(map(rename, own)) for name, own in parents_of(truth).items()}
        return network(
            states, parents, {rename(name): np.flip(pf.cpt(truth, name).to_numpy()) for name in states_of(truth)}
        ), rows

    def n_parameters(self, truth):
        total, tied = truth.dim(), self.knowledge(truth, str).get("tied", [])
        for name in self.names(truth):
            card, *cards = truth.cpt(name).shape
            if self.shape in ("noisy", "logistic"):
                total -= (np.prod(cards) - 1 - sum(cards) + len(cards)) * (card - 1)
            total -= np.sum(pf.cpt(truth, name).to_numpy() == 0)
        return total - sum(pf.cpt(truth, name).iloc[:, 1:].size for group in tied for name in group[1:])

    def true_parameters(self, truth, name):
        table = pf.cpt(truth, name).to_numpy()
        if name not in self.names(truth) or self.shape not in ("noisy", "logistic"):
            return table.ravel()
        alone = table[(pf.cpt(truth, name).index.to_frame() != "s0").sum(axis=1).to_numpy() < 2]
        alone = alone[[0, 3, 4, 1, 2]]
        if self.shape == "logistic":
            odds = np.log(alone[:, 1:] / alone[:, :1])
            return np.vstack([odds[0], odds[1:] - odds[0]]).ravel()
        up_to = alone.cumsum(axis=1)
        return np.diff(np.vstack([up_to[0], up_to[1:] / up_to[0]])).ravel()


@cache
def _shaped_truth(shape, size):
    """Nodes of three states, with two parents each but for the first two."""
    rng, names = np.random.default_rng(size), [f"n{i}" for i in range(size)]
    parents = {name: names[max(i - 2, 0) : i] for i, name in enumerate(names)}
    tables = {name: rng.dirichlet([3] * 3, [3] * len(own)) for name, own in parents.items()}
    for name in names[2 : size if shape == "tied" else 60 : 4]:
        steps = np.outer([0, 0.7, 1.4, 0.7, 1.4], [1, 2]) - np.outer([1.4, 0, 0, 0, 0], [1, 2])
        tables[name] = {
            "noisy": noisy_table([3, 3], random_effects(rng, [3, 3], 3)),
            "logistic": logistic_table([3, 3], rng.normal(0, 0.5, (5, 2))),
            "monotone": logistic_table([3, 3], 0.7 * steps),
            "zeros": np.where(np.arange(3)[:, None, None] == 0, [0.4, 0, 0.6], tables[name]),
            "tied": tables["n2"],
        }[shape]
    tables |= {name: tables["n5"] for name in names[9::4] if shape == "tied"}
    return network(dict.fromkeys(names, ("s0", "s1", "s2")), parents, tables)


@dataclass
class Numbers:
    """What the models with continuous variables share."""

    missing: float = 0.0
    weighted: bool = False
    kind: Callable = str

    @property
    def tolerance(self):
        return 1e-4 if self.missing else 1e-6

    @property
    def weights(self):
        return self.kind("cases") if self.weighted else None

    def rows(self, truth, n, seed=0):
        rows = pf.sample(truth, n, seed=seed, missing=self.missing)
        return rows.assign(cases=np.arange(n) % 3) if self.weighted else rows

    def n_parameters(self, truth):
        return truth.n_parameters

    def true_parameters(self, truth, name):
        return truth.parameters(name)["estimate"].to_numpy()


class Gaussian(Numbers):
    @staticmethod
    @cache
    def truth(size):
        names = [f"n{i}" for i in range(size)]
        edges = [(names[i], names[j]) for i in range(size) for j in {(i + 1) % size, (i + 4) % size} - {i}]
        return pf.fit_ggm(edges, pd.DataFrame(factor_rows(np.random.default_rng(size), 500, size), columns=names))

    def fit(self, truth, rows, rename=lambda text: text):
        return pf.fit_ggm(truth.adjacency, rows, weights=self.weights)

    def changed(self, truth, rows, rng, rename):
        order = shuffled(rng, truth.mean.index)
        graph, covariance = (
            m.loc[order, order].rename(rename).rename(columns=rename) for m in (truth.adjacency, truth.covariance)
        )
        other = pf.fit_ggm(graph, covariance=covariance, n=truth.n_rows, mean=truth.mean.rename(rename))
        return other, rows.rename(columns={name: rename(name) for name in order})

    def numbers(self, fitted, restore=lambda text: text):
        precision = fitted.precision.rename(restore).rename(columns=restore).sort_index().sort_index(axis=1)
        mean = fitted.mean.rename(restore).sort_index()
        return {"precision": precision.to_numpy(), "mean": mean.to_numpy(), "p": np.nan_to_num(fitted.p_value)}

    def question(self, truth):
        return "n1", {f"n{len(truth.mean) - 1}": 2.0, "n0": -1.0}


@dataclass
class Mixed(Numbers):
    every: int = 3
    """Every so many nodes one is discrete; none for 0."""

    def truth(self, size):
        return banded_mixed(size, size, self.every)

    def fit(self, truth, rows, rename=lambda text: text):
        parents, states = graph_of(truth)
        return pf.fit_clg(arcs_of(parents), rows, states=states, weights=self.weights)

    def changed(self, truth, rows, rng, rename):
        parents, states = graph_of(truth)
        new_states = {rename(name): shuffled(rng, map(rename, labels)) for name, labels in states.items()}
        arcs = {rename(name): shuffled(rng, map(rename, parents[name])) for name in shuffled(rng, parents)}
        values = self.numbers(truth)
        other = with_estimates(mixed_network(new_states, arcs, rng), lambda key: values[_key(*key, original)])
        rows = rows.assign(**{name: rows[name].cat.rename_categories(rename) for name in states})
        return other, rows.rename(columns={name: rename(name) for name in parents})

    def numbers(self, fitted, restore=lambda text: text):
        return {_key(*key, restore): value for key, value in estimates_of(fitted).items()}

    def question(self, truth):
        return "n1", {truth.continuous[-1]: 0.5}


def _key(node, parents, term, restore):
    pairs = sorted(tuple(map(restore, pair.split("="))) for pair in parents.split(", ") if pair)
    return restore(node), tuple(pairs), term if term in ("intercept", "variance") else restore(term)


CASES = {
    "default": Discrete(),
    "pyagrum, add one": Discrete({"engine": "pyagrum", "prior": pf.Smoothing(1)}),
    "pyagrum, weights": Discrete({"engine": "pyagrum", "prior": pf.BDeu(4)}, weighted=True),
    "pyagrum, gaps": Discrete({"engine": "pyagrum", "prior": pf.Smoothing(1)}, missing=0.03),
    "pandas": Discrete({"engine": "pandas", "prior": pf.Smoothing(0.5)}),
    "numpy, weights": Discrete({"engine": "numpy"}, weighted=True),
    "gaps": Discrete(missing=0.1),
    "cases": Discrete(weighted=True, kind=pf.Cases),
    "survey": Discrete(weighted=True, kind=pf.Survey),
    "survey, gaps": Discrete(missing=0.1, weighted=True, kind=pf.Survey),
    "toy node model": WithNodeModels(),
    "toy node model, gaps": WithNodeModels(missing=0.1),
    "noisy": WithKnowledge(shape="noisy"),
    "noisy, gaps": WithKnowledge(missing=0.05, shape="noisy"),
    "logistic, survey": WithKnowledge(weighted=True, kind=pf.Survey),
    "monotone, weights": WithKnowledge(weighted=True, shape="monotone"),
    "zeros, gaps": WithKnowledge(missing=0.05, shape="zeros"),
    "tied": WithKnowledge(shape="tied"),
    "tied, survey, gaps": WithKnowledge(missing=0.05, weighted=True, kind=pf.Survey, shape="tied"),
    "gaussian": Gaussian(),
    "gaussian, gaps": Gaussian(missing=0.05),
    "gaussian, survey": Gaussian(weighted=True, kind=pf.Survey),
    "path": Mixed(every=0),
    "path, gaps, weights": Mixed(missing=0.1, weighted=True, every=0),
    "mixed": Mixed(),
    "mixed, gaps": Mixed(missing=0.05),
    "mixed, survey, gaps": Mixed(missing=0.05, weighted=True, kind=pf.Survey),
}
