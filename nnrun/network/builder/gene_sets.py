"""Keeps the sets of GMT files apart from the genes of the same names, such as the targets of TP53 from TP53 itself."""

from dataclasses import replace

import numpy as np

from nnrun.arrays import Array
from nnrun.data.edges import Edges
from nnrun.network.builder.sources import Source


def set_flags(edges: Edges) -> Array:
    """For each name, whether it is that of a set."""
    is_set = np.zeros(len(edges.names), bool)
    for file in edges.files:
        if file.is_gmt:
            is_set[edges.fed[file.rows]] = True
    return is_set


def with_genes_apart(edges: Edges, is_input: Array) -> Edges:
    """Where an edge starts at a gene that has a set's name, it gets a second entry of that name in `names`.

    A GMT file lists genes if one of its sets has the name of an input, or is a member of itself; otherwise a member may
    be another set. In any file that starts at other inputs, the name of an input means the input.
    """
    is_set = set_flags(edges)
    means_gene = np.zeros(len(edges.feeders), bool)
    for file in edges.files:
        feeders = edges.feeders[file.rows]
        fed = edges.fed[file.rows]
        if file.is_gmt and (is_input[fed].any() or (feeders == fed).any()):
            means_gene[file.rows] = is_set[feeders]
        elif (is_input[feeders] & ~is_set[feeders]).any():
            means_gene[file.rows] = is_set[feeders] & is_input[feeders]
    genes, places = np.unique(edges.feeders[means_gene], return_inverse=True)
    feeders = edges.feeders.copy()
    feeders[means_gene] = len(edges.names) + places
    return replace(edges, names=[*edges.names, *(edges.names[gene] for gene in genes)], feeders=feeders)


def check_descriptions(edges: Edges, source: Source) -> None:
    """Raises ValueError for a GMT file with no descriptions, in which each set would lose its first member."""
    for file in edges.files:
        inputs = [description for description in file.descriptions if source.choices.named(description)]
        if len(inputs) > 1:  # one may be chance: `na` for no description, and `Na` for sodium
            raise ValueError(
                f"{file.name}: inputs such as '{inputs[0]}' stand second in their lines, where a GMT file has the "
                "set's description. Add a description, or one more tab, after each set's name."
            )
