"""The kinds of fit that the common checks run on. A new model, engine or option adds a line to `CASES`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from mixed_oracles import arcs_of, banded_mixed, estimates_of, graph_of, mixed_network, with_estimates
from oracles import banded_network, factor_rows, rebuilt, shuffled, states_of, tables_of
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
    "gaussian": Gaussian(),
    "gaussian, gaps": Gaussian(missing=0.05),
    "gaussian, survey": Gaussian(weighted=True, kind=pf.Survey),
    "path": Mixed(every=0),
    "path, gaps, weights": Mixed(missing=0.1, weighted=True, every=0),
    "mixed": Mixed(),
    "mixed, gaps": Mixed(missing=0.05),
    "mixed, survey, gaps": Mixed(missing=0.05, weighted=True, kind=pf.Survey),
}
