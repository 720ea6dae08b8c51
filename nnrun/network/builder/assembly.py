"""Appends blocks to a growing network: gives them neurons and parameters, and keeps to the limits."""

from typing import Any

from nnrun import limits
from nnrun.config.mistakes import KeyPath, Mistakes, dotted
from nnrun.config.schema import GroupConfig
from nnrun.formulas.transfers import TRANSFERS
from nnrun.network.blocks import Block
from nnrun.network.initializers import explicit_mistake
from nnrun.network.wiring import Wiring


def _slope(transfer: str, given: float | None) -> float:
    default = TRANSFERS[transfer].slope
    if default is None:
        return 0.0
    return default if given is None else given


class Assembly:
    def __init__(self, inputs: int, mistakes: Mistakes) -> None:
        self.mistakes = mistakes
        self.blocks: list[Block] = []
        self.starts: dict[int, tuple[Any, Any]] = {}
        self.size, self.parameter_count = inputs, 0
        self._stored_links = 0
        self._shared: dict[str, tuple[Block, KeyPath]] = {}

    def require_room(self, path: KeyPath, neurons: int, links: int = 0, parameters: int = 0) -> None:
        for noun, total, limit in (
            ("neurons", self.size + neurons, limits.NEURONS),
            ("links", self._stored_links + links, limits.LINKS),
            ("parameters", self.parameter_count + parameters, limits.LINKS),
            ("groups", len(self.blocks) + 1, limits.GROUPS),
        ):
            if total > limit:
                message = f"the network has {total:,} {noun} by here, past the limit of {limit:,}. Make it smaller."
                self.mistakes.add(path, message)
                self.mistakes.raise_any()

    def add(self, group: GroupConfig, path: KeyPath, wiring: Wiring, guessed: bool, **fields: Any) -> Block:
        """`fields` are the block's, where they differ from the group's. `guessed` sizes are not checked."""
        transfer = fields.pop("transfer", None) or group.transfer or "linear"
        weighted = wiring.has_weights
        share = group.share if weighted and not fields.get("level") else None  # elsewhere it is a mistake
        owner, owner_path = self._shared.get(share or "", (None, ()))
        fields = {"aggregate": group.aggregate, "name": group.name or "", **fields}
        block = Block(
            **fields,
            first=self.size,
            wiring=wiring,
            offset=owner.offset if owner else self.parameter_count,
            biased=weighted and not (isinstance(group.bias, str) and group.bias == "none"),
            transfer=transfer,
            slope=_slope(transfer, group.slope),
            frozen=group.frozen,
            share=share or "",
        )
        new_parameters = 0 if owner else block.parameter_count
        self.require_room(path, block.neurons, len(wiring.sources), new_parameters)
        if weighted and not guessed:
            self._check_starts(group, path, block)
        if owner and not guessed:
            self._check_sharing(group, path, block, owner, owner_path)
        elif not owner:
            self.starts[block.offset] = (group.weights, group.bias)
            if share and not guessed:
                self._shared[share] = (block, path)
        self.blocks.append(block)
        self.size += block.neurons
        self.parameter_count += new_parameters
        self._stored_links += len(wiring.sources)
        return block

    def _check_starts(self, group: GroupConfig, path: KeyPath, block: Block) -> None:
        for key, start in (("weights", group.weights), ("bias", group.bias)):
            if isinstance(start, list) and block.level:
                self.mistakes.add((*path, key), "a graph takes no explicit values. Use a number or a distribution.")
            elif not isinstance(start, str):
                columns = int(block.wiring.fan_ins.sum()) if key == "weights" else 1
                if message := explicit_mistake(start, block.wiring.width, columns):
                    self.mistakes.add((*path, key), message)

    def _check_sharing(
        self, group: GroupConfig, path: KeyPath, block: Block, owner: Block, owner_path: KeyPath
    ) -> None:
        def build(of: Block) -> str:
            traits = {"no bias": not of.biased, "frozen": of.frozen, "prelu": of.transfer == "prelu"}
            size = f"{of.wiring.width} neurons x {of.wiring.fan_ins[0]} links"
            return ", ".join([size, *(trait for trait, holds in traits.items() if holds)])

        if build(block) != build(owner):
            self.mistakes.add(
                (*path, "share"),
                f"this has {build(block)}, but {dotted(owner_path)}, which also shares '{group.share}', has "
                f"{build(owner)}. Make them the same.",
            )
        for key, first in zip(("weights", "bias"), self.starts[owner.offset], strict=True):
            if key in group.given() and getattr(group, key) != first:
                message = f"shared start values come from {dotted(owner_path)}. Give them there."
                self.mistakes.add((*path, key), message)
