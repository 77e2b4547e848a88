"""An author's posts, and what the team has made of them. An author is a name within one source."""

from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from memeaudit.db.finding import tested
from memeaudit.db.memes import visible
from memeaudit.db.tables.memes import LabelOrigin, Meme
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules import settings
from memeaudit.workflows.workspace import Workspace

# So that a prolific author does not hold up the card.
LATEST_POSTS = 200
_NAMESAKES = 20
_POSTS = (
    select(Meme.repost_key, Meme.label, Meme.label_origin)
    .where(Meme.author == bindparam("author"), tested(Meme.source == bindparam("source"), visible()))
    .order_by(Meme.key.desc())
    .limit(LATEST_POSTS)
)


@dataclass(frozen=True)
class AuthorHistory:
    """The team's verdicts on an author's other posts."""

    hateful: int
    not_hateful: int
    is_partial: bool
    """Whether only the latest posts were counted."""


def histories(db: Session, user: Person, memes: Sequence[Meme]) -> dict[int, AuthorHistory]:
    """By the key of each meme that has an author. A meme's own reposts are left out, or they would tell its verdict."""
    authors = {(meme.source, meme.author) for meme in memes if meme.author}
    if not authors or settings.stored(db).hides_scores_from(user):
        return {}
    posts = {each: db.connection().execute(_POSTS, {"source": each[0], "author": each[1]}).all() for each in authors}
    found = {}
    for meme in memes:
        if meme.author:
            theirs = posts[meme.source, meme.author]
            labels = [
                label for group, label, origin in theirs if group != meme.repost_key and origin != LabelOrigin.IMPORTED
            ]
            found[meme.key] = AuthorHistory(labels.count(1), labels.count(0), len(theirs) == LATEST_POSTS)
    return found


def posts_of(workspace: Workspace, reference: str) -> list[int]:
    """The keys of all posts of `author` or `source:author`, also those that are withdrawn or in quarantine."""
    reference = _cleaned(reference)
    source, _, name = reference.partition(":")
    theirs = select(Meme.source, Meme.key).order_by(Meme.key)
    with workspace.read() as db:
        qualified = db.execute(theirs.where(Meme.author == name, tested(Meme.source == source))).all()
        found = qualified or db.execute(theirs.where(Meme.author == reference)).all()
    if not found:
        raise NotFound(f"There is no post by {reference!r}. {namesakes_note(workspace, reference)}".strip())
    if len(sources := sorted({source for source, _ in found})) > 1:
        names = ", ".join(f"{source}:{reference}" for source in sources)
        raise UserError(f"Several sources have an author {reference!r}. Name one of: {names}.")
    return [key for _, key in found]


def namesakes_note(workspace: Workspace, reference: str) -> str:
    """A sentence on the authors whose name is nearly this one, if there are any.

    They are never taken for the same person, since many platforms tell "Ana" from "ana".
    """
    reference = _cleaned(reference)
    spellings = {reference, reference.partition(":")[2]} - {""}
    wanted = set(map(_folded, spellings))
    with workspace.read() as db:
        # In Python, because SQLite knows the case of ASCII letters only.
        names = db.scalars(select(Meme.author).where(Meme.author.is_not(None)).distinct())
        near = [name for name in names if name and name not in spellings and _folded(name) in wanted]
        authors = select(Meme.source, Meme.author).where(Meme.author.in_(near[:_NAMESAKES])).distinct()
        found = sorted(f"{source}:{author}" for source, author in db.execute(authors))
    return f"These names differ only slightly, and count as other authors: {', '.join(found)}." if found else ""


def _cleaned(reference: str) -> str:
    return reference.replace("\0", " ").strip()


def _folded(name: str) -> str:
    return normalize("NFKC", name).casefold().strip().removeprefix("@")
