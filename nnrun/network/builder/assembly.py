"""Appends blocks to a growing network: numbers their neurons and parameters, and keeps to the size limits."""

from typing import Any, NamedTuple

from nnrun import limits
from nnrun.config.mistakes import KeyPath, Mistakes, dotted
from nnrun.config.schema import GroupConfig
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block
from nnrun.network.initializers import Initializers, explicit_mistake
from nnrun.network.wiring import Wiring


class _Owner(NamedTuple):
    """The first group with a `share` name, whose parameters the later ones use."""

    block: Block
    path: KeyPath


class Assembly:
    def __init__(self, inputs: int, mistakes: Mistakes) -> None:
        self.mistakes = mistakes
        self.blocks: list[Block] = []
        self.initializers: dict[int, Initializers] = {}  # by parameter offset
        self.size = inputs  # inputs and neurons so far
        self.parameter_count = 0
        self._link_entries = 0
        self._owners: dict[str, _Owner] = {}

    def require_room(self, path: KeyPath, neurons: int, links: int = 0, parameters: int = 0) -> None:
        """Raises the mistakes if one more block of this size would pass a limit."""
        for noun, total, limit in (
            ("neurons", self.size + neurons, limits.NEURONS),
            ("links", self._link_entries + links, limits.LINKS),
            ("parameters", self.parameter_count + parameters, limits.LINKS),
            ("groups", len(self.blocks) + 1, limits.GROUPS),
        ):
            if total > limit:
                message = f"the network has {total:,} {noun} by here, past the limit of {limit:,}. Make it smaller."
                self.mistakes.add(path, message)
                self.mistakes.raise_any()

    def add(self, group: GroupConfig, path: KeyPath, wiring: Wiring, guessed: bool, **fields: Any) -> Block:
        """`fields` are the block's, where they differ from the group's. A `guessed` size is not checked against."""
        transfer = fields.pop("transfer", None) or group.transfer or "linear"
        fields = {"aggregate": group.aggregate, "name": group.name or "", **fields}
        can_share = wiring.has_weights and not fields.get("level")  # elsewhere, `share` is reported as a mistake
        share = group.share if can_share and group.share else ""
        owner = self._owners.get(share)
        has_no_bias = isinstance(group.bias, str) and group.bias == "none"
        block = Block(
            first=self.size,
            wiring=wiring,
            offset=owner.block.offset if owner else self.parameter_count,
            biased=wiring.has_weights and not has_no_bias,
            transfer=transfer,
            slope=_slope(transfer, group.slope),
            frozen=group.frozen,
            share=share,
            **fields,
        )
        new_parameters = 0 if owner else block.parameter_count
        self.require_room(path, block.neurons, len(wiring.sources), new_parameters)

        if wiring.has_weights and not guessed:
            self._check_explicit_values(group, path, block)
        if owner is None:
            self.initializers[block.offset] = Initializers(group.weights, group.bias)
            if share and not guessed:
                self._owners[share] = _Owner(block, path)
        elif not guessed:
            self._check_sharing(group, path, block, owner)

        self.blocks.append(block)
        self.size += block.neurons
        self.parameter_count += new_parameters
        self._link_entries += len(wiring.sources)
        return block

    def _check_explicit_values(self, group: GroupConfig, path: KeyPath, block: Block) -> None:
        for key, initializer, columns in (
            ("weights", group.weights, int(block.wiring.fan_ins.sum())),
            ("bias", group.bias, 1),
        ):
            if isinstance(initializer, list) and block.level:
                self.mistakes.add((*path, key), "a graph takes no explicit values. Use a number or a distribution.")
            elif message := explicit_mistake(initializer, block.wiring.width, columns):
                self.mistakes.add((*path, key), message)

    def _check_sharing(self, group: GroupConfig, path: KeyPath, block: Block, owner: _Owner) -> None:
        if _parameter_shape(block) != _parameter_shape(owner.block):
            self.mistakes.add(
                (*path, "share"),
                f"this has {_parameter_shape(block)}, but {dotted(owner.path)}, which also shares '{group.share}', "
                f"has {_parameter_shape(owner.block)}. Make them the same.",
            )
        for key, initializer in self.initializers[owner.block.offset]._asdict().items():
            if key in group.given() and getattr(group, key) != initializer:
                message = f"shared start values come from {dotted(owner.path)}. Give them there."
                self.mistakes.add((*path, key), message)


def _slope(transfer: str, given: float | None) -> float:
    default = TRANSFERS[transfer].slope
    if default is None:
        return 0.0
    return default if given is None else given


def _parameter_shape(block: Block) -> str:
    """In words. Two blocks can share parameters if these are the same."""
    traits = {"no bias": not block.biased, "frozen": block.frozen, "prelu": block.transfer == "prelu"}
    size = f"{block.wiring.width} neurons x {block.wiring.fan_ins[0]} links"
    return ", ".join([size, *(trait for trait, holds in traits.items() if holds)])
