"""The structs that Python fills and the kernels read, and the codes that go in them.

Neurons are numbered from the inputs on, and one more neuron, always 1, carries the biases. A *tile* is the few rows
that go through the network together. It is laid out neuron by row: neuron n of row r is at `n * stride + r`.

A block is a series of *patches*. A patch is `width` neighbouring neurons that read the same sources; its weights
lie link by neuron, with the biases as the last link.
"""

from __future__ import annotations

from nnrun.engine.memory import Cursor, Doubles, Indexes, Reals, Struct

# `KernelBlock.wiring`
LINK_LIST, CONVOLUTION, POOLING, LOOKUP = range(4)

# `TrainArguments.mode`: what is worked out besides the loss
GRADIENT, OUTPUTS, JACOBIAN = range(3)

# `TrainArguments.update`
NO_UPDATE = 0  # the gradient is left in the first shard's buffer
DIRECT = 1  # the backward pass adds -rate * gradient straight to the parameters
BY_OPTIMIZER = 2

# The slots of `TrainArguments.work_queue`
FINISHED = 0  # how many pieces of work are done; a piece is one phase of one shard
GIVEN_UP = 1  # set to make every thread return
CLAIMS = 2  # from here on, for each shard: the next of its phases that no thread has taken

PHASES_PER_STEP = 2  # the shards' gradients, then the update. Slices add one

# `LbfgsArguments.outcome`
UNSTARTED = 0  # there has been no call yet
SEARCHING = 1  # the parameters are the next point to measure
ACCEPTED = 2  # they end an iteration
ARRIVED = 3  # they end the last one
STUCK = 4  # there was no way down, and they are back where the last iteration ended

LBFGS_MEMORY = 10  # moves


class KernelBlock(Struct):
    """A `network.blocks.Block`, as the kernels see it. Flags are 0 or 1."""

    wiring: int  # its code, from above
    first_neuron: int
    neuron_count: int
    patch_count: int
    width: int  # neurons in a patch
    sources: Indexes  # link list: every patch's, end to end, each with its bias neuron; window: the image's neurons
    source_starts: Indexes  # link list: where each patch's sources start, and where the last one's end
    offset: int  # of its first parameter
    biased: int  # flag
    aggregate: int  # its place in AGGREGATES
    transfer: int  # its place in TRANSFERS
    slope: float  # a leaky transfer function's fixed slope
    slope_index: int  # the parameter that holds a learnt slope, or -1
    residual_count: int
    residuals: Indexes  # residual_count x neuron_count: the neurons whose values are added to the sums
    dropout: float  # the probability that a value is dropped
    learns: int  # flag: its parameters need a gradient
    feeds_back: int  # flag: some of its sources need a gradient
    output_count: int
    outputs: Indexes  # which of the network's outputs lie in this block
    lookup_rows: int  # of a look-up: how many vectors it has
    # Windows only. All but `channels` and `positions_across` are in pixels.
    image_height: int
    image_width: int
    channels: int
    window_height: int
    window_width: int
    window_stride: int
    pad_top: int
    pad_left: int
    positions_across: int  # how many windows lie side by side


class TileBuffers(Struct):
    """A network, with the buffers to take one tile through it. Only one thread at a time may use it."""

    blocks: Cursor[KernelBlock]
    block_count: int
    input_count: int
    bias_neuron: int  # the neuron that is always 1; it follows all others
    output_count: int
    outputs: Indexes  # each output's neuron
    identity: Indexes  # 0, 1, 2, ...: for an axis that takes its items in order
    most_rows: int  # that a tile may have
    parameters: Reals
    sums: Reals  # neurons x stride, before the transfer function
    values: Reals  # neurons x stride, after it
    gradients: Reals  # neurons x stride: of the loss by each value and then, block by block, by each sum
    parameter_gradient: Reals  # added up over a shard's tiles
    scratch: Reals  # for use within one block
    window_sources: Indexes  # the neurons under the window at hand
    window_weight_rows: Indexes  # and the row of weights that each of them meets
    input_rows: Reals  # rows x inputs: encoded or shifted rows, on their way into `values`
    losses: Indexes  # for each output, its loss's place in LOSSES
    targets: Reals  # outputs x stride; `compute_loss` replaces them by the loss's derivatives
    row_weights: Reals  # each row's weight over the batch's size; 0 in the padding
    row_losses: Reals  # each row's loss, unweighted
    # The kernels set the rest, for the tile at hand.
    rows: int
    stride: int  # `rows` padded to whole vectors; but 1 for a single row
    summed_ahead: int  # flag: the step before has left the first block's sums
    loss: float  # this shard's part of the step's loss so far
    noise_key: int  # seeds the tile's dropout and shifts; 0 for none


class Feedback(Struct):
    """How the rows of a forecast take the answers of earlier rows. Each output is a number target."""

    fed_count: int  # how many raw columns hold earlier targets
    fed_columns: Indexes
    fed_from: Indexes  # rows x fed_count: each cell's place in `answers`
    answer_starts: Indexes  # by row: the place of its first output in `answers`
    answers: Doubles  # the known targets, and NaN for each that is still to be forecast
    # By output: how each member's result is finished, and the limits of their mean
    is_log: Indexes
    floor: Doubles
    least: Doubles
    most: Doubles


class PredictArguments(Struct):
    """What the `predict` entry point takes."""

    tile: Cursor[TileBuffers]
    rows: int
    raw: Doubles  # rows x columns
    # The fields of a `formulas.codings.Coding`
    columns: int
    column: Indexes
    kind: Indexes
    a: Doubles
    b: Doubles
    low: Doubles
    high: Doubles
    fill: Doubles
    offset: Doubles
    scale: Doubles
    computed_inputs: Indexes  # those whose kind is not `identity`
    computed_count: int
    # The fields of a `runtime.predictor.UsualValues`
    usual_low: Doubles
    usual_high: Doubles
    gap_is_unusual: Indexes
    # Per output: its result is value * output_scale + output_offset
    output_scale: Doubles
    output_offset: Doubles
    member_count: int  # networks in the ensemble; with 0, the rows are only encoded
    member_parameters: Reals  # members x member_stride
    member_stride: int
    feeds_back: int  # flag: the rows go one by one, and `results` needs room for only one
    feedback: Cursor[Feedback]
    # What the kernel writes
    encoded: Reals  # rows x inputs, if there are no members
    results: Doubles  # rows x members x outputs
    unusual_count: int  # how many raw cells were not among the usual values


class TrainArguments(Struct):
    """What the `train` entry point takes. It runs the steps from `first_step` up to, but not with, `end_step`."""

    mode: int  # its code, from above
    tiles: Cursor[TileBuffers]  # one for each shard
    shard_count: int  # into how many parts each batch is cut
    is_sliced: int  # flag: those are parts of the first layer, and not of the rows; see kernels/slices.py
    parameter_count: int
    inputs: Reals  # rows x inputs
    targets: Reals  # rows x outputs
    row_weights: Reals
    order: Indexes  # numbers of rows
    bounds: Indexes  # step i takes the rows order[bounds[i]:bounds[i + 1]]
    first_step: int
    end_step: int
    # What the kernel writes
    step_losses: Doubles
    epoch_loss: float  # two running sums of the steps' losses, which the caller resets
    stretch_loss: float
    results: Reals  # OUTPUTS: rows x outputs; JACOBIAN: rows x outputs x parameters
    # The update
    update: int  # its code, from above
    optimizer: int  # its place in STEP_OPTIMIZERS
    corrected_decay: float  # as in `StepOptimizer`; 0 for no bias correction
    looks_ahead: int  # flag: see kernels/lookahead.py
    rates: Doubles  # each step's learning rate
    momentum: float
    l2: float
    decays: Reals  # each parameter's factor in the L2 penalty
    is_bounded: int  # flag: each update ends by clipping the parameters to these two
    lowest: Reals
    highest: Reals
    velocity: Reals  # each parameter's first moment
    square: Reals  # and its second
    steps_before: int  # how many steps the optimizer took before step 0
    # Dropout and image shifts
    noise_key: int  # seeds step 0; 0 for no noise
    shift: int  # the most pixels by which an image is moved
    image_width: int
    channels: int
    # Threads
    stop_flag: Indexes  # set from outside to give up the step at hand
    work_queue: Indexes  # its slots are listed above


class LbfgsArguments(Struct):
    """What the `lbfgs` entry point takes, and all that it remembers from call to call."""

    count: int  # of parameters
    parameters: Reals  # the point that was just measured; the kernel leaves the next one here
    gradient: Reals  # of the loss there; the kernel clears it
    loss: float
    decays: Reals  # the penalty is sum(decays * parameters ** 2) / 2
    lowest: Reals
    highest: Reals
    unit: float  # the size of objective to which the tolerances refer
    least_gradient: float  # at which it has converged
    outcome: int  # of the last call: its code, from above
    # Where the last iteration ended
    accepted: Reals
    accepted_gradient: Reals
    objective: float
    # The last moves, and the gradient's change over each, in a ring
    moves: Reals  # LBFGS_MEMORY x stride
    changes: Reals
    stride: int
    curvatures: Doubles  # each move times its change
    factors: Doubles  # work space
    remembered: int  # how many were ever stored, since they were last forgotten
    # The search along `direction`, between the steps that proved too short and too long
    direction: Reals
    move: Reals  # from `accepted` to `parameters`
    length: float
    too_short: float
    too_long: float
    tries: int
