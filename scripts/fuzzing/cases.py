"""Each function makes one input in the working directory, and has nnrun read it. `write_projects` has filled that."""

import hashlib
import io
import json
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import yaml

import nnrun
from fuzzing import projects, tables
from fuzzing.damage import any_value, damage_bytes, damage_text, damage_tree, places, value_at
from nnrun.analysis.compare.candidates import read_candidates
from nnrun.analysis.network_description import describe
from nnrun.cli.evaluate import evaluate
from nnrun.cli.init import init
from nnrun.cli.predict import predict
from nnrun.config.loading import read_config
from nnrun.config.schema import Settings
from nnrun.data.reading import read_table, stream_tables
from nnrun.data.table import ReadHints
from nnrun.runs import checkpoint
from nnrun.runs.session import Session

PREFIX = "input"  # of every file that a case writes
NAMES = list(projects.CONFIGS)
COLUMNS = projects.sound_columns()
HINTS = [
    ReadHints(),
    ReadHints(),
    ReadHints(names=("a", "b"), numbers=frozenset("a"), text=frozenset("b"), dates={"t": "%d/%m/%Y"}),
    ReadHints(headerless=(("a", "b", "t"),), numbers=frozenset("a"), decimal_comma=True, keeps_typed=True),
    ReadHints(categorical=(1,)),
    ReadHints(basic=True),
    ReadHints(transpose=True),
]
REFERENCES = [1, 2, 3, "1-2", "2-3", "3 - 1", "1:3", "a", "b", "t", "all", "left", "a-b", "0", "010", "1,2"]


def _words_in(tree: Any) -> list[str]:
    keys_and_values = (item for path in places(tree) for item in (path[-1], value_at(tree, path)))
    return sorted({item for item in keys_and_values if isinstance(item, str) and " " not in item})


def _schema_words(schema: Any) -> set[str]:
    """The keys of a config, and the values that they take."""
    if isinstance(schema, dict):
        return {*schema.get("properties", ()), *schema.get("enum", ())} | _schema_words(list(schema.values()))
    return set().union(*map(_schema_words, schema)) if isinstance(schema, list) else set()


CONFIG_WORDS = sorted({*_schema_words(Settings.model_json_schema()), *_words_in(projects.CONFIGS), "<<", "groups"})


def _write(content: bytes | str, ending: str = "") -> Path:
    path = Path(PREFIX + ending)
    path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
    return path


def _write_config(config: dict[str, Any]) -> Path:
    return _write(json.dumps(config, ensure_ascii=False), ".yaml")


def _noted(arguments: Any) -> Any:
    """Keeps an input that is not a file where a failure's report will have it."""
    _write(ascii(arguments), ".arguments")
    return arguments


def _reading(make: Callable[[Random], bytes]) -> Callable[[Random], None]:
    def case(random: Random) -> None:
        path, hints = _write(make(random)), _noted(random.choice(HINTS))
        for table in stream_tables(path, hints) if random.random() < 0.3 else [read_table(path, hints)]:
            assert table.cells.shape[1] == len(table.kinds) == len(set(table.names))
            for column, levels in table.levels.items():
                assert not (table.cells[:, column] >= len(levels)).any()

    return case


def _prepare(config: Path, overrides: list[str]) -> None:
    """All that `train` does before its first step."""
    Session(read_config(config, overrides))


def config_text(random: Random) -> None:
    config = projects.sound_config(random.choice(NAMES))
    config["layers"].insert(0, config["layers"][0])  # it is written with an anchor and an alias
    text = yaml.safe_dump(config, default_flow_style=random.choice([None, None, True, False]), sort_keys=False)
    read_config(_write(damage_bytes(random, text.encode()), ".yaml")).mistakes.raise_any()


def config_values(random: Random) -> None:
    _prepare(_write_config(damage_tree(random, projects.sound_config(random.choice(NAMES)), CONFIG_WORDS)), [])


def _override(random: Random, name: str, values: int) -> str:
    config = projects.sound_config(name)
    path = random.choice(list(places(config)))
    keys = [str(key + 1) if isinstance(key, int) else key for key in path]
    keys[-1] = random.choice([keys[-1]] * 3 + [random.choice(CONFIG_WORDS)])
    choices = [random.choice([value_at(config, path), any_value(random, CONFIG_WORDS)]) for _ in range(values)]
    texts = (json.dumps(choice).replace('"', random.choice(['"', ""])) for choice in choices)
    return damage_text(random, f"{'.'.join(keys)}={','.join(texts)}")


def set_option(random: Random) -> None:
    name = random.choice(NAMES)
    overrides = [_override(random, name, values=1) for _ in range(random.randint(1, 2))]
    read_config(f"{name}.yaml", _noted(overrides)).mistakes.raise_any()


def vary_option(random: Random) -> None:
    name = random.choice(NAMES)
    vary = [_override(random, name, values=2) for _ in range(random.randint(1, 2))]
    read_candidates([f"{name}.yaml"], _noted(vary), [], controls=False, notes=[])


def _references(random: Random) -> list[Any]:
    chosen = random.sample(REFERENCES, random.randint(1, 3))
    return [damage_text(random, item) if isinstance(item, str) else item for item in chosen]


def links(random: Random) -> None:
    first = {"groups": [{"name": name, "neurons": 2, "transfer": "tanh"} for name in ("left", "a")]}
    layers = [first, {"neurons": 1, "links": _references(random), "from": random.choice(["input", "first"])}]
    first["name"] = "first"
    nnrun.build(_noted(layers), ["a", "b", "t"]).forward(np.ones((1, 3)))


def _graph(file: Path, labels: Path | None = None) -> None:
    graph = {"edges": [{"file": str(file)}]} | ({"labels": {"file": str(labels)}} if labels else {})
    nnrun.build([{"graph": graph, "transfer": "tanh"}, {"neurons": 1}], ["a", "b", "c"]).forward(np.ones((1, 3)))


def gmt(random: Random) -> None:
    _graph(_write(damage_bytes(random, projects.SETS.encode()), ".gmt"))


def edges(random: Random) -> None:
    nodes = ["a", "b", "c", "left", "right", "top", "007", "1e5", "NA", "2024-01-31"]
    more = "".join(f"{random.choice(nodes)},{random.choice(nodes)}\n" for _ in range(random.randrange(3)))
    text = (projects.EDGES + more).replace(",", random.choice(",\t "))
    labels = _write(damage_bytes(random, projects.LABELS.encode()), "-labels.csv") if random.random() < 0.2 else None
    _graph(_write(damage_bytes(random, text.encode()), ".csv"), labels)


def _mostly_sound_csv(random: Random, columns: tables.Columns) -> bytes:
    if random.random() < 0.2:
        return tables.delimited(random, columns)
    return tables.csv_text(tables.rows_of(columns)).encode()


def _changed_rows(random: Random) -> Path:
    """The sound rows, with another spelling or kind of cell in one column."""
    columns = COLUMNS | {random.choice("aatty"): tables.column(random, projects.ROWS)}
    return _write(_mostly_sound_csv(random, columns), ".csv")


def lags(random: Random) -> None:
    config = projects.sound_config("series")
    data = config["data"]
    if random.random() < 0.5:
        data["lags"][random.choice("yac")] = _references(random)
    else:
        data["train"] = str(_changed_rows(random))
        data["time"] = random.choice([["t"], ["t"], ["t"], ["id"], ["a", "id"], ["t", "id"]])
        data |= random.choice([{}, {}, {"series": "kind"}])
    _prepare(_write_config(config), [])


def paired_files(random: Random) -> None:
    rows = random.randint(1, 8)
    samples = tables.column(random, rows, tables.ids)
    inputs = {"sample": samples, "a": tables.column(random, rows), "b": COLUMNS["b"][:rows]}
    targets = {random.choice(["sample", "id"]): random.sample(samples, rows), "y": tables.column(random, rows)}
    files = {"inputs": inputs, "targets": targets}
    train = {role: str(_write(_mostly_sound_csv(random, columns), f"-{role}.csv")) for role, columns in files.items()}
    data = {"train": train} | random.choice([{}, {}, {"id": "sample"}, {"transpose": True}])
    _prepare(_write_config({"data": data, "layers": [{}]}), [])


def first_config(random: Random) -> None:
    is_small = random.random() < 0.5
    data = _write(_mostly_sound_csv(random, tables.any_columns(random)), ".csv") if is_small else _changed_rows(random)
    out = Path(f"{PREFIX}.yaml")
    init(data, target=_noted(random.choice([None, ["y"], ["1"]])), out=out)
    _prepare(out, [])


def rows_to_predict(random: Random) -> None:
    name, data = random.choice(NAMES), _changed_rows(random)
    if random.random() < 0.3:
        evaluate(Path(_noted(name)), data)
        return
    options = [{}, {"interval": 0.5}, {"keep": list(map(str, _references(random)))}]
    options += [{"steps": 1}] * 3 if name == "series" else [{"neurons": [damage_text(random, "left")]}]
    name, chosen = _noted((name, random.choice(options)))
    predict(Path(name), data, **chosen)


def typed_row(random: Random) -> None:
    row = random.choice([",", ";", " "]).join(COLUMNS[name][0] for name in "abct")
    predict(Path("groups"), rows=_noted([damage_text(random, row)]))


@cache
def _model(name: str) -> nnrun.Model:
    return nnrun.load(name)


def python_rows(random: Random) -> None:
    columns = {name: [float(cell) if name in "ab" else cell for cell in COLUMNS[name][:2]] for name in "abct"}
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    records = [dict(zip(columns, row, strict=True)) for row in rows]
    given = random.choice([columns, rows, records, rows[0], records[0]])
    _model("groups").predict(_noted(damage_tree(random, given, [*"abct", *tables.WORDS, *tables.GAPS])))


@cache
def _model_file(name: str) -> tuple[bytes, list[str]]:
    content = Path(name, "model.json").read_bytes()
    return content, _words_in(json.loads(content))


def model_file(random: Random) -> None:
    content, words = _model_file(random.choice(NAMES))
    if random.random() < 0.1:
        content = damage_bytes(random, content)
    else:
        content = json.dumps(damage_tree(random, json.loads(content), words)).encode()
    path = _write(content, ".json")
    model = nnrun.load(path)
    match random.randrange(4):
        case 0:
            describe(model.encoder, model.topology, model.members[0], True)
        case 1:
            evaluate(path, Path("rows.csv"))
        case _:
            predict(path, Path("rows.csv"), interval=0.5 if model.intervals else None)


def checkpoint_content(random: Random) -> None:
    """With a digest that fits, since the checks behind it are the ones to try."""
    with np.load(f"{random.choice(['groups', 'image'])}-stopped/checkpoint.npz") as archive:
        entries = dict(archive)
    state = json.loads(entries[checkpoint.STATE_ENTRY].tobytes())
    fingerprint = dict(state["fingerprint"])
    counts = dict.fromkeys([1, 2], len(entries[state["states"][0]["point"]["parameters"]]))
    text = json.dumps(damage_tree(random, state, _words_in(state))).encode()
    entries[checkpoint.STATE_ENTRY] = np.frombuffer(text, np.uint8)
    entries[checkpoint.DIGEST_ENTRY] = np.frombuffer(hashlib.sha256(text).digest(), np.uint8)
    content = io.BytesIO()
    np.savez(content, **entries)
    path = _write(content.getvalue(), ".npz")
    checkpoint.checkpoint_version(path)
    checkpoint.load_checkpoint(path, counts, fingerprint)


def run_directory(random: Random) -> None:
    run = Path(shutil.copytree(f"{random.choice(NAMES)}-stopped", PREFIX))
    file = run / random.choice(["checkpoint.npz"] * 4 + ["config.yaml", "summary.json", "history.csv", "train.hashes"])
    file.write_bytes(damage_bytes(random, file.read_bytes()))
    if file.suffix == ".hashes":
        evaluate(run, Path("rows.csv"))
    else:
        nnrun.train(run, resume=True, jobs=1, plots=False)


class Kind(NamedTuple):
    case: Callable[[Random], None]
    weight: int  # its part of the inputs: less where each takes longer


KINDS = {
    "csv": Kind(_reading(lambda random: tables.delimited(random, tables.any_columns(random))), 28),
    "numbers-and-dates": Kind(_reading(tables.spellings), 24),
    "arff": Kind(_reading(tables.arff), 36),
    "idx": Kind(_reading(tables.idx), 28),
    "npy": Kind(_reading(tables.npy), 36),
    "parquet": Kind(_reading(tables.parquet), 4),
    "xlsx": Kind(_reading(tables.workbook), 16),
    "gmt": Kind(gmt, 26),
    "edges": Kind(edges, 10),
    "config-text": Kind(config_text, 40),
    "config-values": Kind(config_values, 8),
    "set": Kind(set_option, 38),
    "vary": Kind(vary_option, 2),
    "links": Kind(links, 40),
    "lags": Kind(lags, 6),
    "pairs": Kind(paired_files, 4),
    "init": Kind(first_config, 2),
    "predict": Kind(rows_to_predict, 4),
    "typed-row": Kind(typed_row, 2),
    "python-rows": Kind(python_rows, 8),
    "model": Kind(model_file, 21),
    "checkpoint": Kind(checkpoint_content, 16),
    "resume": Kind(run_directory, 1),
}
