"""A row that `predict` would refuse gets nothing that could be taken for an answer."""

import numpy as np
import pytest

from tests.export.avr import as_passed, tool
from tests.export.conftest import train_on
from tests.export.harness import checked_program, export_in, feed, gcc, onnx_session

CALLER = """
#include "net.c"
#include <math.h>
#include <stdio.h>

int main(void)
{
    const scalar inputs[] = {ROW};
    scalar predictions[NET_TARGETS] = {0}, scores[NET_SCORES] = {0};
    const char *classes[NET_TARGETS];
    int answers = 0;
    for (int i = 0; i < NET_TARGETS; i++)
        classes[i] = "old";
    const int status = net_predict(inputs, predictions, scores, classes);
    for (int i = 0; i < NET_TARGETS; i++)
        answers += !IS_MISSING(predictions[i]) + (classes[i] != NULL);
    for (int i = 0; i < NET_SCORES; i++)
        answers += !IS_MISSING(scores[i]);
    printf("%d %d", status, answers);
    return 0;
}
"""


def status_and_answers(file, row, folder):
    (folder / "net.c").write_text(file.text, encoding="utf-8")
    (folder / "main.c").write_text(CALLER.replace("ROW", ",".join(map(repr, row)).replace("nan", "NAN")))
    gcc(folder / "main.c", "-o", folder / "caller")
    return tuple(map(int, tool(str(folder / "caller")).split()))


@pytest.mark.parametrize("precision", ["double", "single", "int16"])
def test_c_gives_no_answer_for_an_input_that_has_no_logarithm(precision, rich, tmp_path):
    model, raw = rich
    file = export_in(precision, model, raw)
    row = as_passed(file, raw[:1], precision == "int16")[0].tolist()
    row[model.inputs.index("mass")] = 0
    assert status_and_answers(file, row, tmp_path) == (model.inputs.index("mass") + 1, 0)

    done = feed(checked_program(file, tmp_path), "1,0,1e-60,1.6e9,1\n1,0,,1.6e9,1\n1,0,-2,1.6e9,1\n")
    assert (done.returncode, len(done.stdout.splitlines())) == (2, 2)
    assert "Line 3, field 3: this has no logarithm" in done.stderr


def test_c_chooses_no_class_where_the_sums_overflow(tmp_path):
    columns = {"x": np.linspace(-1, 1, 40), "kind": np.repeat(["a", "b"], 20)}
    layers = [{"neurons": 8, "transfer": "relu"}, {"neurons": 2, "transfer": "softmax"}]
    model, raw = train_on(tmp_path, columns, {"targets": ["kind"]}, layers, restarts=1)
    assert status_and_answers(export_in("single", model, raw), [3e38], tmp_path) == (-1, 0)
    assert np.isnan(onnx_session(model).run(None, {"inputs": np.array([[3e38]])})[0]).all()


def test_onnx_gives_nan_in_just_the_refused_rows(rich):
    model, raw = rich
    rows = raw[:7].copy()
    rows[:4, model.inputs.index("mass")] = [0, -1, np.nan, 1e-300]
    rows[4:6, model.inputs.index("dose")] = [np.inf, -np.inf]
    is_refused = np.array([True, True, False, False, True, True, False])
    for found in onnx_session(model).run(None, {"inputs": rows}):
        assert (np.isnan(found) == is_refused[:, None]).all()
