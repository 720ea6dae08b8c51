"""The variants of one config's training among which `folds` chooses.

No one setting suits all tables: some need a threshold followed exactly, some a smooth curve, and some hardly more than
a line. Variants that err in different ways also average well. All are the config's network, some with links left out.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnrun.arrays import Array
from nnrun.formulas.codings import CODING_CODES
from nnrun.formulas.optimizers import OPTIMIZERS
from nnrun.network.initializers import NetworkSpec
from nnrun.network.rules import rule_layers
from nnrun.network.subnetwork import Subnetwork, subnetwork
from nnrun.network.wiring import LinkList
from nnrun.results import LINEAR_VARIANT
from nnrun.training import costs
from nnrun.training.linear_start import can_hold_linear_model
from nnrun.training.model_spec import ModelSpec
from nnrun.training.settings import ResolvedSettings
from nnrun.training.trees.start import can_hold_rules

DROPOUT = 0.1
LEAST_NEURONS_FOR_DROPOUT = 32  # in a smaller group, every neuron is needed
MOST_SECONDS_FOR_ALL = 0.5  # of one restart, in the nominal seconds of `costs`; a slower one tries few variants


@dataclass(frozen=True)
class Variant:
    strength: float | None = None  # of the penalty, as for `l2_at_strength`; None takes the config's `l2`
    optimizer: str | None = None  # None is the config's
    dropout: bool = False  # in large hidden groups that have none of their own
    bins: bool = True  # whether it reads the bins of `data.bins`
    hidden: bool = True  # if not, only the output layer's direct links to the input are used
    is_solved: bool = False  # whether those links are solved for by ridge regression, and not trained
    rules: bool = False  # whether the hidden layers hold the leaves of a decision tree, and only the outputs learn

    def describe(self) -> str:
        """Such as `adamw, strength 0.3, dropout`."""
        if self.is_solved:
            return LINEAR_VARIANT
        traits = {"dropout": self.dropout, "no bins": not self.bins, "no hidden layers": not self.hidden}
        traits["rules from a tree"] = self.rules
        penalty = None if self.strength is None else f"strength {self.strength:g}"
        words = [self.optimizer, penalty, *(trait for trait, holds in traits.items() if holds)]
        return ", ".join(filter(None, words)) or "as configured"


# For `adam`. The first three are those that a slow network tries.
PORTFOLIO = (
    Variant(2, "adam_l1", dropout=True),
    Variant(1.5, "adamw", dropout=True),
    Variant(1.5, "adam_l1", bins=False),
    Variant(0.1),
    Variant(4, dropout=True),
    Variant(0.3, "adamw", dropout=True),
    Variant(0.3, "adamw"),
    Variant(0.2, "adam_l1", bins=False),
    Variant(6, "adam_l1", bins=False),
    Variant(4, "adam_l1", hidden=False),
    Variant(1, bins=False, hidden=False),
    Variant(8, "adam_l1", bins=False, hidden=False),
    Variant(60, bins=False, hidden=False),
    Variant(50, "adam_l1", bins=False, hidden=False),  # all but a constant, for a table with little or no signal
)
FEW_VARIANTS = 3
# Gradients place a sharp threshold only roughly. The first of these is quick, so a slow network tries it too.
RULE_VARIANTS = [Variant(10, "adam_l1", bins=False, rules=True), Variant(10, "adam_l1", rules=True)]
# What takes the place of the bins' and the linear variants in a network that has no use for them:
WITHOUT_BINS = (Variant(0.005), Variant(1))
WITHOUT_DIRECT_LINKS = (Variant(60),)
# In place of all those for a graph, whose inputs often outnumber the rows, and whose signal is spread over many.
GRAPH_PORTFOLIO = (
    Variant(15),
    Variant(150),
    Variant(1),
    Variant(50),
    Variant(4),
    Variant(0.1),
    Variant(400),
)
# Lags are nearly copies of each other, so steps on batches come near their best line but not to it.
LINEAR_MODEL = Variant(0, bins=False, hidden=False, is_solved=True)
STRENGTHS = (1, 0.1, 10, 0.005, 3, 30)  # for other optimizers


def variants_of(spec: ModelSpec, settings: ResolvedSettings) -> list[Variant]:
    """Those that apply to this network, each once. There is a choice only where `l2` is left to be tuned."""
    if settings.l2 is not None or spec.start is not None:
        return [Variant()]
    is_least_squares = set(spec.losses) == {"squared"} and not any(spec.encoder.output_is_class)
    if spec.encoder.lags and is_least_squares and _direct_links(spec) and can_hold_linear_model(spec.network.topology):
        return [*_trained_variants(spec, settings), LINEAR_MODEL]
    return _trained_variants(spec, settings)


def _trained_variants(spec: ModelSpec, settings: ResolvedSettings) -> list[Variant]:
    topology = spec.network.topology
    if not settings.needs_l2_trials:
        return [Variant()]
    if settings.optimizer != "adam":
        return [Variant(strength) for strength in STRENGTHS]

    has_bins, has_direct_links = bool(_unbinned_links(spec)), bool(_direct_links(spec))
    has_large_groups = bool(_dropout_blocks(spec.network))
    wanted = [*PORTFOLIO, *(() if has_bins else WITHOUT_BINS), *(() if has_direct_links else WITHOUT_DIRECT_LINKS)]
    if topology.has_graph:
        wanted = list(GRAPH_PORTFOLIO)
    with_rules = RULE_VARIANTS if can_hold_rules(spec) else []
    if settings.planned_steps * costs.step_cost(topology, settings.batch) > MOST_SECONDS_FOR_ALL:
        wanted, with_rules = wanted[:FEW_VARIANTS], with_rules[:1]
    variants = [
        replace(variant, bins=variant.bins or not has_bins, dropout=variant.dropout and has_large_groups)
        for variant in (*wanted, *with_rules)
        if variant.hidden or has_direct_links
    ]
    return list(dict.fromkeys(variants))


def variant_network(spec: ModelSpec, variant: Variant) -> Subnetwork:
    kept_links = {} if variant.bins else _unbinned_links(spec)
    if not variant.hidden:
        for index, links in _direct_links(spec).items():
            kept_links[index] = links & kept_links.get(index, True)
        kept_links |= _one_link_each(spec.network)
    network = spec.network
    blocks = list(network.topology.blocks)
    for index in _dropout_blocks(network) if variant.dropout else ():
        blocks[index] = replace(blocks[index], dropout=DROPOUT)
    if variant.rules and (layers := rule_layers(network.topology)):
        hidden = [blocks.index(block) for block in layers]
        kept_links |= {index: links for index, links in _unbinned_links(spec).items() if index in hidden}
        for index in hidden:
            blocks[index] = replace(blocks[index], frozen=True)
    return subnetwork(replace(network, topology=replace(network.topology, blocks=tuple(blocks))), kept_links)


def variant_l2(variant: Variant, settings: ResolvedSettings, rows: int) -> float | None:
    if variant.strength is None:
        return settings.l2
    return OPTIMIZERS[variant.optimizer or settings.optimizer].l2_at_strength(variant.strength, rows)


def _prunable(network: NetworkSpec) -> dict[int, LinkList]:
    """By index, the blocks in which leaving a link out is the same as a weight of 0, and training sets the weights."""
    return {
        index: block.wiring
        for index, block in enumerate(network.topology.blocks)
        if isinstance(block.wiring, LinkList)
        and block.aggregate == "sum"
        and not (block.share or block.frozen or isinstance(network.initializers[block.offset].weights, list))
    }


def _unbinned_links(spec: ModelSpec) -> dict[int, Array]:
    """For each block that reads bins, its other links. A bin's column always brings its value too."""
    is_bin = np.zeros(spec.network.topology.size, bool)
    is_bin[: spec.network.topology.inputs] = spec.encoder.inputs.coding.kind == CODING_CODES["ramp"]
    links = {index: ~is_bin[wiring.sources] for index, wiring in _prunable(spec.network).items()}
    return {index: is_kept for index, is_kept in links.items() if not is_kept.all()}


def _direct_links(spec: ModelSpec) -> dict[int, Array]:
    """For each output block, its links to the input. None unless every one has both those and others."""
    topology, prunable = spec.network.topology, _prunable(spec.network)
    first_hidden = topology.with_lookups_as_inputs().inputs
    links = {}
    for index in topology.layers[-1].blocks:
        block = topology.blocks[index]
        links[index] = block.wiring.sources < first_hidden
        if index not in prunable or block.level or block.residuals or links[index].all() or not links[index].any():
            return {}
    return links


def _one_link_each(network: NetworkSpec) -> dict[int, Array]:
    """The least that hidden blocks can read, for when nothing reads them."""
    outputs = network.topology.layers[-1].blocks
    return {
        index: np.isin(np.arange(len(wiring.sources)), wiring.starts)
        for index, wiring in _prunable(network).items()
        if index not in outputs
    }


def _dropout_blocks(network: NetworkSpec) -> list[int]:
    topology = network.topology
    hidden_groups = (layer for layer in topology.layers[:-1] if layer.form == "groups")
    indexes = [index for layer in hidden_groups for index in layer.blocks]
    if topology.has_dropout:
        return []
    return [index for index in indexes if topology.blocks[index].neurons >= LEAST_NEURONS_FOR_DROPOUT]
