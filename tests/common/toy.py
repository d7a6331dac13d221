"""A node model that the package does not have, to show that one needs no change to it."""

from dataclasses import dataclass

import numpy as np

from pgmfit.nodes.model import NodeModel


@dataclass(frozen=True)
class Deaf(NodeModel):
    """A node that ignores its parents: all rows of its table are one."""

    def terms(self, family):
        return [f"log({state}/{[*family.values()][-1][0]})" for state in [*family.values()][-1][1:]]

    def maximise(self, family, counts):
        logs = np.log(counts.reshape(-1, counts.shape[-1]).sum(axis=0))
        return logs[1:] - logs[0]

    def table(self, family, parameters):
        odds = np.exp([0, *parameters])
        return np.broadcast_to(odds / odds.sum(), [len(states) for states in family.values()])
