"""The rule that says which memes and pairs a training run uses."""

import hashlib
from collections import Counter
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from memeaudit.db.memes import visible
from memeaudit.db.snapshots import LabelView
from memeaudit.db.tables.memes import CaptionOrigin, Meme, Picture
from memeaudit.formats.captions import caption_key
from memeaudit.model.api.inputs import DEVELOPMENT_SPLITS, MIN_LABELS, LabelledText
from memeaudit.workflows.datasets.catalogue import Catalogue, CatalogueMeme, grouped, marks_of
from memeaudit.workflows.datasets.meanings import MeaningChoice, checked_meanings, choose_meanings
from memeaudit.workflows.datasets.splits import kept_from_training
from memeaudit.workflows.rules.identity import STRICT_MATCH

HELD_OUT_SHARE = 0.2
MOST_UNLABELLED = 5000


class LeftOut(StrEnum):
    """Each value completes "12 memes are ..."."""

    FOR_MEASURING = "in a test split or a measure-only source"
    TOUCHING = "copied from, or matching, a meme that is for measuring"
    HELD_OUT = "held out for comparing versions"
    REPOST = "reposts of a meme that is used"
    CONFLICT = "reposts whose labels disagree"
    NO_REGIONS = "without region features"
    OTHER_MEANING = "labelled for something that was not chosen"


@dataclass(frozen=True)
class TrainingMeme:
    key: int
    label: int
    group: int
    source: str
    split: str | None
    categories: Sequence[str] = ()
    model_labelled: bool = False


@dataclass(frozen=True)
class TrainingSet:
    """`pairs` hold the hateful meme's key first. `draws` is the held-out state of memes that had none yet."""

    memes: list[TrainingMeme]
    pairs: list[tuple[int, int]]
    left_out: dict[int, LeftOut]
    draws: dict[int, bool]
    stand_ins: dict[int, int]
    """For each meme that is used or is a repost of one, the key of the one that is used."""
    meanings: MeaningChoice
    model_labelled: Sequence[TrainingMeme] = ()
    """Undecided memes with the verdict of the version `teacher`. They are not among `memes`."""
    teacher: str | None = None

    def withholds(self, key: int) -> bool:
        """Whether the meme is kept from training for good. A draw that no run has kept may still fall otherwise."""
        why = self.left_out.get(key)
        return why in (LeftOut.FOR_MEASURING, LeftOut.TOUCHING) or (why is LeftOut.HELD_OUT and key not in self.draws)

    def summary(self) -> dict[str, Any]:
        counts = Counter((meme.source, meme.split or "", meme.label) for meme in self.memes)
        taught: dict[str, Any] = {"by": self.teacher, "memes": len(self.model_labelled)}
        taught["hateful"] = sum(meme.label for meme in self.model_labelled)
        return {
            **({"model_labelled": taught} if self.teacher else {}),
            "memes": len(self.memes),
            "hateful": sum(meme.label for meme in self.memes),
            "pairs": len(self.pairs),
            "meanings": list(self.meanings.used),
            "categories": dict(Counter(name for meme in self.memes for name in meme.categories).most_common()),
            "parts": [
                {"source": source, "split": split or None, "hateful": counts[source, split, 1]}
                | {"not_hateful": counts[source, split, 0]}
                for source, split in sorted({(source, split) for source, split, _ in counts})
            ],
            "left_out": {str(why): count for why, count in Counter(self.left_out.values()).most_common()},
        }


def select_for_training(
    db: Session,
    view: LabelView,
    *,
    needs_regions: bool = False,
    preferred: Container[int] = (),
    meanings: Collection[str] = (),
) -> TrainingSet:
    """Changes nothing. A run calls `keep_draws` before it learns from the result.

    One meme stands for its reposts: a `preferred` one, where there is one. Only labels with one of
    `meanings` are used. With none given all are, and the result says whether a person must choose.
    """
    catalogue = Catalogue(db, view)
    entries = list(catalogue.entries.values())
    measured_reposts = {entry.repost_key for entry in entries if entry.for_measuring}
    left_out = _kept_for_measuring(catalogue)
    for entry in entries:
        # Reposts share their decisions, so any decision on this one is also a decision on a test meme.
        if entry.repost_key in measured_reposts and entry.key not in left_out:
            entry.label, entry.decided = entry.label if view.imported else entry.imported_label, False
            if entry.label is None:
                left_out[entry.key] = LeftOut.TOUCHING

    open_to_training = [entry for entry in entries if entry.key not in left_out]
    usable = [entry for entry in open_to_training if _labelled(entry) and (entry.has_regions or not needs_regions)]
    choice = choose_meanings((entry.meanings for entry in usable), checked_meanings(db, meanings))
    unchosen = [entry for entry in usable if choice.used and set(choice.used).isdisjoint(entry.meanings)]
    for entry in unchosen:
        entry.label = None  # It still ties its group together, but does not count towards the held-out share.
    draws = _draw(open_to_training)
    held_out = with_copies(catalogue, (entry for entry in entries if draws.get(entry.key, entry.held_out)))
    candidates = []
    for entry in filter(_labelled, open_to_training):
        if entry.key in held_out:
            left_out[entry.key] = LeftOut.HELD_OUT
        elif needs_regions and not entry.has_regions:
            left_out[entry.key] = LeftOut.NO_REGIONS
        else:
            candidates.append(entry)

    stand_in: dict[int, TrainingMeme] = {}
    for reposts in grouped(candidates, "repost_key"):
        first, *others = sorted(reposts, key=lambda entry: (entry.key not in preferred, entry.source, entry.id))
        if any(entry.label != first.label for entry in others):
            left_out |= dict.fromkeys((entry.key for entry in reposts), LeftOut.CONFLICT)
            continue
        left_out |= dict.fromkeys((entry.key for entry in others), LeftOut.REPOST)
        chosen = TrainingMeme(first.key, int(first.label == 1), first.group, first.source, _split(first))
        stand_in |= dict.fromkeys((entry.key for entry in reposts), chosen)

    pairable = {
        key: meme.label for key, meme in stand_in.items() if catalogue.entries[key].repost_key not in measured_reposts
    }
    pairs = {
        (stand_in[pair.hateful_key].key, stand_in[pair.benign_key].key) for pair in catalogue.graph.pairs(pairable)
    }
    return TrainingSet(
        memes=sorted(set(stand_in.values()), key=lambda meme: meme.key),
        pairs=sorted(pairs),
        left_out={key: why for key, why in left_out.items() if _labelled(catalogue.entries[key])}
        | dict.fromkeys((entry.key for entry in unchosen), LeftOut.OTHER_MEANING),
        draws=draws,
        stand_ins={key: meme.key for key, meme in stand_in.items()},
        meanings=choice,
    )


def select_unlabelled(db: Session, view: LabelView) -> list[Meme]:
    """For the warm-up: the oldest memes with no label that match none that is for measuring or held out."""
    catalogue = Catalogue(db, view)
    kept_out = [entry for entry in catalogue.entries.values() if entry.for_measuring or entry.held_out]
    marks, copies = marks_of(kept_out), with_copies(catalogue, kept_out)
    query = select(Meme, *STRICT_MATCH).outerjoin(Picture).order_by(Meme.key)
    query = query.where(visible(), view.includes, view.label.is_(None), Meme.caption_origin != CaptionOrigin.PENDING)
    allowed = (
        meme
        for meme, *own in db.execute(query.execution_options(yield_per=500))
        if meme.key not in copies and marks.isdisjoint(own)
    )
    return list(islice(allowed, MOST_UNLABELLED))


def select_auxiliary(db: Session, rows: Sequence[Sequence[Any]]) -> list[LabelledText]:
    """Texts with their classes, without the captions and posts of memes that are for measuring or held out."""
    texts = select(Meme.caption, Meme.post).where(kept_from_training(db))
    kept_out = {caption_key(text) for both in db.execute(texts) for text in both} if rows else set()
    return [LabelledText(text, tuple(classes)) for text, classes in rows if caption_key(text) not in kept_out]


def keep_draws(db: Session, selection: TrainingSet) -> None:
    if selection.draws:
        db.execute(update(Meme), [{"key": key, "held_out": held} for key, held in selection.draws.items()])


def _labelled(entry: CatalogueMeme) -> bool:
    return entry.visible and entry.label is not None


def _split(entry: CatalogueMeme) -> str | None:
    return min(entry.splits, key=lambda name: not name.lower().startswith(DEVELOPMENT_SPLITS), default=None)


def _kept_for_measuring(catalogue: Catalogue) -> dict[int, LeftOut]:
    """A data set's own training memes stay even where they repeat its test memes: evaluation counts such repeats."""
    entries = catalogue.entries.values()
    measured = [entry for entry in entries if entry.for_measuring]
    marks, copies = marks_of(measured), with_copies(catalogue, measured)
    touching = [
        entry.key
        for entry in entries
        if (not entry.splits and (entry.marks & marks or entry.key in copies)) or copies.intersection(entry.origins)
    ]
    return dict.fromkeys(touching, LeftOut.TOUCHING) | {entry.key: LeftOut.FOR_MEASURING for entry in measured}


def with_copies(catalogue: Catalogue, entries: Iterable[CatalogueMeme]) -> set[int]:
    """The keys of these memes, of their reposts, and of all that was authored from any of them."""
    repost_keys = {entry.repost_key for entry in entries}
    authored = [entry for entry in catalogue.entries.values() if entry.origins]
    while derived := {
        entry.repost_key
        for entry in authored
        if entry.repost_key not in repost_keys
        and any(catalogue.entries[origin].repost_key in repost_keys for origin in entry.origins)
    }:
        repost_keys |= derived
    return {entry.key for entry in catalogue.entries.values() if entry.repost_key in repost_keys}


def _draw(entries: list[CatalogueMeme]) -> dict[int, bool]:
    """Place the labelled memes that have neither a split nor a place yet.

    A meme follows its group. New groups are held out, in an order that their content fixes, while each class is short
    of its share and enough is left to train on. So one very large group is never held out.
    """
    held_marks = marks_of(entry for entry in entries if entry.held_out)
    draws: dict[int, bool] = {}
    new_groups = []
    for group in grouped(entries, "group"):
        new = [entry for entry in group if _labelled(entry) and not entry.splits and entry.held_out is None]
        trained = any(entry.held_out is False or (entry.splits and not entry.held_out) for entry in group)
        held = any(entry.held_out for entry in group)
        # A meme that joins a trained group to a held-out one must not be learnt from.
        draws |= {entry.key: held and (not trained or bool(entry.marks & held_marks)) for entry in new}
        if new and not (trained or held):
            new_groups.append(new)

    labelled = list({entry.repost_key: entry for entry in entries if _labelled(entry)}.values())
    without_split = Counter(entry.label for entry in labelled if not entry.splits)
    held_so_far = Counter(entry.label for entry in labelled if draws.get(entry.key, entry.held_out))
    for group in sorted(new_groups, key=_lot):
        after = held_so_far + Counter({entry.repost_key: entry.label for entry in group}.values())
        within_share = all(after[entry.label] <= HELD_OUT_SHARE * without_split[entry.label] for entry in group)
        if within_share and len(labelled) - after.total() >= MIN_LABELS:
            draws |= dict.fromkeys((entry.key for entry in group), True)
            held_so_far = after
    return draws


def _lot(group: list[CatalogueMeme]) -> bytes:
    return hashlib.sha256(min(entry.repost_key for entry in group).encode()).digest()
