import http.server
import json
import os
import subprocess
import sys
import threading

import pyarrow
import pyarrow.parquet
import pytest

import orchard_gym as og
from orchard_gym.core.task_files import load_taskset
from tests.helpers import REFUNDS, read_rows, write_rows

ROWS = read_rows(REFUNDS)
TASKS = [og.Task(**row) for row in ROWS]
LINES = REFUNDS.read_text()
FIRST = '{"id": "a", "prompt": "p"}\n'


def load(path):
    return list(load_taskset(str(path)))


def as_table(row):
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in row.items()}


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        json.dumps(ROWS, indent=2).encode(),
        "".join(json.dumps(row, indent=2) for row in ROWS).encode(),
        json.dumps([as_table(row) for row in ROWS]).encode(),
        json.dumps([{**row, "format_version": 1, "split": None, "date": "x"} for row in ROWS]).encode(),
        json.dumps([{"split": float("nan"), "tags": float("nan"), **row} for row in ROWS]).encode(),
    ],
    ids=["lines", "windows", "utf-16", "array", "indented", "table", "extra fields", "pandas"],
)
def test_json_forms(tmp_path, content):
    (tmp_path / "tasks.json").write_bytes(content)
    assert load(tmp_path / "tasks.json") == TASKS


def test_parquet_does_not_pad_one_tasks_data_with_anothers_keys(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "tasks.parquet")
    assert load(tmp_path / "tasks.parquet") == TASKS


def test_a_folder_is_read_in_name_order(tmp_path):
    write_rows(tmp_path / "b.JSONL", ROWS[1:])
    write_rows(tmp_path / "a.json", ROWS[:1])
    for name in ("README.md", "._a.json"):
        (tmp_path / name).write_text("Not tasks.")
    assert load(tmp_path) == TASKS


def test_values_are_kept(tmp_path):
    row = {"id": 7, "prompt": "[é]\u2028", "split": "validation", "data": {"owner": None}}
    (tmp_path / "t.jsonl").write_text(json.dumps(row, ensure_ascii=False), encoding="utf-8")
    assert load(tmp_path) == [og.Task(id="7", prompt="[é]\u2028", split="dev", data={"owner": None})]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"id": "b"}', "line 2: prompt: Field required"),
        ('[{"id": "b", "prompt": ""}, {"id": "c", "prompt": "", "tags": 3}]', "row 2: tags: "),
        ('{"id": "b", "prompt": "", "data": "{x"}', "line 2: data: is text that is not valid JSON"),
        ('{"id": "b", "prompt": "", "split": "eval"}', "line 2: split: Input should be 'train'"),
        (
            '{"id": "b", "prompt": "", "Split": "test"}',
            "line 2: 'Split' is not a field. Did you mean 'split'?",
        ),
        ('{"id": "b", "prompt": "", "solutions": []}', "line 2: 'solutions' is not a field"),
        (
            '{"id": "b", "prompt": "", "near_misses": [[{"name": ""}]]}',
            "line 2: near_misses.0: step 1 is not",
        ),
        ('{"id": "b", "id": "c"}', "line 2: not readable: the key 'id' is given twice"),
        ('{"id": "b", "prompt": NaN}', "line 2: prompt: Field required"),
        (r'{"id": "b", "prompt": "", "data": "{\"a\": 1, \"a\": 2}"}', "line 2: data: is text that is not"),
        (
            '{"id": "b", "prompt": "", "tags": "' + "[" * 2000 + '"}',
            "line 2: tags: is text that is not valid JSON (it is nested too deeply: the limit is 100 levels)",
        ),
        ('[{"id": "b", "prompt": ""} {}]', "line 2, column 28: not valid JSON (Expecting ',' delimiter"),
        ('[{"id": "b", "prompt": ""},]', "line 2, column 28: not valid JSON (Expecting value; found ']')"),
        ('[{"id": "b", "prompt": ""}', "line 2, column 27: not valid JSON (Expecting ',' delimiter"),
        ('{"format_version": 2}', "line 2: format_version is 2, but this release reads 1"),
        (FIRST, "line 2: the id 'a' is already used at"),
        ("7", "line 2: a task must be a JSON object, not 7"),
        ("// note", "line 2, column 1: not valid JSON (Expecting value; found '// note')"),
        ('{"id": "é"}', "line 2: not UTF-8 text"),
    ],
    ids=lambda text: text[:60],
)
def test_errors_name_the_file_row_and_field(tmp_path, second, message):
    file = tmp_path / "tasks.jsonl"
    file.write_text(FIRST + second, encoding="latin-1")
    with pytest.raises(og.InputError) as caught:
        load(file)
    assert str(caught.value).startswith(f"{file}, {message}")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", None, r"no taskset at .*t\.json"),
        ("t.json", "[]", r"t\.json holds no tasks"),
        ("t.parquet", FIRST, r"t\.parquet is not a parquet file"),
        ("t.json", FIRST + '{"id": "b", "prompt": "", "split": "test"}', r"t\.json: task 'a' has no split"),
    ],
)
def test_unusable_files(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(og.InputError, match=message):
        load(tmp_path / name)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(og.InputError, match=r"pip install 'orchard-gym\[datasets\]'"):
        load(f"hf:{tmp_path}")


@pytest.mark.parametrize("tasks", [ROWS, [*TASKS, og.Task(**ROWS[0])]])
def test_a_taskset_takes_only_distinct_tasks(tasks):
    with pytest.raises(og.InputError, match=r"og\.Task objects, not dict|two tasks have the id 'refund/1'"):
        og.Taskset(tasks)


def test_a_digest_follows_content_and_not_key_order():
    first, same, other = (
        og.Task(id="a", prompt="", data=data).digest
        for data in ({"a": 1, "b": {2, 10}}, {"b": {10, 2}, "a": 1}, {"a": 2, "b": {2, 10}})
    )
    assert first == same != other


LOAD_EACH = """
import json, sys
from orchard_gym.core.task_files import InputError, load_taskset
for source in sys.argv[1:]:
    try:
        print(json.dumps([task.model_dump() for task in load_taskset(source)]))
    except InputError as error:
        print(json.dumps(str(error)))
"""


def test_hugging_face_data_sets_offline(tmp_path):
    requests = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    files = {"one/test": ROWS, "two/train": ROWS[:2], "two/validation": ROWS[2:]}
    schema = pyarrow.Table.from_pylist(ROWS).schema
    for name, rows in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, schema), tmp_path / f"{name}.parquet")
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        variables = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "HF_HOME": str(tmp_path / "home"),
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "ORCHARD_OFFLINE": "1",
        }
        command = [sys.executable, "-c", LOAD_EACH, f"hf:{tmp_path}/one", f"hf:{tmp_path}/two", "hf:no/such"]
        output = subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout
        hub.shutdown()
    one, two, missing = map(json.loads, output.splitlines())
    assert [og.Task(**row) for row in one] == TASKS
    assert [row["split"] for row in two] == ["train", "train", "dev"]
    assert missing.startswith("hf:no/such cannot be loaded")
    assert requests == []
