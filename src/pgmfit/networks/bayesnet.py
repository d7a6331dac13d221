"""The `pyagrum.BayesNet` that pgmfit hands out, which stays alive for as long as any pyAgrum object points into it.

pyAgrum's tables, variables, instantiations, generators and distances hold bare pointers to their network, and
crash the interpreter once Python has freed it. A subclass could guard `cpt` and `variable`, but not what is
derived from those, nor `ExactBNdistance(truth, fit(...).bn)`. So the guard wraps pyAgrum's own methods. It only
adds references, and only to objects that come from one of our networks.
"""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import pyagrum as gum

from pgmfit.core.display import counted

_POINTS_INTO_A_NETWORK = re.compile(r"pyagrum\.\w*(Tensor|Variable|Instantiation|IBayesNet)")
_GAINS_POINTERS = ("__init__", "add", "addVarsFromModel", "addVarsFromNames")
_MOST_NODES_SHOWN = 150


def _guarded(method: Callable[..., Any], *, changes_self: bool) -> Callable[..., Any]:
    @wraps(method)
    def call(*arguments: Any, **options: Any) -> Any:
        result = method(*arguments, **options)
        networks: dict[int, BayesNet] = {}
        for argument in (*arguments, *options.values()):
            if isinstance(argument, BayesNet):
                networks[id(argument)] = argument
            else:
                networks.update(getattr(argument, "_pgmfit_networks", ()))
        if networks:
            holder = arguments[0] if changes_self else result[0] if isinstance(result, tuple) else result
            if hasattr(holder, "thisown") and not isinstance(holder, gum.BayesNet):
                holder._pgmfit_networks = networks
        return result

    return call


def _guard_pyagrum() -> None:
    """Wrap the methods that make or return something that points into a network."""
    for kind in vars(inspect.getmodule(gum.BayesNet)).values():
        if not inspect.isclass(kind) or issubclass(kind, BaseException | gum.DiscreteVariable | gum.Arc | gum.Edge):
            continue
        for name, member in list(vars(kind).items()):
            method = member.__func__ if isinstance(member, staticmethod) else member
            if not inspect.isfunction(method):
                continue
            changes_self = name in _GAINS_POINTERS and not issubclass(kind, gum.BayesNet)
            # A tensor's quotient is the one such result that has no annotation.
            if (
                changes_self
                or name.endswith("div__")
                or _POINTS_INTO_A_NETWORK.search(str(method.__annotations__.get("return")))
            ):
                guarded = _guarded(method, changes_self=changes_self)
                setattr(kind, name, staticmethod(guarded) if isinstance(member, staticmethod) else guarded)


def _mend_toarray() -> None:
    """For a noisy node or an aggregator, which stores no cells, it returns uninitialised memory."""
    theirs = gum.Tensor.toarray

    @wraps(theirs)
    def toarray(tensor: gum.Tensor) -> Any:
        return np.array(tensor[:]) if hasattr(tensor, "_pgmfit_networks") and tensor.nbrDim() else theirs(tensor)

    gum.Tensor.toarray = toarray


class BayesNet(gum.BayesNet):  # type: ignore[misc]
    """A `pyagrum.BayesNet` that outlives its tables, copies and pickles exactly, and draws itself in Jupyter."""

    def __repr__(self) -> str:
        from pgmfit.networks.reading import Reading

        facts = [counted(self.size(), "node"), counted(self.sizeArcs(), "arc")]
        if self.size() and (declared := Reading(self).declared):
            return f"BayesNet of {', '.join(facts)}, {counted(len(declared), 'declared table')}"
        return f"BayesNet of {', '.join(facts)}, {counted(self.dim(), 'parameter')}"

    def _repr_png_(self) -> bytes | None:
        from pgmfit.plot.graphs import network_png

        return network_png(self) if 0 < self.size() <= _MOST_NODES_SHOWN else None

    def __copy__(self) -> gum.BayesNet:
        """PyAgrum's own copy turns noisy nodes and aggregators into tables."""
        from pgmfit.networks.reading import Reading
        from pgmfit.networks.records import pickled_network, unpickled_network

        return BayesNet(self) if not self.size() or Reading(self).is_plain else unpickled_network(pickled_network(self))

    def __deepcopy__(self, _: Any) -> gum.BayesNet:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        from pgmfit.networks.records import pickled_network, unpickled_network

        return unpickled_network, (pickled_network(self),)


_guard_pyagrum()
_mend_toarray()
