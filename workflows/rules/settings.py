"""How the team reviews."""

from dataclasses import asdict, dataclass

from sqlalchemy.orm import Session

from memeaudit.db import log, settings
from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.storage.records import Records


@dataclass(frozen=True)
class ReviewSettings:
    overlap_share: float = 0.0
    overlap_people: int = 2
    sample_share: float = 0.1
    lease_minutes: int = 5
    skip_minutes: int = 30
    blind_moderators: bool = False

    def __post_init__(self) -> None:
        if not (0 <= self.overlap_share <= 1 and 0 <= self.sample_share <= 1):
            raise UserError("A share must be between 0% and 100%.")
        if self.overlap_people < 2:
            raise UserError("Overlap needs at least two people.")
        if min(self.lease_minutes, self.skip_minutes) < 1:
            raise UserError("Leases and skips last at least a minute.")

    def wanted_for(self, meme: Meme) -> int:
        """How many people should decide a meme. The first decision of a round fixes it."""
        return self.overlap_people if meme.overlap_draw < self.overlap_share else 1

    def hides_scores_from(self, user: Person) -> bool:
        return user.blind or (self.blind_moderators and not user.may(Permission.AUDIT))


def stored(db: Session) -> ReviewSettings:
    return ReviewSettings(**settings.get(db, "review"))


def read(workspace: Records) -> ReviewSettings:
    with workspace.read() as db:
        return stored(db)


def save(workspace: Records, user: Person, chosen: ReviewSettings) -> None:
    require(user, Permission.LEAD)
    with workspace.write() as db:
        settings.put(db, "review", asdict(chosen))
        log.record(db, user.key, "settings.changed", **asdict(chosen))
