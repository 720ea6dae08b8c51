import json

import pandas as pd

from tests.data.tables import QUICK, csv_text, fit, read_csv, shop


def test_a_named_sheet_from_init_to_evaluate(cli, tmp_path):
    with pd.ExcelWriter(tmp_path / "shop.xlsx", engine="openpyxl") as book:
        pd.DataFrame(shop(7, seed=1)).to_excel(book, sheet_name="New", index=False)
        pd.DataFrame(shop()).to_excel(book, sheet_name="2030", index=False, startrow=2, startcol=1)
    cli("init", "shop.xlsx", "--target", "price", "--sheet", "2030")
    cli("train", "config.yaml", "--no-plots", *(f"--set=training.{key}={value}" for key, value in QUICK.items()))
    assert len(read_csv(cli("predict", "runs/shop-1", "shop.xlsx", "--sheet", "new").stdout)["price"]) == 7
    assert json.loads(cli("evaluate", "runs/shop-1", "shop.xlsx", "--sheet", "New", "--json").stdout)["rows"] == 7


def test_a_model_s_categories_tell_the_encoding_of_new_rows(cli, tmp_path):
    rows = shop()
    rows["town"] = [{"Bonn": "山口", "Köln": "松田", "Ulm": "伊藤"}[town] for town in rows["town"]]
    run = fit(rows, ["price"], out=tmp_path / "run")
    text = csv_text({name: values[:2] for name, values in rows.items()})
    (tmp_path / "clean.csv").write_bytes(text.encode())
    (tmp_path / "euc.csv").write_bytes(text.encode("euc_jp"))
    result = cli("predict", run.directory, "euc.csv")
    assert result.stdout == cli("predict", run.directory, "clean.csv").stdout
    assert "read as euc_jp" in result.stderr
