"""All that stands on a review card."""

from dataclasses import dataclass

from sqlalchemy import func, select

from db import decisions
from db.memes import visible
from db.tables.memes import Meme
from db.tables.review import Served
from db.tables.versions import Version
from workflows import memes
from workflows.memes import MemeView
from workflows.permissions import Person
from workflows.review import history, precedent
from workflows.review.deciding import Shown
from workflows.review.queue import Hand
from workflows.workspace import Workspace


@dataclass(frozen=True)
class Card:
    meme: MemeView
    shown: Shown
    reposts: int
    precedent: list[MemeView]
    opinions: history.Opinions | None


def lay_out(
    workspace: Workspace, user: Person, hand: Hand, *, policy_key: int, on_screen: dict[int, int] | None = None
) -> list[Card]:
    """`on_screen` gives the version whose score an open card shows, which it keeps through an activation."""
    dealt = [meme for meme, _ in hand.cards]
    with workspace.read() as db:
        views = {view.key: view for view in memes.views(db, user, dealt)}
        for meme in dealt:
            kept = (on_screen or {}).get(meme.key)
            if kept and kept != views[meme.key].version.key:
                earlier = memes.views(db, user, [meme], version=db.get(Version, kept))[0]
                views[meme.key] = earlier if earlier.prediction else views[meme.key]
        similar = precedent.find(workspace, db, [meme for meme in dealt if not views[meme.key].blind])
        others = {
            view.key: view for view in memes.views(db, user, [each for some in similar.values() for each in some])
        }
        in_groups = select(Meme.repost_key, func.count()).where(Meme.repost_key.in_(m.repost_key for m in dealt))
        sizes = dict(db.execute(in_groups.where(visible()).group_by(Meme.repost_key)).all())
        cards = []
        for meme, served in hand.cards:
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
                )
            )
        return cards
