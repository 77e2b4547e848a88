"""Second opinions in queries on memes."""

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import aliased

from memeaudit.db.memes import THRESHOLD
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.second_opinions import SecondOpinion
from memeaudit.db.tables.versions import Version


def current(table: type[SecondOpinion] = SecondOpinion) -> ColumnElement[bool]:
    """Joins memes to the opinion on their present revision."""
    return (table.meme_key == Meme.key) & (table.revision == Meme.revision)


def _disagreement() -> ColumnElement[float]:
    opinion, second = aliased(SecondOpinion), aliased(Version)
    opposed = (opinion.proba >= second.threshold) != (Meme.score >= THRESHOLD)
    gap = select(func.abs(opinion.proba - Meme.score)).select_from(opinion).join(second)
    return gap.where(current(opinion), opposed).correlate(Meme).scalar_subquery()


DISAGREEMENT = _disagreement()
"""How far apart a meme's two scores are, where their verdicts differ. Otherwise it is null."""
HAS_ONE = Meme.key.in_(select(SecondOpinion.meme_key))
