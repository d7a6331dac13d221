"""Random networks, and slow but plain answers that share no code with pgmfit."""

import gzip
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum as gum
import pytest

DATA = Path(__file__).parent / "data"
CORPUS = Path(os.environ["PGMFIT_CORPUS"]).resolve() if os.environ.get("PGMFIT_CORPUS") else None
NETWORKS = "alarm andes child hepar2 insurance link mildew munin munin1 pathfinder pigs survey".split()  # noqa: SIM905

AWKWARD = [
    *["<b>", 'a"b', "C#", "C", "$0-$10", "1", "0", "10", "2.5", "NA", "None", "?", "very low", "été", "a,b", "a;b"],
    *["(0.0, 5.0]", "table", "default", "x0", "_u", "a\\b", "{}", "a|b", "//c", "/*", "%", "a&b", "-1", "True", "$^$"],
]


def corpus(name):
    if CORPUS is None:
        pytest.skip("PGMFIT_CORPUS is not set")
    return CORPUS / name


def corpus_networks():
    """The path of every published network, as pytest's parameters."""
    paths = sorted([*CORPUS.glob("networks/*.gz"), *CORPUS.glob("bnrep/*.gz")]) if CORPUS else []
    return [pytest.param(path, id=path.name.removesuffix(".bif.gz")) for path in paths]


def corpus_text(name):
    return gzip.decompress(corpus(f"networks/{name}.bif.gz").read_bytes()).decode()


def network(states, parents=None, tables=None):
    """A BayesNet built with pyAgrum alone. A table has a row per configuration, the last parent fastest."""
    bn = gum.BayesNet()
    for name, labels in states.items():
        bn.add(gum.LabelizedVariable(name, "", list(labels)))
    for name in states:
        family = (parents or {}).get(name, [])
        for parent in family:
            bn.addArc(parent, name)
        shape = [len(states[member]) for member in [*family, name]]
        table = np.reshape(tables[name], shape) if tables and name in tables else np.full(shape, 1 / shape[-1])
        bn.cpt(name).fillWith(table.transpose([*range(len(family))[::-1], len(family)]).astype(float).ravel())
    return bn


def random_states(rng, n, awkward=False, most=3, least=2):
    names = [str(name) for name in rng.permutation(AWKWARD)[:n]] if awkward else [f"n{i}" for i in range(n)]
    pool = AWKWARD if awkward else [f"s{i}" for i in range(most)]
    return {name: [str(s) for s in rng.permutation(pool)[: rng.integers(least, most + 1)]] for name in names}


def random_network(rng, n=5, *, states=None, parents=None, zeros=0.0, most_parents=3, **kinds):
    """Nodes, parents and labels all come in a random order."""
    states = states or random_states(rng, n, **kinds)
    states = {name: [states[name][i] for i in rng.permutation(len(states[name]))] for name in shuffled(rng, states)}
    if parents is None:
        order = shuffled(rng, states)
        parents = {name: shuffled(rng, order[:i])[: rng.integers(most_parents + 1)] for i, name in enumerate(order)}
    parents = {name: shuffled(rng, listed) for name, listed in parents.items()}
    tables = {}
    for name in states:
        table = rng.dirichlet(np.ones(len(states[name])), int(np.prod([len(states[p]) for p in parents[name]])))
        table[(rng.random(table.shape) < zeros) & (table < table.max(axis=1, keepdims=True))] = 0
        tables[name] = table / table.sum(axis=1, keepdims=True)
    return network(states, parents, tables)


def shuffled(rng, items):
    items = list(items)
    return [items[i] for i in rng.permutation(len(items))]


def states_of(bn):
    return {bn.variable(i).name(): list(bn.variable(i).labels()) for i in sorted(bn.nodes())}


def parents_of(bn):
    return {name: list(bn.cpt(name).names[1:]) for name in states_of(bn)}


def tables_of(model):
    """Every table, with its axes sorted by name and its states by label, under a key that says what those are."""
    bn = getattr(model, "bn", model)
    states, found = states_of(bn), {}
    for name in states:
        axes = bn.cpt(name).names[::-1]
        table = np.array(bn.cpt(name)[:])[np.ix_(*(np.argsort(states[axis]) for axis in axes))]
        key = name, tuple((axis, tuple(sorted(states[axis]))) for axis in sorted(axes))
        found[key] = table.transpose(np.argsort(axes))
    return found


def difference(first, second):
    a, b = (model if isinstance(model, dict) else tables_of(model) for model in (first, second))
    assert a.keys() == b.keys()
    return np.max([np.abs(a[key] - b[key]).max() for key in a])


def counts_by_hand(bn, data, weights=None):
    """The counts of the complete families, laid out as by `tables_of`."""
    positions = {
        name: data[name].astype(object).map({label: i for i, label in enumerate(sorted(labels))}).to_numpy(float)
        for name, labels in states_of(bn).items()
    }
    weights, found = np.ones(len(data)) if weights is None else np.asarray(weights), {}
    for (name, axes), table in tables_of(bn).items():
        cells = np.array([positions[axis] for axis, _ in axes])
        complete = ~np.isnan(cells).any(axis=0)
        found[name, axes] = np.zeros(table.shape)
        np.add.at(found[name, axes], tuple(cells[:, complete].astype(int)), weights[complete])
    return found


def fit_by_hand(counts, added):
    """Counts plus `added(key, table)`, normalised; a row of nothing is uniform."""
    found = {}
    for key, table in counts.items():
        axis, table = [axis for axis, _ in key[1]].index(key[0]), table + added(key, table)
        table = table + (table.sum(axis=axis, keepdims=True) == 0)
        found[key] = table / table.sum(axis=axis, keepdims=True)
    return found


def rebuilt(bn, rng, rename=None):
    """The same distribution with nodes, parents and states in another order, and renamed by `rename`."""
    rename, old = rename or (lambda text: text), states_of(bn)
    states = {name: shuffled(rng, old[name]) for name in shuffled(rng, old)}
    parents, tables = {name: shuffled(rng, listed) for name, listed in parents_of(bn).items()}, {}
    for name in states:
        axes = bn.cpt(name).names[::-1]
        table = np.array(bn.cpt(name)[:])[np.ix_(*([old[axis].index(s) for s in states[axis]] for axis in axes))]
        tables[rename(name)] = table.transpose([axes.index(member) for member in [*parents[name], name]])
    return network(
        {rename(name): list(map(rename, labels)) for name, labels in states.items()},
        {rename(name): list(map(rename, listed)) for name, listed in parents.items()},
        tables,
    )


def banded_network(seed, n, **kinds):
    """A random network in which parents are near their children, so that exact inference is cheap at any size."""
    rng = np.random.default_rng(seed)
    states = random_states(rng, n, most=kinds.pop("most", 4))
    names = list(states)
    parents = {name: shuffled(rng, names[max(i - 4, 0) : i])[: 2 + i % 2] for i, name in enumerate(names)}
    return random_network(rng, states=states, parents=parents, **kinds)


def latent_classes(data, classes, name="class"):
    """The template of a latent class model of all columns but the counts `n`."""
    items = {item: sorted(map(str, set(data[item].dropna()))) for item in data if item != "n"}
    return network({name: list(map(str, range(classes)))} | items, {item: [name] for item in items})


def joint(bn):
    """Every joint state as a frame of labels, in an order that depends on names only, and its probability."""
    states = dict(sorted((name, sorted(labels)) for name, labels in states_of(bn).items()))
    frame = pd.DataFrame(list(itertools.product(*states.values())), columns=list(states), dtype=object)
    positions = {name: frame[name].map(list(bn.variable(name).labels()).index).to_numpy(int) for name in states}
    chances = np.ones(len(frame))
    for name in states:
        chances *= bn.cpt(name).toarray()[tuple(positions[axis] for axis in bn.cpt(name).names[::-1])]
    return frame, chances


def consistent(states, data):
    """For each row of data, which joint states agree with its observed cells."""
    agree = np.ones((len(data), len(states)), bool)
    for name in set(states) & set(data):
        cells = data[name].to_numpy(object)[:, None]
        agree &= pd.isna(cells) | (cells == states[name].to_numpy())
    return agree


def five_distances(p, q):
    a, b = joint(p)[1], joint(q)[1]

    def kl(x, y):
        return np.inf if (y[x > 0] == 0).any() else float(x[x > 0] @ np.log2(x[x > 0] / y[x > 0]))

    affinity, middle = np.sqrt(a * b).sum(), (a + b) / 2
    return {
        "kl": kl(a, b),
        "kl_reverse": kl(b, a),
        "hellinger": np.sqrt(((np.sqrt(a) - np.sqrt(b)) ** 2).sum()),
        "bhattacharyya": -np.log(affinity) if affinity else np.inf,
        "jensen_shannon": (kl(a, middle) + kl(b, middle)) / 2,
    }


def textbook_precision(sample, adjacency, tol=1e-10):
    """Node-wise regression as in The Elements of Statistical Learning, algorithm 17.1, to a true error of tol."""
    size = len(sample)
    fitted, slopes = sample.copy(), np.zeros((size, size))
    neighbours = [np.flatnonzero(row) for row in adjacency]
    scale, on_graph = np.sqrt(np.outer(np.diag(sample), np.diag(sample))), adjacency | np.eye(size, dtype=bool)
    for sweep in range(1, 100_000):
        for j, near in enumerate(neighbours):
            slopes[j, near] = np.linalg.solve(fitted[np.ix_(near, near)], sample[near, j])
            fitted[j] = fitted[:, j] = slopes[j, near] @ fitted[near]
            fitted[j, j] = sample[j, j]
        if sweep % 10 == 0:
            precision = (np.eye(size) - slopes) / (np.diag(sample) - (slopes * sample).sum(axis=1))[:, None]
            precision = (precision + precision.T) / 2
            if (np.abs(np.linalg.inv(precision) - sample) / scale)[on_graph].max() <= tol:
                return precision
    raise AssertionError("the oracle did not converge")


def random_graph(rng, size, density):
    upper = np.triu(rng.random((size, size)) < density, 1)
    return upper | upper.T


def grid_graph(height, width):
    nodes, adjacency = np.arange(height * width).reshape(height, width), np.zeros((height * width,) * 2, bool)
    adjacency[nodes[:, :-1], nodes[:, 1:]] = adjacency[nodes[:-1], nodes[1:]] = True
    return adjacency | adjacency.T


def factor_rows(rng, n, size):
    """Unit noise plus five common factors."""
    return rng.normal(size=(n, size)) + rng.normal(size=(n, 5)) @ rng.normal(0, 0.6, (5, size))


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
