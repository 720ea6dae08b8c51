"""Searches for the decision tree that describes the rows in the fewest nats: its leaves' misfit, and its own size.

A greedy tree often begins with a wrong split and then patches it up. So each tree is also refitted split by split
(tree alternating optimisation, of Carreira-Perpiñán and Tavallali), and several first splits are tried.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.network.rules import Condition, Rule
from nnrun.training.trees.criteria import Criterion

BINS = 32  # of each column, between which a split is first looked for
MOST_DEPTH = 5
FIRST_SPLITS, FINALISTS = 8, 2  # trees that are improved once, and again
LEAST_ROWS_TO_SPLIT = 6
HOPEFUL_FRACTION = 0.4  # a split that repays so much of its cost is tried, since those under it may repay the rest
LEAST_GAIN_TO_SWITCH = 1.0  # nats, for a split to move to another column
WIDTH_IN_DEVIATIONS = 3.4  # of a threshold's uncertainty; the gap between two values has sqrt(12) of them
LEAST_WIDTH = 1e-4  # of the column's deviation, or of the threshold: single precision can hold no sharper edge


class Split(NamedTuple):
    column: int
    threshold: float  # rows up to it go below
    middle: float = 0.0  # the mean of the thresholds that the rows allow
    width: float = 0.0  # and their spread, as the width of a `Condition`


@dataclass(frozen=True, eq=False)
class Tree:
    """A leaf, or else a split with the trees below and above it. `answer` and `nats` are as of the last pruning."""

    answer: Array
    split: Split | None = None
    children: tuple["Tree", ...] = ()
    nats: float = 0.0

    def rules(self, inputs: Sequence[int], path: Rule = ()) -> Iterator[Rule]:
        """One for each leaf. `inputs` has the network's input for each column."""
        if self.split is None:
            yield path
            return
        for child, is_above in zip(self.children, (False, True), strict=True):
            condition = Condition(inputs[self.split.column], self.split.middle, self.split.width, is_above)
            yield from child.rules(inputs, (*path, condition))


class TreeSearch:
    """`values` is rows x columns."""

    def __init__(self, values: Array, criterion: Criterion) -> None:
        self._values, self._criterion = np.asfortranarray(values, np.float64), criterion
        self._all_rows = np.arange(len(values))
        ordered = np.sort(self._values, axis=0)
        self._edges = [np.unique(column) for column in ordered[np.arange(BINS) * len(values) // BINS].T]
        bins = [np.searchsorted(edges[: BINS - 1], self._values[:, at]) for at, edges in enumerate(self._edges)]
        self._cells = np.column_stack(bins) + BINS * np.arange(values.shape[1])
        self._deviations = self._values.std(axis=0)
        # The nats that name a split's column and its threshold.
        self._split_nats = 1 + np.log([values.shape[1] * len(edges) for edges in self._edges])

    def column_gains(self) -> Array:
        """By column, what its best split of all the rows gains."""
        gains: Array = self._split_gains(self._all_rows).max(axis=1)
        return gains

    def best_tree(self, most_leaves: int) -> Tree:
        rows, depth = self._all_rows, min(MOST_DEPTH, most_leaves.bit_length() - 1)
        leaf = Tree(np.zeros(0))
        self._criterion.fit_noise(self._answers(self._pruned(self._grown(leaf, rows, depth), rows), rows))
        gains = self._split_gains(rows)
        columns = np.argsort(-gains.max(axis=1), kind="stable")[:FIRST_SPLITS].tolist()
        splits = [Split(column, self._edges[column][gains[column].argmax()]) for column in columns]
        trees = [Tree(leaf.answer, split, (leaf, leaf)) for split in splits]
        for kept in (FINALISTS, 1):
            trees = sorted((self._improved(tree, depth) for tree in trees), key=lambda tree: tree.nats)[:kept]
        return self._pruned(self._refitted(trees[0], rows), rows)

    def _improved(self, tree: Tree, depth: int) -> Tree:
        rows = self._all_rows
        tree = self._pruned(self._grown(tree, rows, depth), rows)
        return self._raised(self._pruned(self._refitted(tree, rows), rows), rows)

    def _branches(self, tree: Tree, rows: Array) -> Iterator[tuple[Tree, Array]]:
        assert tree.split
        is_above = self._values[:, tree.split.column][rows] > tree.split.threshold
        return zip(tree.children, (rows[~is_above], rows[is_above]), strict=True)

    def _split_gains(self, rows: Array) -> Array:
        """Columns x bins: the fall in misfit from a split after that bin, less a part of the split's cost."""
        columns, misfit = len(self._edges), self._criterion.misfit
        below = self._criterion.sums(rows, self._cells[rows], columns * BINS).reshape(-1, columns, BINS).cumsum(axis=2)
        whole = below[:, :, -1:]
        gains = misfit(whole) - misfit(below) - misfit(whole - below)
        hopes: Array = gains - HOPEFUL_FRACTION * self._split_nats[:, None]
        return hopes

    def _grown(self, tree: Tree, rows: Array, depth: int) -> Tree:
        """With its leaves split greedily, down to `depth` splits in a row."""
        if tree.split is None:
            if depth <= 0 or len(rows) < LEAST_ROWS_TO_SPLIT:
                return tree
            gains = self._split_gains(rows)
            column, edge = divmod(int(gains.argmax()), BINS)
            if gains[column, edge] <= 0:
                return tree
            tree = Tree(tree.answer, Split(column, self._edges[column][edge]), (tree, tree))
        return replace(tree, children=tuple(self._grown(*branch, depth - 1) for branch in self._branches(tree, rows)))

    def _pruned(self, tree: Tree, rows: Array) -> Tree:
        """With fresh answers, and without the splits that do not repay their cost."""
        criterion = self._criterion
        sums = criterion.sums(rows, np.zeros((len(rows), 1), np.int64), 1)[:, 0]
        leaf_nats = float(criterion.misfit(sums)) + criterion.free_values(sums) * math.log(len(rows) + 1) / 2
        if tree.split:
            children = tuple(self._pruned(*branch) for branch in self._branches(tree, rows))
            nats = self._split_nats[tree.split.column] + sum(child.nats for child in children)
            if nats < leaf_nats:
                return Tree(criterion.answer(sums), tree.split, children, nats)
        return Tree(criterion.answer(sums), nats=leaf_nats)

    def _raised(self, tree: Tree, rows: Array) -> Tree:
        """A pruned tree, in which any child that does better on all its parent's rows takes the parent's place."""
        rivals = [self._pruned(child, rows) for child in tree.children if child.split]
        tree = min([tree, *rivals], key=lambda rival: rival.nats)
        if tree.split is None:
            return tree
        children = tuple(self._raised(*branch) for branch in self._branches(tree, rows))
        saved = sum(old.nats - new.nats for old, new in zip(tree.children, children, strict=True))
        return Tree(tree.answer, tree.split, children, tree.nats - saved)

    def _refitted(self, tree: Tree, rows: Array) -> Tree:
        """With each split, from the top down, chosen anew for the two trees under it as they are."""
        if tree.split is None:
            return tree
        below, above = (self._criterion.row_losses(rows, self._answers(child, rows)) for child in tree.children)
        regrets = below - above  # of sending a row below
        columns, (column, threshold, *_) = len(self._edges), tree.split
        by_bin = np.bincount(self._cells[rows].ravel(), regrets.repeat(columns), columns * BINS)
        least = by_bin.reshape(columns, BINS).cumsum(axis=1).min(axis=1)
        present = regrets[self._values[:, column][rows] <= threshold].sum()
        least[column] = min(least[column], present) - LEAST_GAIN_TO_SWITCH
        split = self._exact_split(int(least.argmin()), rows, regrets)
        if split is None:  # all its rows now go one way
            return self._refitted(*max(self._branches(tree, rows), key=lambda branch: len(branch[1])))
        tree = replace(tree, split=split)
        return replace(tree, children=tuple(self._refitted(*branch) for branch in self._branches(tree, rows)))

    def _exact_split(self, column: int, rows: Array, regrets: Array) -> Split | None:
        """Every gap between two values is weighed by its likelihood. None if there is no gap."""
        values, places = np.unique(self._values[:, column][rows], return_inverse=True)
        if len(values) < 2:
            return None
        nats = np.bincount(places, regrets).cumsum()[:-1]
        chances = np.exp(nats.min() - nats)
        chances /= chances.sum()
        gaps, thresholds = np.diff(values), (values[:-1] + values[1:]) / 2
        middle = float(chances @ thresholds)
        deviation = math.sqrt(chances @ ((thresholds - middle) ** 2 + gaps**2 / 12))
        least_width = LEAST_WIDTH * max(self._deviations[column], abs(middle))
        return Split(column, thresholds[chances.argmax()], middle, max(WIDTH_IN_DEVIATIONS * deviation, least_width))

    def _answers(self, tree: Tree, rows: Array) -> Array:
        answers = np.empty((len(self._all_rows), len(tree.answer)))
        pending = [(tree, rows)]
        while pending:
            node, own_rows = pending.pop()
            if node.split:
                pending += self._branches(node, own_rows)
            else:
                answers[own_rows] = node.answer
        return answers[rows]
