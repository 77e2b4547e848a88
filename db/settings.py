"""Named groups of settings."""

from typing import Any

from sqlalchemy.orm import Session

from memeaudit.db.tables.people import Setting


def get(db: Session, name: str) -> dict[str, Any]:
    """Rules ask for each meme, so a session reads a group only once. It is one transaction, which sees no change."""
    if (Setting, name) not in db.info:
        setting = db.get(Setting, name)
        db.info[Setting, name] = setting.value if setting else {}
    return db.info[Setting, name]


def put(db: Session, name: str, value: dict[str, Any]) -> None:
    db.merge(Setting(name=name, value=value))
    db.info[Setting, name] = value
