"""Whether a database is sound."""

from collections import Counter

from sqlalchemy import Connection, Engine, inspect
from sqlalchemy.exc import DatabaseError

from memeaudit.db.tables import all_tables


def faults(engine: Engine) -> list[str]:
    with engine.connect() as connection:
        try:
            if missing := set(all_tables().tables) - set(inspect(connection).get_table_names()):
                return [f"the table {name} is missing" for name in sorted(missing)]
            return _of_sqlite(connection) if engine.dialect.name == "sqlite" else _of_postgresql(connection)
        except DatabaseError as error:
            return [str(error.orig)]


def _of_sqlite(connection: Connection) -> list[str]:
    found = [line for line in connection.exec_driver_sql("PRAGMA integrity_check(20)").scalars() if line != "ok"]
    orphans = Counter((table, parent) for table, _, parent, _ in connection.exec_driver_sql("PRAGMA foreign_key_check"))
    return found + [_orphaned(count, *tables) for tables, count in orphans.items()]


def _of_postgresql(connection: Connection) -> list[str]:
    found = []
    for table in all_tables().sorted_tables:
        # Reads every value, so that a damaged page raises an error.
        connection.exec_driver_sql(f'SELECT sum(length(each_row::text)) FROM "{table.name}" AS each_row')
        for reference in table.foreign_keys:
            column, parent = reference.parent.name, reference.column.table.name
            found_there = f'SELECT FROM "{parent}" AS parent WHERE parent."{reference.column.name}" = child."{column}"'
            orphans = f'FROM "{table.name}" AS child WHERE "{column}" IS NOT NULL AND NOT EXISTS ({found_there})'
            if count := connection.exec_driver_sql(f"SELECT count(*) {orphans}").scalar():
                found.append(_orphaned(count, table.name, parent))
    return found


def _orphaned(count: int, table: str, parent: str) -> str:
    return f"rows of {table} that refer to a missing row of {parent}: {count:,}"
