"""A small workspace in which something of everything has happened, and all that can be exported from it."""

import json
from datetime import datetime

from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Served
from memeaudit.formats.datasets import MemeRecord
from memeaudit.workflows import memes
from memeaudit.workflows.audit import tags
from memeaudit.workflows.datasets.snapshots import create_snapshot
from memeaudit.workflows.export import kinds
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.ingest import import_path, store_meme
from memeaudit.workflows.ingest.predictions import import_predictions
from memeaudit.workflows.known_memes import hash_lists
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.pairs import records
from memeaudit.workflows.pipeline import backlog, on_demand
from memeaudit.workflows.platforms import tokens, webhooks
from memeaudit.workflows.review import deciding, referrals
from memeaudit.workflows.rules import policy
from memeaudit.workflows.rules.questions import PolicyQuestion, QuestionKind
from memeaudit.workflows.signals import catalogue
from memeaudit.workflows.signals.drafts import SignalDraft, SignalKind
from tests.data.files import lines, write
from tests.support import BLUE, RED, add_person, png, rows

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


def connect_and_customise(workspace, scratch):
    """What a team adds after `live_a_little`: its own questions, signals and lists, a platform, and another model."""
    owner = workspace.owner
    asked = [PolicyQuestion("Irony?", QuestionKind.CHOICE, ["yes", "no"]), PolicyQuestion("Why?", QuestionKind.TEXT)]
    edition = policy.publish(workspace, owner, "No attacks.", groups=["religion"], attacks=[], questions=asked)
    catalogue.save(workspace, owner, SignalDraft(SignalKind.TERM, "Vermin", "vermin", "It calls people pests."))
    hash_lists.import_list(workspace, owner, "partners", b"0f" * 32)
    tokens.add(workspace, owner, "forum")
    webhooks.pause(workspace, owner, webhooks.add(workspace, owner, "https://forum.invalid/verdicts")[0])

    context = {"author": "bo", "posted_at": datetime(2026, 3, 4), "report_reasons": ("hate: look at the second",)}
    album = MemeRecord("7", "those vermin again", png(RED), more_pictures=(png(BLUE),), **context)
    reported = store_meme(workspace, owner, "forum", album).key
    hidden = store_meme(workspace, owner, "forum", MemeRecord("8", "not for everyone")).key
    backlog.index_all(workspace)
    backlog.score_all(workspace)
    shown = deciding.Shown(1, None, edition.key, False, Served.RANKED)
    details = deciding.Details(groups=["religion"], answers={"Irony?": "no"}, free_texts={"Why?": "It means people."})
    deciding.decide(workspace, owner, reported, deciding.Verdict.HATEFUL, shown=shown, details=details)
    referrals.quarantine(workspace, owner, hidden)
    scores = write(scratch, {"theirs.csv": "id,proba,reason\n01235,0.9,a slur\nNA,0.2,\n"}) / "theirs.csv"
    import_predictions(workspace, owner, scores, name="theirs")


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
