"""A database as plain values: records by model and id. A many-to-many field is a sorted list."""

import sqlite3
from typing import Any

from django.apps import apps

Records = dict[str, dict[int, dict[str, Any]]]
_MODELS = {model._meta.model_name: model._meta for model in apps.get_models()}
_UNSCORED = ("session", "logentry")


def write(database: sqlite3.Connection, records: Records) -> None:
    database.execute("BEGIN")
    for name, table in records.items():
        model = _MODELS[name]
        columns = ", ".join(f'"{field.column}"' for field in model.fields)
        values = ", ".join(f":{field.name}" for field in model.fields)
        database.executemany(f"INSERT INTO {model.db_table} ({columns}) VALUES ({values})", table.values())
        for field in model.many_to_many:
            ids = {key: number for number, key in _keys(database, field).items()}
            database.executemany(
                f"INSERT INTO {field.m2m_db_table()} ({_link_columns(field)}) VALUES (?, ?)",
                [(number, ids[key]) for number, record in table.items() for key in record[field.name]],
            )
    database.execute("COMMIT")


def read(database: sqlite3.Connection) -> Records:
    return {name: _table(database, model) for name, model in _MODELS.items() if name not in _UNSCORED}


def _table(database: sqlite3.Connection, model: Any) -> dict[int, dict[str, Any]]:
    # The plus sign hides a column's type, by which Django would convert its values.
    columns = ", ".join(f'+"{field.column}"' for field in model.fields)
    names = [field.name for field in model.fields]
    rows = database.execute(f"SELECT {columns} FROM {model.db_table} ORDER BY id")
    table = {row[0]: dict(zip(names, row, strict=True)) for row in rows}
    for field in model.many_to_many:
        keys = _keys(database, field)
        links = database.execute(f"SELECT {_link_columns(field)} FROM {field.m2m_db_table()}").fetchall()
        for number, record in table.items():
            record[field.name] = sorted(keys[other] for own, other in links if own == number)
    return table


def _link_columns(field: Any) -> str:
    return f"{field.m2m_column_name()}, {field.m2m_reverse_name()}"


def _keys(database: sqlite3.Connection, field: Any) -> dict[int, Any]:
    """Django numbers the permissions itself, so they go by their code names."""
    related = field.related_model._meta
    key = "codename" if related.model_name == "permission" else "id"
    return dict(database.execute(f"SELECT id, {key} FROM {related.db_table}"))
