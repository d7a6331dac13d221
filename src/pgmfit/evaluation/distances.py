"""KL between any two models, and five distances between two networks, exact wherever that is within reach."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyagrum as gum

from pgmfit.core import checks
from pgmfit.core.display import Report
from pgmfit.core.errors import PgmfitError, TooCostlyError
from pgmfit.core.limits import MAX_PYAGRUM_JOINT
from pgmfit.core.types import Floats, Seed
from pgmfit.evaluation import monte_carlo
from pgmfit.inference.divergence import LN2, Divergence, may_underflow, total_kl
from pgmfit.inference.families import logarithm
from pgmfit.inference.plan import Factors
from pgmfit.inference.rows import log_sum_product
from pgmfit.learning.fitting import model_of, network_model_of
from pgmfit.networks.align import aligned
from pgmfit.networks.convert import build
from pgmfit.networks.structure import Network

_QUICK_FOR_PYAGRUM = 1_000_000
"""Joint states times variables that `ExactBNdistance` gets through in about a tenth of a second."""
_ENUMERATED = 2**21
"""Joint states up to which the NumPy engine adds up Jensen-Shannon exactly."""

_UNITS = {"kl": " bits", "kl_reverse": " bits", "hellinger": "", "bhattacharyya": " nats", "jensen_shannon": " bits"}


def kl(p: Any, q: Any, *, base: float = 2) -> float:
    """The Kullback-Leibler divergence KL(P‖Q), exactly.

    Parameters
    ----------
    p, q : BayesNet or any fit
        Two models of one kind, over the same variables. Arcs may differ, and so may the
        order of nodes, parents and states. The states of a fit's hidden variable have no meaning of their own,
        so they are paired in the way that gives the least KL.
    base : float
        Of the logarithm: 2 gives bits, `math.e` nats.

    Returns
    -------
    float
        `inf` if Q gives probability 0 to something that P can produce.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.kl(asia, asia), pf.kl(pf.randomize(asia, seed=1), asia)
    (0.0, inf)
    """
    unit, first, second = _nats_per_unit(base), model_of(p), model_of(q)
    if type(first) is not type(second):
        raise PgmfitError(
            f"A {type(p).__name__} cannot be set against a {type(q).__name__}. Compare two of the same kind."
        )
    return float(first.divergence(second)(second)) / unit


def kl_by_node(p: gum.BayesNet, q: gum.BayesNet, *, base: float = 2) -> pd.Series:
    """Each node's share of `kl`.

    Parameters
    ----------
    p, q : BayesNet or Fit
    base : float
        Of the logarithm: 2 gives bits.

    Returns
    -------
    Series
        By node, in the order of `p`; it sums to `kl`. The nodes that make it infinite are `inf`. Only a
        node whose parents differ between the two networks can have a negative share.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.kl_by_node(pf.randomize(asia, seed=1), asia).idxmax()
    'either'
    """
    unit, first, second = _nats_per_unit(base), network_model_of(p), network_model_of(q)
    terms = first.divergence_by_node(second)(second)
    return pd.Series(terms / unit, pd.Index(first.structure.names, name="node"), name="kl")


def pair_of(p: gum.BayesNet, q: gum.BayesNet) -> tuple[Network, Network]:
    """Both networks in the first one's order, with the states of hidden variables paired as well as they can be."""
    first, second = network_model_of(p).with_tables(), network_model_of(q).with_tables()
    structure, values = aligned(second.network, first.structure)
    if hidden := first.unlabelled_in_either(second):
        with suppress(TooCostlyError):  # they then stay paired by size
            values = Divergence(first.network, structure).matched(values, hidden)
    return first.network, Network(structure, values)


def _nats_per_unit(base: float) -> float:
    if checks.positive(base, "base") <= 1:
        raise PgmfitError(f"base must be above 1, not {base}.")
    return math.log(base)


@dataclass(frozen=True, repr=False)
class Distance(Report):
    """How far apart two networks are, in pyAgrum's units. `distance` returns one.

    Attributes
    ----------
    kl, kl_reverse : float
        KL(P‖Q) and KL(Q‖P), in bits; possibly `inf`.
    hellinger : float
        From 0 to √2: it has no factor 1/√2.
    bhattacharyya : float
        In nats.
    jensen_shannon : float
        In bits, from 0 to 1.
    standard_errors : dict
        An entry for each measure that is an estimate; empty when all are exact.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.distance(asia, pf.randomize(asia, seed=1)).standard_errors
    {}
    """

    kl: float
    kl_reverse: float
    hellinger: float
    bhattacharyya: float
    jensen_shannon: float
    standard_errors: dict[str, float] = field(default_factory=dict)

    def _report(self) -> tuple[str, list[tuple[str, str]]]:
        lines = []
        for name, unit in _UNITS.items():
            error = self.standard_errors.get(name)
            suffix = unit if error is None else f" ± {error:.2g}{unit} (estimate)"
            lines.append((name, f"{getattr(self, name):.6g}{suffix}"))
        return "Distance", lines


def distance(p: gum.BayesNet, q: gum.BayesNet, *, engine: str = "auto", seed: Seed = 0) -> Distance:
    """Both KL divergences and the Hellinger, Bhattacharyya and Jensen-Shannon distances.

    Parameters
    ----------
    p, q : BayesNet or Fit
        Over the same variables and states, with the same or different arcs.
    engine : {"auto", "pyagrum", "numpy"}
        pyAgrum enumerates the joint, so it suits small networks. NumPy factorises, and estimates from
        50,000 rows what it cannot compute: Jensen-Shannon on a large joint, and whatever passes the limit
        of exact inference.
    seed : int, Generator or None
        For those estimates.

    Examples
    --------
    >>> asia = pf.datasets.asia()
    >>> pf.distance(asia, asia)
    Distance
      kl              0 bits
      kl_reverse      0 bits
      hellinger       0
      bhattacharyya   0 nats
      jensen_shannon  0 bits
    """
    first, second = pair_of(p, q)
    rng, cards = checks.generator(seed), first.structure.cards
    joint = math.prod(cards)
    if checks.choice(engine, "engine of distance", ["auto", "pyagrum", "numpy"]) == "auto":
        engine = "pyagrum" if joint * len(cards) <= _QUICK_FOR_PYAGRUM else "numpy"
    if engine == "numpy":
        return _by_factorisation(first, second, rng)
    if joint > MAX_PYAGRUM_JOINT:
        raise PgmfitError(
            f"ExactBNdistance would enumerate about 2^{math.log2(joint):.0f} joint states, and the limit is "
            f"{MAX_PYAGRUM_JOINT:,}. Use engine='numpy'."
        )
    return _by_pyagrum(first, second)


def _by_pyagrum(p: Network, q: Network) -> Distance:
    first, second = build(p), build(q)  # they must outlive the object that refers to them
    found = gum.ExactBNdistance(first, second).compute()
    forward, reverse = (math.inf if found[f"error{way}"] else max(found[f"kl{way}"], 0.0) for way in ("PQ", "QP"))
    if may_underflow(p) or may_underflow(q):
        forward, reverse = total_kl(p, q) / LN2, total_kl(q, p) / LN2
    hellinger = found["hellinger"]
    # Close to zero, the sum of squares behind Hellinger keeps digits that the logarithm of a sum loses.
    bhattacharyya = -math.log1p(-(hellinger**2) / 2) + 0.0 if hellinger < 1 else found["bhattacharya"]
    return Distance(forward, reverse, hellinger, bhattacharyya, min(max(found["jensen-shannon"], 0.0), 1.0))


def _by_factorisation(p: Network, q: Network, rng: np.random.Generator) -> Distance:
    errors, kls = {}, []
    for name, pair in (("kl", (p, q)), ("kl_reverse", (q, p))):
        try:
            kls.append(total_kl(*pair))
        except TooCostlyError:
            value, error = monte_carlo.estimate_kl(*pair, rng)
            kls.append(value)
            if value < math.inf:  # a drawn row that Q cannot produce is proof
                errors[name] = error / LN2
    if not errors and not any(kls):
        return Distance(0.0, 0.0, 0.0, 0.0, 0.0)
    try:
        bhattacharyya = _bhattacharyya(p, q)
    except TooCostlyError:
        log_affinity, errors["bhattacharyya"] = monte_carlo.estimate_log_affinity(p, q, rng)
        bhattacharyya = max(-log_affinity, 0.0)
        low, high = (max(bhattacharyya + sign * errors["bhattacharyya"], 0) for sign in (-1, 1))
        errors["hellinger"] = (_hellinger(high) - _hellinger(low)) / 2 if bhattacharyya < math.inf else 0.0
    if math.prod(p.structure.cards) <= _ENUMERATED:
        jensen_shannon = _jensen_shannon(p, q)
    else:
        jensen_shannon, error = monte_carlo.estimate_jensen_shannon(p, q, rng)
        errors["jensen_shannon"] = error / LN2
    forward, reverse = (value / LN2 for value in kls)
    return Distance(forward, reverse, _hellinger(bhattacharyya), bhattacharyya, min(jensen_shannon / LN2, 1.0), errors)


def _bhattacharyya(p: Network, q: Network) -> float:
    logs = [logarithm(p.values) / 2, logarithm(q.values) / 2]
    if p.structure == q.structure:
        return max(0.0, -log_sum_product(Factors.of(p.structure), np.add(*logs)))
    return max(0.0, -log_sum_product(Factors.of(p.structure, q.structure), np.concatenate(logs)))


def _hellinger(bhattacharyya: float) -> float:
    return math.sqrt(-2 * math.expm1(-bhattacharyya) + 0.0)


def _jensen_shannon(p: Network, q: Network) -> float:
    log_p, log_q = _log_joint(p), _log_joint(q)
    possible = np.maximum(log_p, log_q) > -np.inf
    log_p, log_q = log_p[possible], log_q[possible]
    return float((np.exp(log_p) + np.exp(log_q)) @ monte_carlo.told_apart(log_p - log_q)) / 2


def _log_joint(network: Network) -> Floats:
    structure, logs = network.structure, logarithm(network.values)
    axes = [node for node, card in enumerate(structure.cards) if card > 1]
    joint = np.zeros([structure.cards[node] for node in axes])
    for node, family in enumerate(structure.families):
        table = structure.table(logs, node).transpose(np.argsort(family))
        joint += table.reshape([structure.cards[axis] if axis in family else 1 for axis in axes])
    return joint.ravel()
