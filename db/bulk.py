"""Writing many rows at once."""

from sqlalchemy.orm import Session

_CACHE_KILOBYTES = 64_000


def widen_cache(db: Session) -> None:
    """Rows land all over the indexes of hashes. With SQLite's usual 2 MB, each page would be written many times."""
    if db.get_bind().dialect.name == "sqlite":
        db.connection().exec_driver_sql(f"PRAGMA cache_size=-{_CACHE_KILOBYTES}")
