"""Dropout's loop. It hashes each item's index in 32 bits, since AVX2 and ARM cannot multiply vectors of 64."""

from llvmlite import ir

from nnrun.engine.codegen.pointers import I32, I64, Code, Emitter, primitive
from nnrun.engine.codegen.vectors import Lanes

GOLDEN_RATIO = 0x9E3779B9  # 2 ** 32 / phi: its multiples lie far apart
MIXER = 0x85EBCA6B  # odd, so that multiplying by it loses no bits
DRAW_BITS = 32


@primitive()
def scale_or_zero(
    emitter: Emitter, count: Code, items: Code, first: Code, key: Code, cutoff: Code, scale: Code
) -> None:
    """Zero each item whose draw is below `cutoff`, and scale the others. Item i gets draw `first + i` of the `key`."""
    lanes = Lanes(emitter)
    builder = emitter.builder
    words = ir.VectorType(I32, lanes.count)

    def splat(number: Code) -> Code:
        return lanes.repeated(builder.trunc(number, I32))

    def mixed(bits: Code) -> Code:
        return builder.mul(builder.xor(bits, builder.lshr(bits, splat(I64(DRAW_BITS // 2)))), splat(I64(MIXER)))

    scale = lanes.splat(scale, emitter.argument_types[-1])
    with lanes.each_vector(count) as offset:
        remaining = builder.sub(count, offset)
        draws = builder.add(splat(builder.add(first, offset)), words(list(range(lanes.count))))
        bits = builder.add(builder.mul(draws, splat(I64(GOLDEN_RATIO))), splat(key))
        bits = mixed(builder.xor(mixed(bits), splat(builder.lshr(key, I64(DRAW_BITS)))))
        factors = lanes.where(builder.icmp_unsigned("<", bits, splat(cutoff)), 0.0, scale)
        lanes.store(lanes.load(items, offset, remaining) * factors, items, offset, remaining)
