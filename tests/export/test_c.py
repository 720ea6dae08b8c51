"""The C file as a library and as a program."""

import shutil
import subprocess

import numpy as np
import pytest

from nnrun.export.c import literals, to_c
from nnrun.export.conventions import identifier
from tests.export.harness import assert_close, compile_program, feed, gcc, untrained, write_source

SMALL = [{"neurons": 3, "transfer": "tanh"}, {"neurons": 1}]
CALLER = """
#define NNRUN_HEADER
#include "net.c"
#include <math.h>
#include <stdio.h>

int main(void)
{
    double inputs[NET_INPUTS] = {0}, predictions[NET_TARGETS], scores[NET_SCORES];
    const char *classes[NET_TARGETS];
    %s
    return 0;
}
"""


def call(model, folder, statements):
    """What a second file prints when it runs `statements`."""
    (folder / "caller.c").write_text(CALLER % statements)
    gcc("-O2", folder / "caller.c", write_source(model, folder), "-o", folder / "caller")
    return subprocess.run([folder / "caller"], capture_output=True, check=True).stdout.decode()


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(untrained(SMALL, 2), tmp_path_factory.mktemp("program"))


def test_a_caller_gets_scores_and_class_names(mixed, tmp_path):
    model, _ = mixed
    printed = call(model, tmp_path, """
        for (int i = 0; i < NET_INPUTS; i++) inputs[i] = NAN;
        inputs[NET_INPUT_X] = 2;
        inputs[NET_INPUT_COLOUR] = NET_COLOUR_IS_GREEN;
        int status = net_predict(inputs, predictions, scores, classes);
        printf("%d %d %s", status, !classes[NET_TARGET_PRICE], classes[NET_TARGET_SIZE]);
        for (int i = 0; i < NET_SCORES; i++) printf(" %.17g", scores[i]);
    """).split()  # fmt: skip
    row = dict.fromkeys(model.inputs) | {"x": 2, "colour": "green"}
    assert printed[:3] == ["0", "1", model.predict(row)[0, 1]]
    assert_close(np.array([printed[3:]], float), model.outputs(row))


def test_class_names_come_back_as_typed(awkward, tmp_path):
    model, _ = awkward
    kinds = len(model.encoder.targets[0].classes)
    printed = call(model, tmp_path, f"""
        for (int kind = 1; kind <= {kinds}; kind++) {{
            inputs[NET_INPUT_KIND] = kind;
            net_predict(inputs, predictions, scores, classes);
            printf("%s|", classes[0]);
        }}
    """)  # fmt: skip
    assert printed.split("|")[:-1] == model.encoder.targets[0].classes


def test_predict_is_the_only_public_symbol_and_nothing_is_allocated(mixed, tmp_path):
    gcc("-c", "-fno-stack-protector", write_source(mixed[0], tmp_path), "-o", tmp_path / "net.o")
    if not shutil.which("nm"):
        pytest.skip("needs nm")
    lines = subprocess.run(["nm", "-g", tmp_path / "net.o"], capture_output=True, text=True).stdout.splitlines()
    assert {line.split()[-1].lstrip("_") for line in lines} == {"net_predict", "expf", "logf", "sin", "tanhf"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [("my_Net", "my_Net"), ("int", "int"), ("case-a.v2", "case_a_v2"), ("3d", "model_3d"), ("模型", "model"),
     ("", "model"), ("größe */\n", "gro_e")],
)  # fmt: skip
def test_any_name_becomes_an_identifier(name, expected, tmp_path):
    model = untrained(SMALL, 2)
    model.name = name
    source = write_source(model, tmp_path, name)
    gcc("-fsyntax-only", "-DNNRUN_MAIN", source)
    assert identifier(name) == expected
    assert f"int {expected}_predict(" in source.read_text(encoding="utf-8")


def test_only_a_small_network_works_on_the_stack():
    small, large = (to_c(untrained([{"neurons": 1}], inputs, "single"), "net") for inputs in (9, 1999))
    assert "48 bytes of work space" in small
    assert "#define NNRUN_STORAGE auto" in small and "is re-entrant" in small
    assert "8,008 bytes of work space" in large
    assert "#define NNRUN_STORAGE static" in large and "is not re-entrant" in large


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_literals_are_exact(dtype):
    values = (np.random.default_rng(0).normal(size=61) * 10.0 ** np.arange(-30, 31)).astype(dtype)
    written = literals.table(values, 6).replace("f", "").split(",")[:-1]
    assert np.array(written, dtype).tolist() == values.tolist()
    assert literals.table(np.array([np.nan, -np.inf], dtype), 6).split() == ["NAN,", "-INFINITY,"]


def test_the_program_allows_spaces_blank_lines_and_any_line_end(program):
    plain = feed(program, "1,2\n,3\n4,\n")
    assert len(plain.stdout.splitlines()) == 3
    assert feed(program, " 1 , 2.0\r\n\r\nnan,3e0\n\n4,").stdout == plain.stdout
    assert (feed(program, "").stdout, feed(program, "").returncode) == ("", 0)


def test_with_one_input_a_blank_line_is_a_missing_value(tmp_path):
    lines = feed(compile_program(untrained(SMALL, 1), tmp_path), "1\n\n0\n").stdout.splitlines()
    assert lines[0] != lines[1] == lines[2]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1", "field 2: a row must have exactly 2 fields"),
        ("1,2,3", "field 3: a row must have exactly 2 fields"),
        ("1,red", "field 2: this is not a number"),
        ("1 2,3", "field 1: this is not a number"),
        ("1\0,2", "field 1: this is not a number"),
        ("1,1e999", "field 2: this is infinite"),
        ("1" * 600, "field 1: this is too long"),
    ],
    ids=range(7),
)
def test_the_program_refuses_a_malformed_row(program, row, message):
    done = feed(program, f"1,2\n{row}\n")
    assert done.returncode == 2
    assert f"Line 2, {message}" in done.stderr
    assert len(done.stdout.splitlines()) == 1
