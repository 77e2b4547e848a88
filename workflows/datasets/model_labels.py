"""A second opinion's answers as further examples for a training run. They never become labels."""

from copy import copy
from dataclasses import replace

from sqlalchemy import case, func, select
from sqlalchemy.orm import Session

from memeaudit.db import second_opinions
from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.memes import Meme, Status
from memeaudit.db.tables.second_opinions import SecondOpinion
from memeaudit.db.tables.versions import Version
from memeaudit.formats.datasets.columns import HATE
from memeaudit.workflows.datasets.catalogue import Catalogue, marks_of
from memeaudit.workflows.datasets.selection import TrainingMeme, TrainingSet, with_copies
from memeaudit.workflows.errors import UserError


def with_model_labels(
    db: Session, view: LabelView, selection: TrainingSet, teacher: Version | None, *, needs_regions: bool
) -> TrainingSet:
    """Adds the memes that no person has judged, and that match none which is for measuring or held out."""
    if teacher is None:
        raise UserError("No version gives second opinions. Choose one with: memeaudit models second-opinion NAME")
    if view.snapshot_key is not None:
        raise UserError("A snapshot holds no second opinions. Choose either a snapshot or the second opinions.")
    if selection.meanings.used and HATE not in selection.meanings.used:
        raise UserError("Second opinions mean hate, and the chosen labels do not. To mix them, add --meaning hate.")
    # An answer with a caveat is about a part of the meme only.
    answered = (SecondOpinion.version_key == teacher.key, SecondOpinion.caveat.is_(None))
    unjudged = (Meme.status == Status.OPEN, Meme.verdicts == 0, Meme.label.is_(None))
    said = case((SecondOpinion.proba >= teacher.threshold, 1), (SecondOpinion.proba < teacher.threshold, 0))
    verdict = select(said).where(second_opinions.current(), *answered, *unjudged).correlate(Meme).scalar_subquery()
    only_answered = set(db.scalars(select(Meme.key).where(verdict.is_not(None), view.label.is_(None))))

    widened = copy(view)
    widened.label = func.coalesce(view.label, verdict)
    catalogue = Catalogue(db, widened)
    entries = catalogue.entries
    kept_out = [each for each in entries.values() if each.for_measuring or selection.draws.get(each.key, each.held_out)]
    barred = with_copies(catalogue, kept_out)
    marks = marks_of(entries[key] for key in barred)
    taken = {each.repost_key for each in entries.values() if each.label is not None and each.key not in only_answered}
    taught = []
    for entry in (entries[key] for key in sorted(only_answered)):
        usable = entry.visible and (entry.has_regions or not needs_regions)
        if usable and entry.key not in barred and marks.isdisjoint(entry.marks) and entry.repost_key not in taken:
            taken.add(entry.repost_key)
            taught.append(TrainingMeme(entry.key, int(entry.label == 1), entry.group, entry.source, None, (), True))
    # Such a meme may join two groups, which must then stay in one fold.
    regrouped = [replace(meme, group=entries[meme.key].group) for meme in selection.memes]
    return replace(selection, memes=regrouped, model_labelled=taught, teacher=teacher.name)
