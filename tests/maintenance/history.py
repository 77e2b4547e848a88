"""A small workspace in which something of everything has happened, and all that can be exported from it."""

import json

from memeaudit.db.tables.memes import Meme
from memeaudit.workflows import memes
from memeaudit.workflows.audit import tags
from memeaudit.workflows.datasets.snapshots import create_snapshot
from memeaudit.workflows.export import kinds
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.ingest import import_path
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.pairs import records
from memeaudit.workflows.pipeline import backlog, on_demand
from memeaudit.workflows.review import deciding, referrals
from tests.data.files import lines, write
from tests.support import add_person, rows

ROWS = [
    {"id": "01235", "img": "1.png", "text": "look they are vermin", "label": 1, "split": "train", "likes": 2**40},
    {"id": "NA", "img": "2.png", "text": "look they are vermin", "label": 0, "split": "train"},
    {"id": "3", "img": "3.png", "text": "Ünïcode 🐈 'quoted' %s \\", "split": "test", "post": "a post"},
    {"id": "4", "img": "4.png", "text": "my monday cofee"},
    {"id": "5", "img": "5.png", "text": "to be erased"},
    {"id": "6", "text": "words alone", "reports": 3},
]


def live_a_little(workspace, scratch):
    owner, ana = workspace.owner, add_person(workspace, "ana")
    pictures = {f"{number}.png": number for number in range(1, 6)}
    import_path(workspace, owner, write(scratch / "forum", {"memes.jsonl": lines(*ROWS)} | pictures))
    hateful, benign, odd, misspelt, erased, words = (meme.key for meme in rows(workspace, Meme))
    memes.fix_caption(workspace, ana, misspelt, "my monday coffee")
    backlog.index_all(workspace)
    backlog.score_all(workspace)
    on_demand.explain(workspace, owner, words)
    records.record_pair(workspace, ana, hateful, benign)
    deciding.undo(workspace, ana, deciding.decide(workspace, ana, odd, deciding.Verdict.HATEFUL).uuid)
    deciding.decide(workspace, ana, odd, deciding.Verdict.NOT_HATEFUL, details=deciding.Details(note="a cat"))
    deciding.decide(workspace, owner, words, deciding.Verdict.HATEFUL)
    referrals.appeal(workspace, owner, words, "It quotes a film.")
    tags.add(workspace, owner, [hateful, odd], "animals")
    create_snapshot(workspace, owner, "first")
    erasure.erase(workspace, owner, keys=[erased])


def exports(workspace, folder):
    """Every table's rows. From the log, the entries that exporting and restoring add are left out."""
    found = {}
    for name in (name for name, kind in kinds.KINDS.items() if ".jsonl" in kind.writers):
        kinds.export(
            workspace, workspace.owner, name, file := folder / f"{name}.jsonl", ExportOptions(with_undone=True)
        )
        written = map(json.loads, file.read_text("utf-8").splitlines())
        found[name] = [row for row in written if not row.get("action", "").endswith((".exported", ".restored"))]
    return found
