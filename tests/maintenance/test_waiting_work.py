"""What waited in a workspace of release 0.1.0 is done after the upgrade."""

import pkgutil
import shutil
import sqlite3
from contextlib import closing

from memeaudit.db.tables.activity import Job
from memeaudit.workflows.background import jobs, processes
from memeaudit.workflows.workspace import Workspace
from tests.api.receiver import Receiver, eventually
from tests.maintenance.test_old_workspaces import ANYWHERE, RELEASES, move_encoders
from tests.support import rows

HANDLERS = """audit.report:report_job audit.search:meaning_job audit.what_if:score_job audit.what_if:explanation_job
entities:describe_job explaining:explain_job export.downloads:run_export ingest.uploads:run_import pairs.mining:mine_job
pairs.authoring:draft_job retrain.evaluation:scores_job retrain.outlines:run_job retrain.outlines:evidence_job
retrain.runs:training_job retrain.shelf:import_job team.erasure:erase_job"""
THEN = "2020-01-01 00:00:00.000000"


def insert(db, table, **row):
    db.execute(
        f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
    )


def add_job(db, key, handler, state, arguments="{}"):
    blank = {
        "title": "",
        "own_process": 1,
        "user_key": 1,
        "attempts": 0,
        "stage": "",
        "done": 0,
        "total": 0,
        "detail": "{}",
    }
    asked = {"handler": f"workflows.{handler}", "state": state, "arguments": arguments}
    insert(db, "jobs", key=key, created_at="2999-01-01 00:00:00.000000", **asked, **blank)


def test_jobs_deliveries_and_alerts_that_waited_are_not_lost(tmp_path):
    shutil.unpack_archive(RELEASES / "0.1.0.zip", tmp_path)
    move_encoders(tmp_path, ANYWHERE, str(tmp_path))
    with Receiver() as hook, Receiver() as service:
        with closing(sqlite3.connect(next((tmp_path / "workspace").glob("meme*.db")))) as db, db:
            for table in ("deliveries", "webhooks", "destinations", "alerts"):
                db.execute(f"DELETE FROM {table}")
            for key, handler in enumerate(HANDLERS.split(), 100):
                add_job(db, key, handler, "done")
            add_job(db, 200, "team.erasure:erase_job", "running", '{"keys": [], "older_than_days": null}')
            [meme] = db.execute("SELECT key FROM memes WHERE removed IS NULL AND NOT quarantined").fetchone()
            db.execute("UPDATE memes SET status = 'open' WHERE key = ?", [meme])
            insert(db, "settings", name="announced", value='{"log_key": 9999}')  # No newer event supersedes it.
            about = {"meme_key": meme, "created_at": THEN}
            event = {"uuid": "old", "source": "forum", "number": 0, "type": "meme.flagged", "standing": "{}"}
            insert(db, "events", key=900, **event, **about)
            insert(db, "webhooks", key=1, url=hook.url, secret="whsec_AAAA", paused=0, delivered=0, created_at=THEN)
            insert(db, "deliveries", event_key=900, webhook_key=1, attempts=3, due_at=THEN)
            url = service.url.replace("http", "json")
            insert(db, "subscriptions", user_key=1, threshold=0.5, categories="[]", minutes=5)
            insert(db, "destinations", user_key=1, url=url, service="JSON", due_at=THEN, failures=2)
            insert(db, "alerts", user_key=1, score=0.9, seen=0, sent=0, **about)

        workspace = Workspace(tmp_path / "workspace")
        assert all(callable(pkgutil.resolve_name(job.handler)) for job in rows(workspace, Job))
        with processes.supervised_worker(workspace):
            eventually(lambda: hook.requests and service.requests and not jobs.waiting(workspace))
    assert jobs.get(workspace, 200).result == {"erased": 0}
    assert hook.requests[0][0]["webhook-id"] == "msg_old"
    assert b"passed your threshold" in service.requests[0][1]
