"""The tables, one module per area."""

import importlib
import pkgutil

from sqlalchemy import MetaData

from memeaudit.db.tables.base import Base


def all_tables() -> MetaData:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return Base.metadata
