"""What a layer can read: the input or earlier layers, with the numbering and names that `links` uses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nnrun.arrays import Array, concatenated_ranges
from nnrun.config.references import Choices
from nnrun.data.inputs import InputEncoder
from nnrun.network.wiring import Lookup, Neurons

LOOKUP_WIDTH = 8  # numbers learnt for each category: enough for an effect and a few interactions


@dataclass(frozen=True, eq=False)
class Source:
    title: str
    neurons: Neurons
    shape: tuple[int, ...]
    names: dict[str, range] = field(default_factory=dict)  # of link numbers, from 0
    # The neurons behind each link number, where not 1: a category has several, a dropped column none.
    widths: Array | None = None
    # After a mistake its size is a guess, and what follows from the size is not reported.
    guessed: bool = False
    lookups: dict[str, Lookup] = field(default_factory=dict)  # of the input, by column name

    @classmethod
    def of_input(cls, shape: Sequence[int], names: Sequence[str] = (), widths: Array | None = None) -> "Source":
        """`shape` is (inputs,), (height, width) or (height, width, channels)."""
        full = (*shape, 1) if len(shape) == 2 else tuple(shape)
        named = {name: range(link, link + 1) for link, name in enumerate(names)}
        return cls("the input", np.arange(np.prod(full), dtype=np.int32), full, named, widths)

    @classmethod
    def of_columns(cls, inputs: InputEncoder, link_columns: list[str], shape: tuple[int, ...] | None) -> "Source":
        """The input of a table. `links` counts `link_columns`, each of which stands for its inputs or its look-up."""
        input_count = int(inputs.widths.sum())
        firsts = np.cumsum(inputs.widths) - inputs.widths
        counts = inputs.widths.copy()
        lookups: dict[str, Lookup] = {}
        for column in sorted(inputs.lookups):
            number = np.array([firsts[column]], np.int32)
            firsts[column], counts[column] = input_count + len(lookups) * LOOKUP_WIDTH, LOOKUP_WIDTH
            lookups[inputs.names[column]] = Lookup(number, inputs.lookup_rows(column), LOOKUP_WIDTH)
        by_name = dict(zip(inputs.names, counts.tolist(), strict=True))
        source = cls.of_input(
            shape or [input_count], link_columns, np.array([by_name.get(name, 0) for name in link_columns])
        )
        if not lookups:
            return source
        neurons = concatenated_ranges(firsts, counts).astype(np.int32)
        return replace(source, neurons=neurons, shape=(len(neurons),), lookups=lookups)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of the network that has this source as its input. A looked-up column is one input: its row number."""
        if not self.lookups:
            return self.shape
        return (len(self.neurons) - sum(lookup.width - 1 for lookup in self.lookups.values()),)

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    @cached_property
    def counts(self) -> Array:
        """By link number, how many neurons it stands for."""
        return np.ones(len(self.neurons), np.int64) if self.widths is None else self.widths

    @cached_property
    def firsts(self) -> Array:
        """By link number, the place of its first neuron in `neurons`."""
        firsts: Array = np.cumsum(self.counts) - self.counts
        return firsts

    @cached_property
    def choices(self) -> Choices:
        return Choices(len(self.counts), self.names, "link", self.title)

    def neurons_of(self, links: Array) -> Neurons:
        """`links` are link numbers from 0."""
        return self.neurons[
            links if self.widths is None else concatenated_ranges(self.firsts[links], self.counts[links])
        ]


def end_to_end(parts: Sequence[Source]) -> Source:
    """One flat source whose link numbers run through all the parts. Of two equal names, the earlier counts."""
    if len(parts) == 1:
        return parts[0]
    names: dict[str, range] = {}
    start = 0
    for part in parts:
        names = {name: range(links.start + start, links.stop + start) for name, links in part.names.items()} | names
        start += len(part.counts)
    neurons = np.concatenate([part.neurons for part in parts])
    widths = np.concatenate([part.counts for part in parts])
    title = " + ".join(part.title for part in parts)
    return Source(title, neurons, (len(neurons),), names, widths, any(part.guessed for part in parts))


def stacked(parts: Sequence[Source]) -> Source:
    """Images of one size become the channels of one image. Anything else is laid end to end."""
    flat = end_to_end(parts)
    if len(parts) == 1 or len({part.shape[:-1] for part in parts}) > 1:
        return flat
    image = np.concatenate([part.neurons.reshape(part.shape) for part in parts], axis=-1)
    return Source(flat.title, image.ravel(), image.shape, guessed=flat.guessed)
