"""PostgreSQL's readers end with a commit, which keeps prepared statements. It must keep nothing else."""

import pytest
from sqlalchemy import text

from memeaudit.db.tables.memes import Source
from tests.support import rows


@pytest.mark.databases("postgresql")
def test_a_reader_keeps_its_plans_and_no_change(workspace):
    workspace.engine.dispose()
    for _ in range(8):
        rows(workspace, Source)
    with workspace.read() as db:
        assert db.scalar(text("SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE '%FROM sources%'"))
        db.add(Source(name="never stored"))
        db.flush()
    assert not rows(workspace, Source)
