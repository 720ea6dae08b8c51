"""The structs that the kernels walk, and their codes.

Neurons are numbered from the inputs on, and one more neuron, always 1, carries the biases. A tile of rows is
laid out neuron by row: neuron n of row r is at `n * stride + r`. A tile of one row has stride 1.

A block is a series of patches. A patch is `width` neighbouring neurons that read one link list; its weights
lie link by neuron, with the biases as the last link.
"""

from __future__ import annotations

from nnrun.engine.memory import Cursor, Doubles, Indexes, Reals, Struct

LISTED, CONVOLVED, POOLED = range(3)
NO_UPDATE, DIRECT, BY_OPTIMIZER = range(3)
STEPS, MEASURE, JACOBIAN = range(3)


class Stage(Struct):
    """A block, as the kernels see it."""

    wiring: int
    first: int
    neurons: int
    patches: int
    width: int
    links: Indexes  # listed: every patch's sources, end to end; else the source image's neurons
    starts: Indexes  # listed: where each patch's links start
    offset: int  # of its first parameter
    biased: int
    aggregate: int
    transfer: int
    slope: float
    slope_at: int  # the parameter that holds a learnt slope, or -1
    adds: int
    residuals: Indexes  # adds x neurons
    dropout: float
    learns: int
    feeds_back: int  # whether anything before it needs deltas
    output_count: int
    outputs: Indexes  # the network's outputs that lie in this block
    image_height: int
    image_width: int
    channels: int
    window_height: int
    window_width: int
    step: int
    pad_top: int
    pad_left: int
    across: int  # window positions in a row


class Frame(Struct):
    """A network with the buffers for one tile. Each thread has its own."""

    stages: Cursor[Stage]
    stage_count: int
    inputs: int
    one: int  # the neuron that is always 1
    output_count: int
    outputs: Indexes
    counting: Indexes  # 0, 1, 2, ...
    tile_rows: int
    parameters: Reals
    sums: Reals
    values: Reals
    deltas: Reals
    gradient: Reals
    scratch: Reals
    taps: Indexes  # a window's source neurons
    tap_rows: Indexes  # and their rows in the weights
    staged: Reals  # rows x inputs, encoded or shifted
    losses: Indexes  # a loss code per output
    goals: Reals
    shares: Reals  # each row's part in the batch's loss
    row_losses: Reals
    # The tile at hand:
    rows: int
    stride: int
    summed_ahead: int  # whether the step before has left the first block's sums
    loss: float  # of its part of the step
    noise: int  # the key of its dropout; 0 for none


class Prediction(Struct):
    frame: Cursor[Frame]
    rows: int
    raw: Doubles  # rows x columns
    columns: int
    column: Indexes  # this and the next four are those of a `Coding`
    category: Doubles
    fill: Doubles
    offset: Doubles
    scale: Doubles
    # Per output: value * output_scale + output_offset
    output_scale: Doubles
    output_offset: Doubles
    members: int  # 0 only encodes, into `encoded`
    member_parameters: Reals
    member_step: int
    encoded: Reals
    results: Doubles  # rows x members x outputs
    infinite: int  # how many inputs were


class Job(Struct):
    task: int
    frames: Cursor[Frame]
    shards: int
    parameter_count: int
    inputs: Reals  # rows x inputs
    targets: Reals  # rows x outputs
    row_weights: Reals
    order: Indexes
    bounds: Indexes  # step i takes the rows order[bounds[i]:bounds[i + 1]]
    first_step: int
    last_step: int
    step_losses: Doubles
    epoch_loss: float  # two running sums of the steps' losses
    stretch_loss: float
    results: Reals  # MEASURE: rows x outputs; JACOBIAN: rows x outputs x parameters
    update: int
    optimizer: int  # its place in STEP_OPTIMIZERS
    corrected_decay: float
    looks_ahead: int  # see kernels/lookahead.py
    rates: Doubles  # per step
    momentum: float
    l2: float
    decays: Reals  # 1 for a parameter that the penalty reaches
    velocity: Reals
    square: Reals
    steps_before: int  # the optimizer's age at step 0
    key: int  # of the dropout and the shifts at step 0; 0 for none
    shift: int
    image_width: int
    channels: int
    stop_flag: Indexes  # set from outside to give up the step at hand
    board: Indexes  # where the threads claim their work


# The board's slots: tasks finished, whether a step was given up, then each shard's next phase.
FINISHED, GIVEN_UP, CLAIMS = range(3)
