import io

import pytest

from nnrun.data.reading import stream_tables
from nnrun.data.table import ReadHints
from nnrun.errors import DataError

JAPANESE = ("都道府県", "価格", "東京都", "さいたま市", "大阪府のお店")
RUSSIAN = ("Город", "Цена", "Москва", "Нижний Новгород", "Казань")


def table_text(place, price, *towns):
    return f"{place},{price}\n" + "".join(f"{town},{number}.5\n" for number, town in enumerate(towns * 20))


def read(content, **hints):
    (table,) = stream_tables(io.BytesIO(content), ReadHints(**hints))
    return table


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp932", JAPANESE),
        ("euc_jp", JAPANESE),
        ("gbk", ("城市", "价格", "北京", "上海", "广州")),
        ("big5", ("城市", "價格", "臺北市", "高雄市", "新竹縣")),
        ("cp949", ("도시", "가격", "서울", "부산", "대구")),
        *((encoding, RUSSIAN) for encoding in ["cp1251", "koi8_r", "cp866"]),
        *((encoding, [word.upper() for word in RUSSIAN]) for encoding in ["cp1251", "koi8_r"]),
        ("cp1252", ("Größe", "Preis €", "Köln", "Düsseldorf")),
        ("cp1252", ("site", "µg/m³", "São João", "°C", "“Å”")),
        ("cp1252", ("town", "price", "Besançon", "Ulm")),
    ],
)
def test_an_encoding_is_guessed_and_noted(encoding, words):
    text = table_text(*words)
    table = read(text.encode(encoding))
    clean = read(text.encode())
    assert (table.names, table.levels, table.cells.tolist()) == (clean.names, clean.levels, clean.cells.tolist())
    (note,) = table.notes
    assert "save it as UTF-8" in note
    assert clean.notes == []


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("euc_jp", "山口"), ("gbk", "霞"), ("cp949", "김"), ("cp1251", "м"), ("cp1250", "Łódź"), ("cp1253", "τιμή")],
)
def test_known_names_and_categories_settle_the_encoding(encoding, word):
    assert read(f"{word},n\n1,2\n".encode(encoding), names=(word,)).names == [word, "n"]
    table = read(f"k;n\n{word};2\n".encode(encoding), names=("k",), words=frozenset({word, "other"}))
    assert table.levels == {0: [word]}


def test_a_faulty_byte_in_utf8_is_named_and_not_taken_for_another_encoding():
    with pytest.raises(DataError, match="line 62: the text changes its encoding"):
        read(table_text(*RUSSIAN).encode() + b"K\xf6ln,1\n")
