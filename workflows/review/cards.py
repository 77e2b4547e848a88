"""All that stands on a review card."""

from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from memeaudit.db import decisions, finding
from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.priorities import Priority
from memeaudit.db.tables.review import Served
from memeaudit.db.tables.versions import Version
from memeaudit.workflows import memes
from memeaudit.workflows.known_memes.viewing import KnownMatch, for_cards
from memeaudit.workflows.memes import MemeView, authors
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.review import history, precedent
from memeaudit.workflows.review.deciding import Shown
from memeaudit.workflows.review.queue import LeasedBatch
from memeaudit.workflows.second_opinion.viewing import SecondOpinionView, beside
from memeaudit.workflows.signals import matches
from memeaudit.workflows.signals.matches import FoundSignal
from memeaudit.workflows.workspace import Workspace


@dataclass(frozen=True)
class Card:
    meme: MemeView
    shown: Shown
    reposts: int
    precedent: list[MemeView]
    opinions: history.Opinions | None
    second_opinion: SecondOpinionView | None
    signals: list[FoundSignal]
    author_history: authors.AuthorHistory | None
    known: KnownMatch | None
    risen_for: int | None
    """The key of the hateful meme that this one is like, if that has moved it up the queue."""


def build_cards(
    workspace: Workspace, user: Person, batch: LeasedBatch, *, policy_key: int, on_screen: dict[int, int] | None = None
) -> list[Card]:
    """`on_screen` gives the version whose score an open card shows, which it keeps through an activation."""
    leased = [meme for meme, _ in batch.cards]
    with workspace.read() as db:
        views = {view.key: view for view in memes.views(db, user, leased)}
        for meme in leased:
            kept = (on_screen or {}).get(meme.key)
            if kept and kept != views[meme.key].version.key:
                earlier = memes.views(db, user, [meme], version=db.get(Version, kept))[0]
                views[meme.key] = earlier if earlier.prediction else views[meme.key]
        similar = precedent.find(workspace, db, [meme for meme in leased if not views[meme.key].blind])
        others = {
            view.key: view for view in memes.views(db, user, [each for some in similar.values() for each in some])
        }
        in_groups = select(Meme.repost_key, func.count()).where(Meme.repost_key.in_(m.repost_key for m in leased))
        sizes = dict(db.execute(in_groups.where(visible()).group_by(Meme.repost_key)).all())
        known = for_cards(db, user, [meme for meme in leased if not views[meme.key].blind])
        signals = matches.for_cards(db, list(views))
        risen = _risen(db, [meme.key for meme, served in batch.cards if served in (Served.RANKED, Served.OVERLAP)])
        second_opinions = beside(db, views.values())
        histories = authors.histories(db, user, leased)
        cards = []
        for meme, served in batch.cards:
            view = views[meme.key]
            version_key = view.version.key if view.prediction or view.blind else None
            # A second opinion is worth little if it has seen the first.
            independent = served in (Served.RANKED, Served.RANDOM, Served.OVERLAP)
            cards.append(
                Card(
                    meme=view,
                    shown=Shown(meme.revision, version_key, policy_key, view.blind, served),
                    reposts=sizes.get(meme.repost_key, 1) - 1,
                    precedent=[others[each.key] for each in similar.get(meme.key, [])],
                    opinions=None if independent else history.opinions(db, meme, view, decisions.live()),
                    second_opinion=second_opinions.get(meme.key),
                    signals=signals.get(meme.key, []),
                    author_history=histories.get(meme.key),
                    known=known.get(meme.key),
                    risen_for=risen.get(meme.key) if batch.learned and not (view.blind or meme.key in known) else None,
                )
            )
        return cards


def _risen(db: Session, keys: list[int]) -> dict[int, int]:
    """The learner may be a moment behind an undo or a quarantine, so the other meme is checked here."""
    query = select(Priority.meme_key, Meme.key).join(Meme, Meme.key == Priority.like_key)
    return dict(db.execute(query.where(Priority.meme_key.in_(keys), finding.tested(Meme.label == 1, visible()))).all())
