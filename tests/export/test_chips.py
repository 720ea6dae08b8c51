"""The C file on small processors: it builds, runs, and takes the memory that it states."""

import re

import numpy as np
import pytest

from nnrun.formulas.transfers import TRANSFERS
from tests.export.avr import WARNINGS, as_passed, run_on_avr, tool
from tests.export.harness import export_in, untrained
from tests.support.topologies import structured

CORTEX_M4F = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
every_precision = pytest.mark.parametrize("precision", ["double", "single", "int16"])


def every_transfer():
    return untrained([{"groups": [{"neurons": 3, "transfer": name} for name in TRANSFERS]}, {"neurons": 2}], 3)


@pytest.fixture(params=["mixed", "rich", "transfers", "windows", "small groups"])
def example(request, tmp_path):
    """A model, and its rows."""
    if request.param in ("mixed", "rich"):
        return request.getfixturevalue(request.param)
    if request.param == "transfers":
        model = every_transfer()
    elif request.param == "windows":
        inputs, layers = structured(tmp_path / "edges.csv")["sequence"]
        model = untrained(layers, inputs)
    else:
        groups = [{"neurons": 1, "transfer": "relu", "links": [1 + index % 3, 6 + index % 4]} for index in range(20)]
        model = untrained([{"groups": groups}, {"neurons": 1}], 10)
    return model, np.random.default_rng(0).normal(size=(100, len(model.inputs)))


def write(file, folder):
    (folder / "net.c").write_text(file.text, encoding="utf-8")
    return folder / "net.c"


def stated_memory(text):
    flash, ram = re.search(r"at most about ([\d,]+) bytes of flash, .* and ([\d,]+) bytes of RAM", text).groups()
    return int(flash.replace(",", "")), int(ram.replace(",", ""))


@pytest.mark.parametrize("precision", ["single", "int16"])
def test_on_an_avr_it_answers_rightly_within_the_memory_that_it_states(precision, example, tmp_path):
    model, raw = example
    file = export_in(precision, model, raw)
    result = run_on_avr(file.text, as_passed(file, raw[:5], precision == "int16"), tmp_path, "atmega1284p")

    targets = model.encoder.targets
    units = file.units.of_scores(targets)
    found = np.column_stack(
        [unit.in_file(scores.astype(float)) for unit, scores in zip(units, result.scores.T, strict=True)]
    )
    spreads = np.repeat([difference.spread for difference in file.differences], [target.width for target in targets])
    assert (np.abs(found - model.member_outputs(raw[:5]).mean(axis=1)) < 0.01 * spreads).all()

    flash, ram = stated_memory(file.text)
    assert result.static_ram == 0
    assert 0.8 * flash < result.flash <= flash
    assert ram - 80 < result.stack <= ram


def test_int16_gives_the_same_bits_where_int_has_16_of_them(rich, tmp_path):
    model, raw = rich
    file = export_in("int16", model, raw)
    random = np.random.default_rng(0)
    rows = random.integers(-(2**31), 2**31, (16, raw.shape[1])) >> random.integers(0, 31, (16, raw.shape[1]))
    rows[:3] = [[-(2**31)], [1 - 2**31], [2**31 - 1]]
    rows[1:, model.inputs.index("mass")] = np.abs(rows[1:, model.inputs.index("mass")]).clip(1)
    on_avr = run_on_avr(file.text, rows, tmp_path, "atmega1284p").scores

    literals = ",".join(map(str, rows.ravel()))
    (tmp_path / "host.c").write_text(f"""
        #include "net.c"
        #include <stdio.h>
        static const int32_t rows[] = {{{literals}}};
        int main(void) {{
            int32_t predictions[NET_TARGETS], scores[NET_SCORES];
            for (int row = 0; row < {len(rows)}; row++) {{
                net_predict(rows + row * NET_INPUTS, predictions, scores, NULL);
                for (int i = 0; i < NET_SCORES; i++) printf("%ld ", (long)scores[i]);
            }}
        }}""")
    tool("gcc", "-fsanitize=address,undefined", "-fno-sanitize-recover", tmp_path / "host.c", "-o", tmp_path / "host")
    assert list(map(int, tool(str(tmp_path / "host")).split())) == on_avr.ravel().tolist()


@every_precision
def test_it_builds_as_cpp_and_on_an_avr(precision, example, tmp_path):
    source = write(export_in(precision, *example), tmp_path)
    tool("g++", "-std=c++11", *WARNINGS, "-DNNRUN_MAIN", "-fsyntax-only", "-x", "c++", source)
    for compiler, standard, language in (("avr-gcc", "c99", "c"), ("avr-g++", "gnu++11", "c++")):
        tool(compiler, "-mmcu=atmega328p", f"-std={standard}", *WARNINGS, "-fsyntax-only", "-x", language, source)


def cortex_symbols(file, folder, processor):
    """All that a program holds which calls the model."""
    options = ["-Os", "-std=c99", *WARNINGS, "-Wdouble-promotion", "-nostartfiles", "-Wl,--gc-sections,-enet_predict"]
    tool("arm-none-eabi-gcc", *processor, *options, write(file, folder), "-lm", "-o", folder / "net.elf")
    return [line.split()[-1] for line in tool("arm-none-eabi-nm", folder / "net.elf").splitlines()]


def test_single_links_no_double_routine_on_a_cortex_m4f(example, tmp_path):
    def double_routines(precision):
        symbols = cortex_symbols(export_in(precision, *example), tmp_path, CORTEX_M4F)
        return [
            symbol for symbol in symbols if re.search(r"^__aeabi_(c?d|.*2d)|^__.*df(\d|[sd]i|sf)|^__float.*df", symbol)
        ]

    assert double_routines("single") == []
    assert double_routines("double") != []
    assert "double" not in export_in("single", *example).text.partition("#ifdef NNRUN_MAIN")[0]


def test_int16_links_no_floating_point_on_a_cortex_m0(example, tmp_path):
    file = export_in("int16", *example)
    symbols = cortex_symbols(file, tmp_path, ["-mcpu=cortex-m0", "-mthumb"])
    assert "net_predict" in symbols
    assert [symbol for symbol in symbols if re.search(r"^__aeabi_(c?[df]|.*2[df])|^__.*[ds]f", symbol)] == []
    assert not re.search(r"\b(float|double|math\.h)\b", file.text.partition("#ifdef NNRUN_MAIN")[0])


def test_a_model_too_large_for_an_avr_points_to_prune(tmp_path):
    file = export_in("single", untrained([{"neurons": 100, "transfer": "relu"}, {"neurons": 1}], 100, "single"))
    assert "too large for an 8-bit AVR. `nnrun prune`" in file.text
    with pytest.raises(AssertionError, match="Make it smaller with: nnrun prune"):
        tool("avr-gcc", "-mmcu=atmega328p", "-fsyntax-only", write(file, tmp_path))


def test_a_network_that_reads_few_of_its_inputs_stores_only_those():
    few, all_of_them = (untrained([{"neurons": 1, "links": links}], 100) for links in ([3, 50], "all"))
    for precision in ("single", "int16"):
        assert export_in(precision, few).footprint.work_space <= 16
        assert export_in(precision, all_of_them).footprint.work_space > 400
