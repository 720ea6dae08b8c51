"""Labels, frames and their files keep their meaning from the source to the predictions."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import nnrun
from nnrun.data.reading import as_table, read_table
from nnrun.data.table import ReadHints
from nnrun.data.writer import csv_bytes
from nnrun.errors import DataError
from nnrun.export.c.enums import column_enums
from tests.data.tables import fit, read_csv, shop, write_csv


def labelled(labels, rows=150):
    """`x` tells the label."""
    index = np.arange(rows) % len(labels)
    x = (index + np.random.default_rng(3).uniform(-0.1, 0.1, rows)).round(3)
    return {"x": x, "code": [labels[position] for position in index]}


def classes(run):
    return run.model.encoder.targets[0].classes


@pytest.mark.parametrize("reference", ["code", 2, "2-2"])
@pytest.mark.parametrize("labels", [["042", "2.5", "2.50", "80", "80.000"], ["90071992547409931", "90071992547409932"]])
def test_categorical_labels_are_predicted_as_typed(tmp_path, labels, reference):
    columns = labelled(labels)
    path = write_csv(tmp_path / "rows.csv", columns)
    run = fit(path, "code", categorical=[reference], training={"epochs": 150})
    assert run.model.predict(path).tolist() == columns["code"]


@pytest.mark.parametrize(("labels", "expected"), [(["4", "19", "7"], [4, 7, 19]), (["1.0", "2.0", "NA"], [1, 2])])
def test_plain_numbers_stay_numbers(tmp_path, labels, expected):
    assert classes(fit(write_csv(tmp_path / "rows.csv", labelled(labels)), "code", categorical="code")) == expected


def test_basic_encoding_types_as_format_1_did(tmp_path):
    path = write_csv(tmp_path / "rows.csv", labelled(["042", "2.5", "2.50", "NA"]))
    assert classes(fit(path, "code", categorical="code", encoding="basic")) == [2.5, 42]


def test_labels_in_a_file_of_their_own_are_kept_as_typed(tmp_path):
    columns = labelled(["01", "1", "1.0"])
    targets = write_csv(tmp_path / "y.csv", {"code": columns["code"]}, header=False)
    assert classes(fit({"inputs": {"x": columns["x"]}, "targets": targets}, categorical="target")) == ["01", "1", "1.0"]


@pytest.mark.parametrize(("cell", "options"), [("NA", {"categorical": "code"}), ('"NA"', {})])
def test_na_is_a_class_where_the_config_or_the_file_says_so(tmp_path, cell, options):
    columns = labelled(["AF", "NA", "OC"])
    path = tmp_path / "rows.csv"
    path.write_text(Path(write_csv(path, columns)).read_text().replace("NA", cell))
    run = fit(str(path), "code", test=write_csv(tmp_path / "test.csv", columns), out=tmp_path / "run", **options)
    assert nnrun.load(tmp_path / "run").predict(path).tolist() == columns["code"]
    assert len(read_csv((tmp_path / "run" / "predictions.csv").read_text())["code"]) >= 150
    assert classes(run) == ["AF", "NA", "OC"]


def test_quotes_tell_the_category_na_from_a_gap(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text('"zone","n"\n"NA",1\nNA,2\n"EU",NA\n')
    table = read_table(path)
    assert table.levels == {0: ["NA", "EU"]}
    assert_array_equal(table.cells, [[0, 1], [np.nan, 2], [1, np.nan]])


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_many_nas_read_as_gaps_are_noted(tmp_path, quoting):
    pd.DataFrame(labelled(["AF", "NA", "OC"])).to_csv(tmp_path / "rows.csv", index=False, quoting=quoting)
    (note,) = read_table(tmp_path / "rows.csv").notes
    assert re.search("'NA' is read as missing, in 50 rows.*data.categorical", note)


@pytest.mark.parametrize("labels", [["'2'", "'-2'"], ["-2'", "'-2'", "''-2'", "-2,5", "'=x'"]])
def test_apostrophes_survive_writing_and_reading(tmp_path, labels):
    columns = labelled(labels)
    (tmp_path / "rows.csv").write_bytes(csv_bytes(columns))
    assert classes(fit(str(tmp_path / "rows.csv"), "code")) == sorted(labels)
    assert b"\n'-2'\n" in csv_bytes({"y": ["'-2'"]})


def test_c_names_keep_signs_and_tell_lookalikes_apart():
    labels = ["'-4'", "'4'", "4.5", "4-5", "<=9", ">9", "B+", "B-", "ok", "OK", "\u6771 1"]
    enums = column_enums(fit(labelled(labels), "code", training={"epochs": 1}).model.encoder, "N")
    names = {constant.note.strip('"'): constant.name for enum in enums for constant in enum.constants}
    assert names["code='-4'"] == "N_SCORE_CODE_MINUS_4"
    assert [names[label].removeprefix("N_CODE_IS_") for label in labels] == [
        *("MINUS_4", "4", "4_POINT_5", "4_5", "LE_9", "GT_9", "B_PLUS", "B_MINUS", "OK_AT_10", "OK_AT_9", "1_AT_11")
    ]


def declared_sources():
    numbers = labelled([21, 5, 9])
    strings = labelled(["10", "2", "7"])
    x = numbers["x"]
    return [
        (pd.DataFrame(numbers).astype({"code": "category"}), numbers),
        (pd.DataFrame(strings).astype({"code": "category"}), strings),
        (pd.DataFrame(strings), strings),
        (pd.DataFrame(strings).astype({"code": object}), strings),
        (pl.DataFrame(strings), strings),
        (pl.DataFrame(strings).cast({"code": pl.Enum(["7", "2", "10", "unused"])}), strings),
        (pl.DataFrame(strings).cast({"code": pl.Categorical}), labelled([10, 2, 7])),
        ({"inputs": {"x": x}, "targets": np.array(strings["code"])}, strings),
        ({"inputs": {"x": x}, "targets": pd.Categorical(numbers["code"])}, numbers),
        (pd.DataFrame(labelled(["NA", "EU"])), labelled(["NA", "EU"])),
    ]


@pytest.mark.parametrize(("source", "columns"), declared_sources())
def test_a_declared_type_is_believed_and_its_copy_trains_alike(tmp_path, source, columns):
    run = fit(source, None if isinstance(source, dict) else "code", out=tmp_path / "run")
    assert run.model.predict({"x": columns["x"]}).tolist() == columns["code"]
    again = nnrun.train(tmp_path / "run" / "config.yaml", out=tmp_path / "again", jobs=1, plots=False)
    assert_array_equal(again.model.members, run.model.members)
    assert classes(again) == classes(run)


def mixed_frame():
    random = np.random.default_rng(5)
    frame = pd.DataFrame(shop())
    frame["open"] = random.random(120) < 0.5
    frame["member"] = pd.array(random.choice([True, False, None], 120), "boolean")
    frame["visits"] = pd.array(random.choice([1, 2, 30, None], 120), "Int64")
    frame["day"] = pd.Timestamp("2021-03-01") + pd.to_timedelta(random.integers(0, 10**13, 120), "us")
    frame["city"] = pd.Categorical(random.choice(["San\xa0Jose", "Zu\u0308rich", None], 120))
    frame["river"] = random.choice(["Rio\xa0Negro", "Rho\u0302ne"], 120)
    return frame


def test_a_frame_and_its_files_give_one_model(tmp_path):
    frame = mixed_frame()
    path = tmp_path / "rows.csv"
    frame.to_csv(path, index=False)
    model = fit(frame, "price", out=tmp_path / "run").model
    from_file = fit(str(path), "price").model
    from_copy = nnrun.train(tmp_path / "run" / "config.yaml", out=tmp_path / "again", jobs=1, plots=False).model
    assert_array_equal(from_file.members, model.members)
    assert_array_equal(from_copy.members, model.members)
    for rows in (path, pd.read_csv(path, dtype=str), frame.to_dict("list"), frame):
        assert_array_equal(model.predict(rows), model.predict(frame))
        assert_array_equal(from_file.predict(rows), model.predict(frame))


def test_a_frame_of_nothing_but_text_is_read_as_its_file(tmp_path):
    mixed_frame().to_csv(tmp_path / "rows.csv", index=False)
    table = as_table(pd.read_csv(tmp_path / "rows.csv", dtype=str), "frame")
    assert_array_equal(table.cells, read_table(tmp_path / "rows.csv").cells)


def test_true_and_false_are_predicted_as_typed(tmp_path):
    columns = labelled(["TRUE", "FALSE"])
    model = fit(write_csv(tmp_path / "rows.csv", columns), "code").model
    assert model.predict({"x": columns["x"]}).tolist() == columns["code"]


@pytest.mark.parametrize("has_gap", [False, True])
def test_a_boolean_target_is_the_same_from_every_source(tmp_path, has_gap):
    columns = labelled([True, False])
    truth = list(columns["code"])
    if has_gap:
        columns["code"][5] = None
    frame = pd.DataFrame(columns)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    frame.to_excel(tmp_path / "rows.xlsx", index=False)
    pl.DataFrame(columns).write_parquet(tmp_path / "rows.parquet")
    with_category = frame.assign(size=pd.Categorical([3, 8] * 75))  # its run's copy is a Parquet file
    runs = [fit(frame, "code", out=tmp_path / "run"), fit(with_category, "code", out=tmp_path / "other")]
    runs += [fit(str(tmp_path / f"rows.{suffix}"), "code") for suffix in ("csv", "xlsx", "parquet")]
    runs += [nnrun.train(tmp_path / name / "config.yaml", jobs=1, plots=False) for name in ("run", "other")]
    for run in runs:
        assert run.model.encoder.targets[0].classes == ["False", "True"]
        predictions = run.model.predict(with_category)
        assert (predictions.dtype, predictions.tolist()) == (bool, truth)


def read_column(tmp_path, cells, separator=",", **hints):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["v", "w"], *([cell, "a"] for cell in cells)])
    (tmp_path / "rows.csv").write_text(text.getvalue(), encoding="utf-8")
    return read_table(tmp_path / "rows.csv", ReadHints(names=("v", "w"), **hints))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["7/23/88", "2/14/51", "3/30/49"], "line 3.*'2/14/51' has a two-digit year.* 2 such cells"),
        (["14-Feb-51", "23-Jul-88"], "two-digit year"),
        (["21-06-17", "21-07-25", "22-01-13"], "the day or the year first"),
        (["21/06/17", "21/07/25", "22/01/13"], "the day or the year first"),
        (["840", "2.250", "12.000"], "thousands point"),
        ([f"{900 + row}" for row in range(90)] + ["700 - 950"] * 7, "is a range.* 7 such cells.*data.ignore"),
        ([f"{row} kg" for row in range(60)] + ["300 g"] * 4, "'300 g'.*mixes 'kg', 'g'.* 4 such cells.*data.ignore"),
        (["950", "1.2k", "3.4k", *map(str, range(30))], "unit 'k', which other numbers"),
        ([f"${row}" for row in range(30)] + ["ask"], "'ask' is not a finite number"),
    ],
)
@pytest.mark.parametrize("separator", [",", "\t", "|"])
def test_what_is_open_is_said(tmp_path, cells, message, separator):
    assert re.search(message, read_column(tmp_path, cells, separator).faults[0])


@pytest.mark.parametrize(
    ("cells", "first"),
    [(["17-06-21", "28-06-21", "03-07-21"], "2021-06-17"), (["98-06-17", "99-01-02"], "1998-06-17")],
)
def test_two_digit_years_whose_order_shows(tmp_path, cells, first):
    assert read_column(tmp_path, cells).cells[0, 0] == pd.Timestamp(first).timestamp()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$2,400.50", "($31.00)", "-$7", "$(8)", ""], [2400.5, -31, -7, -8, np.nan]),
        (["$ 5.00", "$ -", "$ (3.00)"], [5, 0, -3]),
        (["700 sq ft", "950 sq ft"], [700, 950]),
        (["$2,400", "$310"], [2400, 310]),
        (["1.200,50 €", "-3,25 €"], [1200.5, -3.25]),
        (["5%", "12.5 %", "5%", "0"], [5, 12.5, 5, 0]),
        (["3 m²", "4.5 m²", "3 m²"], [3, 4.5, 3]),
        (["3.5kg", "-4kg", "7kg"], [3.5, -4, 7]),
        (["(12.5)", "4", "7"], [-12.5, 4, 7]),
        (["1.125", "2", "3.375"], [1.125, 2, 3.375]),
    ],
)
def test_amounts(tmp_path, cells, values):
    table = read_column(tmp_path, cells)
    assert table.kinds[0] == "number"
    assert_array_equal(table.cells[:, 0], values)


@pytest.mark.parametrize(
    "cells",
    [
        ["3G", "4G", "5G"] * 9,
        ["1st", "2nd", "3rd"] * 9,
        [f"{number + 1} {letter}ton Road" for number, letter in enumerate("ABCDEFGHIJKLM")],
        [f"Shop {number}" for number in range(40)],
        [f"{low}-{low + 4}" for low in range(0, 60, 5)] * 9,
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABCDEF"],
    ],
)
def test_codes_and_bins_stay_categories(tmp_path, cells):
    table = read_column(tmp_path, cells)
    assert (table.kinds[0], table.faults) == ("text", {})


def dressed(columns):
    return columns | {
        "size": [f"{size} m" for size in columns["size"]],
        "price": [f"${price:,.2f}" for price in columns["price"]],
    }


def test_units_give_the_clean_model_and_hold_for_new_rows(tmp_path):
    clean = fit(shop(), "price").model
    run = fit(write_csv(tmp_path / "rows.csv", dressed(shop())), "price", out=tmp_path / "run")
    assert_array_equal(run.model.members, clean.members)
    assert "'m' in 'size', '$' in 'price'" in (tmp_path / "run" / "summary.json").read_text()
    model = nnrun.load(tmp_path / "run")
    for rows in (shop(), dressed(shop())):
        assert_array_equal(model.predict(rows), clean.predict(shop()))
    with pytest.raises(DataError, match="'3 ft' is not in the column's unit, 'm'"):
        model.predict({"size": "3 ft", "age": 40, "town": "Ulm", "grade": "low"})


def test_a_percentage_is_a_fraction_where_training_had_fractions():
    model = fit({"rate": np.linspace(0, 0.9, 40), "y": np.arange(40.0)}, "y").model
    assert model.predict({"rate": ["25%"]}) == model.predict({"rate": [0.25]})


@pytest.mark.parametrize(("training", "new"), [("{};{},5\n", "v;y\n1.500;2\n"), ("{}\t{}.5\n", "v\ty\n1,500\t2\n")])
def test_the_training_file_settles_the_decimal_mark(tmp_path, training, new):
    (tmp_path / "rows.csv").write_text(
        new.split("\n")[0] + "\n" + "".join(training.format(90 * row, row) for row in range(30))
    )
    (tmp_path / "new.csv").write_text(new)
    model = fit(str(tmp_path / "rows.csv"), "y").model
    assert model.predict(tmp_path / "new.csv") == model.predict({"v": [1500]})


def test_the_largest_numbers_give_no_warning_from_numpy(tmp_path):
    (tmp_path / "rows.csv").write_text("a|c\nx|1e308\ny|49.894\nz|-1e308\nw|1.401\n")
    assert read_table(tmp_path / "rows.csv").names == ["a", "c"]
