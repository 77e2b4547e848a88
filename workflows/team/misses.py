"""What the model misses, estimated from the random sample of unflagged memes."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from memeaudit.db import decisions
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision, Served
from memeaudit.model.metrics import wilson_interval

# With fewer, one verdict moves the estimate by more than most teams' whole share of misses.
FEWEST_CHECKED = 30


@dataclass(frozen=True)
class Misses:
    """The share of the `unflagged` memes that is hateful, with its 95% interval, from `checked` drawn ones."""

    share: float
    low: float
    high: float
    checked: int
    unflagged: int


def estimate(sample: Sequence[tuple[int, float]], unflagged: int) -> Misses:
    """`sample` holds labels with the probability of their draw. Wilson's interval, on Kish's effective size."""
    weights = [1 / probability for _, probability in sample]
    share = sum(label / probability for label, probability in sample) / sum(weights)
    size = sum(weights) ** 2 / sum(weight**2 for weight in weights)
    return Misses(share, *wilson_interval(share * size, size), len(sample), unflagged)


def of_workspace(db: Session) -> Misses | None:
    """None until enough drawn memes have a label. Memes that people met in any other way never count."""
    drawn = (
        select(Meme.label, func.min(Decision.sample_probability))
        .join(Decision)
        .where(Decision.served == Served.RANDOM, Decision.sample_probability.is_not(None), decisions.live())
        .where(Meme.label.is_not(None))
        .group_by(Meme.key)
    )
    sample = [(label or 0, probability or 1.0) for label, probability in db.execute(drawn)]
    unflagged = db.scalar(select(func.count()).where(Meme.sample_probability.is_not(None))) or 0
    return estimate(sample, unflagged) if len(sample) >= FEWEST_CHECKED else None
