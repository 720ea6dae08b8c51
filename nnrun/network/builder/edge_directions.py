"""Finds the edge files that are upside down, with the parent first, and turns those that leave no doubt.

Edges lead away from the inputs. So a file is the right way up if inputs start its edges rather than end them. In a file
with no inputs, the nodes that the files below it feed must be at its bottom, where names only feed, rather than at its
top. That holds too where every level of a hierarchy has inputs, since it has more leaves than roots.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnrun.arrays import Array
from nnrun.data.edges import Edges, FileEdges
from nnrun.errors import counted

# Where names speak for both directions, a file is turned only if so many speak for that, and so many times more.
# A small graph may widen on purpose; ontologies have tens of leaves for each root.
MIN_NAMES_TO_TURN = 10
MIN_RATIO_TO_TURN = 4


@dataclass(frozen=True)
class _Evidence:
    """How many names speak for a file's direction as it is read, and how many for the reverse."""

    forward: int
    backward: int
    counts_inputs: bool  # in `backward`; or else nodes
    is_conflicting: bool = False  # the inputs and the nodes disagree

    @property
    def looks_right(self) -> bool:
        return self.forward >= self.backward and not self.is_conflicting

    @property
    def is_clearly_upside_down(self) -> bool:
        if not self.forward:
            return self.backward > 0
        return self.backward >= max(MIN_NAMES_TO_TURN, MIN_RATIO_TO_TURN * self.forward)

    @property
    def reason(self) -> str:
        if self.counts_inputs:
            return f"its edges end at {counted(self.backward, 'input')}"
        return f"the other files feed {counted(self.backward, 'node')} at its top and {self.forward:,} at its bottom"


def right_way_up(edges: Edges, is_input: Array) -> tuple[Edges, list[str]]:
    """The edges with each upside-down file turned, and notes for the user. `is_input` has a flag for each name.

    A file whose direction is stated is never turned. Raises ValueError, with advice, where another's is in doubt.
    """
    edges = replace(edges, feeders=edges.feeders.copy(), fed=edges.fed.copy())
    is_known = np.zeros(len(edges.names), bool)  # the nodes that the settled files feed
    unsettled = list(edges.files)
    notes = []
    while unsettled:
        evidence = {file: _weigh(edges, file, is_input, is_known) for file in unsettled}
        file = max(unsettled, key=lambda file: _priority(evidence[file]))
        unsettled.remove(file)
        if not evidence[file].looks_right:
            notes += _settle(edges, file, evidence[file])
        is_known[edges.fed[file.rows]] = True
    return edges, notes


def _priority(evidence: _Evidence) -> tuple[bool, int]:
    """Files that look right go first, since their nodes may speak for another. Then those with the most evidence."""
    return evidence.forward > 0 and evidence.looks_right, evidence.forward + evidence.backward


def _weigh(edges: Edges, file: FileEdges, is_input: Array, is_known: Array) -> _Evidence:
    feeders = edges.feeders[file.rows]
    fed = edges.fed[file.rows]
    # An edge between two inputs, as in a regulatory network, says nothing.
    starting_inputs = _count_distinct(feeders[is_input[feeders] & ~is_input[fed]])
    ending_inputs = _count_distinct(fed[is_input[fed] & ~is_input[feeders]])
    if starting_inputs:
        return _Evidence(starting_inputs, ending_inputs, counts_inputs=True)
    feeds = np.bincount(feeders, minlength=len(edges.names)) > 0
    is_fed = np.bincount(fed, minlength=len(edges.names)) > 0
    is_known_node = is_known & ~is_input
    at_bottom = int((is_known_node & feeds & ~is_fed).sum())
    at_top = int((is_known_node & is_fed & ~feeds).sum())
    if ending_inputs:
        return _Evidence(at_bottom, ending_inputs, counts_inputs=True, is_conflicting=at_bottom > 0)
    return _Evidence(at_bottom, at_top, counts_inputs=False)


def _count_distinct(names: Array) -> int:
    return int(np.count_nonzero(np.bincount(names)))


def _settle(edges: Edges, file: FileEdges, evidence: _Evidence) -> list[str]:
    """For a file that does not look right: turn it in place, refuse it, or leave it as stated. Returns the notes."""
    if file.is_gmt:
        return []
    if file.has_stated_direction:
        doubt = f"{file.name} looks upside down: {evidence.reason}. Check that `from` is the child and `to` the parent."
        return [doubt] if evidence.is_clearly_upside_down else []
    feeders = edges.feeders[file.rows].copy()
    if file.has_more_columns and _count_distinct(feeders) == len(feeders):
        raise ValueError(
            f"{file.name}: its first column differs in every row, as row numbers do, and {evidence.reason}. "
            "Name the column of inputs or children with `from`, and that of their parents with `to`."
        )
    if not evidence.is_clearly_upside_down:
        raise ValueError(
            f"{file.name} may be upside down: {evidence.reason}. Add `from: 1, to: 2` if its first column has the "
            "inputs or children, or `from: 2, to: 1` if it has their parents."
        )
    edges.feeders[file.rows] = edges.fed[file.rows]
    edges.fed[file.rows] = feeders
    return [f"{file.name} has the parents first, so it was read with `from: 2, to: 1`."]
