"""Where a workspace keeps its database and its pictures: in its folder, unless a setting says otherwise."""

import json
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from memeaudit.db.engine import sqlite_url
from memeaudit.formats.disk import atomic_write
from memeaudit.workflows.errors import UserError, require_extra

SETTINGS_FILE = "settings.toml"
DATABASE_FILE = "memeaudit.db"
VARIABLES = {"database": "MEMEAUDIT_DATABASE_URL", "pictures": "MEMEAUDIT_PICTURES_URL"}


def postgresql_url(text: str) -> URL:
    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        # Without the text, which may hold a password.
        raise UserError("The database's URL must look like postgresql://USER:PASSWORD@HOST:PORT/NAME.")
    require_extra("psycopg", "postgresql", "PostgreSQL")
    return url.set(drivername="postgresql")


def stored_settings(root: Path) -> dict[str, str]:
    file = root / SETTINGS_FILE
    try:
        settings = tomllib.loads(file.read_text("utf-8")) if file.exists() else {}
    except ValueError as error:
        raise UserError(f"{file} is not valid TOML: {error}.") from None
    for name, value in settings.items():
        if name not in VARIABLES or not isinstance(value, str):
            raise UserError(f"{file} may hold only `database` and `pictures`, each a URL in quotes. Check `{name}`.")
    return settings


def store_settings(root: Path, **changes: str) -> None:
    settings = stored_settings(root) | changes
    with atomic_write(root / SETTINGS_FILE) as draft:
        draft.touch(mode=0o600)
        lines = (f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in settings.items())
        draft.write_text("".join(lines), "utf-8")


@dataclass(frozen=True)
class Locations:
    """`pictures` is None where they are in the folder."""

    database: URL = field(repr=False)
    pictures: str | None

    @classmethod
    def of(cls, root: Path) -> Locations:
        given = {name: os.environ[variable] for name, variable in VARIABLES.items() if os.environ.get(variable)}
        settings = stored_settings(root) | given
        database = settings.get("database")
        return cls(postgresql_url(database) if database else sqlite_url(root / DATABASE_FILE), settings.get("pictures"))
