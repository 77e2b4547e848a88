"""Named groups of settings."""

from typing import Any

from sqlalchemy.orm import Session

from memeaudit.db.tables.people import Setting


def get(db: Session, name: str) -> dict[str, Any]:
    setting = db.get(Setting, name)
    return setting.value if setting else {}


def put(db: Session, name: str, value: dict[str, Any]) -> None:
    db.merge(Setting(name=name, value=value))
