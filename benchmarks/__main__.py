"""Runs nnrun beside each peer on the same work, checks that they agree, and prints a Markdown table."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import commands, large, small

BENCHMARKS = {
    function.__name__: function
    for function in (
        small.mixed_steps, small.mixed_command, small.full_batch, small.prediction, small.parity, large.dense,
        large.convolutional, large.sparse, large.blas, large.two_cores, commands.commands, commands.pictures,
        commands.compiling,
    )
}  # fmt: skip
# How nnrun and each peer's libraries are held to AVX2. `hide_avx512.c` holds those that have no switch.
AVX2 = {
    "NNRUN_INSTRUCTIONS": "avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def duration(value):
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if value >= pair[1]), ("us", 1e-6))
    return f"{value / size:.3g} {unit}"


def avx2_environment(folder):
    library = Path(folder) / "hide_avx512.so"
    if "cpuid_fault" not in Path("/proc/cpuinfo").read_text():
        print("This system cannot hide AVX-512, so JAX and ONNX Runtime will use any that it has.", file=sys.stderr)
        return AVX2
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("hide_avx512.c")], check=True)
    return AVX2 | {"LD_PRELOAD": str(library)}


parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(BENCHMARKS)}")
parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
parser.add_argument("--rows-of", choices=BENCHMARKS, help=argparse.SUPPRESS)
options = parser.parse_args()
if options.rows_of:
    for row in BENCHMARKS[options.rows_of]():
        ratio = float(row.theirs / row.ours)
        goal = f"{row.goal}x" + " (missed)" * (ratio < row.goal)
        print(
            f"| {row.work} | {duration(row.ours)} | {row.peer} | {duration(row.theirs)} | {ratio:.2f}x | {goal} |",
            flush=True,
        )
else:
    print("| work | nnrun | peer | its time | ratio | goal |\n| --- | --- | --- | --- | --- | --- |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | (avx2_environment(folder) if options.avx2 else {})
        # A process each, so that one peer's thread pool cannot disturb the next.
        words = [sys.executable, "-m", "benchmarks", "--rows-of"]
        sys.exit(max(subprocess.call([*words, name], env=environment) for name in options.names or BENCHMARKS))
