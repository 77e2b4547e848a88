"""All that a request must pass on its way to a model server: approval, quarantine, the rate limit and the daily cap."""

from dataclasses import dataclass
from datetime import timedelta
from time import sleep
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from memeaudit.db.memes import visible
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.servers import ServerAnswer, ServerUsage
from memeaudit.db.tables.versions import Version
from memeaudit.formats.errors import InputError
from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.external.chat import ServerSpec
from memeaudit.model.external.chat_client import is_on_this_machine
from memeaudit.model.external.errors import ModelUnavailable
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import approvals
from memeaudit.workflows.workspace import Workspace

MOST_AT_ONCE = 64


class Withheld(InputError):
    """The meme may not be sent."""


@dataclass(frozen=True)
class ServerLimits:
    """In requests. `timeout` is in seconds."""

    per_minute: int = 60
    per_day: int = 1_000
    at_once: int = 4
    timeout: float = 120.0

    def __post_init__(self) -> None:
        if min(self.per_minute, self.per_day, self.at_once) < 1 or not 0 < self.timeout <= 3600:
            raise UserError("Each limit must be at least 1, and the timeout must lie between 0 and 3,600 seconds.")
        if self.at_once > MOST_AT_ONCE:
            raise UserError(f"At most {MOST_AT_ONCE} requests can run at once.")

    @classmethod
    def usual_for(cls, url: str) -> ServerLimits:
        return cls(per_minute=6_000, per_day=100_000) if is_on_this_machine(url) else cls()


def subject_of(spec: ServerSpec) -> list[str]:
    """An approval holds for every version of this server's model, whatever its prompt and policy."""
    return ["server", spec.url, spec.model]


def approved_terms(workspace: Workspace, spec: ServerSpec) -> approvals.Terms:
    if (terms := approvals.terms_of(workspace, subject_of(spec))) is None:
        raise ModelUnavailable(
            f"Nothing is sent to {spec.url} until an admin agrees, under Models or with: memeaudit models approve"
        )
    return terms


def require_sendable(db: Session, meme_key: int) -> None:
    if not db.scalar(select(visible()).where(Meme.key == meme_key)):
        raise Withheld("A meme that is in quarantine or withdrawn is never sent to a model server.")


def require_usable(db: Session, version: Version, *meme_keys: int | None) -> None:
    """For an input that is drawn from these memes, which the gate could not trace to them."""
    for key in filter(None, meme_keys if version.is_metered else ()):
        require_sendable(db, key)


def requests_today(db: Session, spec: ServerSpec) -> int:
    today = select(func.sum(ServerUsage.requests)).filter_by(url=spec.url, model=spec.model, day=_today())
    return int(db.scalar(today) or 0)


def _today() -> str:
    return now().date().isoformat()


class ServerGate:
    def __init__(self, workspace: Workspace, spec: ServerSpec) -> None:
        self._workspace, self._spec = workspace, spec

    def recall(self, digest: str) -> dict[str, Any] | None:
        with self._workspace.read() as db:
            return db.scalar(select(ServerAnswer.answer).filter_by(digest=digest))

    def remember(self, digest: str, meme: MemeInput, answer: dict[str, Any]) -> None:
        meme_key = meme.stored_as and meme.stored_as[0]
        with self._workspace.write() as db:
            if not (meme_key and db.get_one(Meme, meme_key).removed):
                db.merge(ServerAnswer(digest=digest, meme_key=meme_key, answer=answer))

    def admit(self, meme: MemeInput) -> None:
        sleep(self._reserve(self._check(meme)))
        self._check(meme)  # The wait may have been long.

    def _check(self, meme: MemeInput) -> ServerLimits:
        if meme.stored_as:
            with self._workspace.read() as db:
                require_sendable(db, meme.stored_as[0])
        return ServerLimits(**approved_terms(self._workspace, self._spec)["limits"])

    def _reserve(self, limits: ServerLimits) -> float:
        """Count one request. Returns the seconds until its turn."""
        place = {"url": self._spec.url, "model": self._spec.model, "day": _today()}
        with self._workspace.write() as db:
            usage = db.get(ServerUsage, place) or ServerUsage(**place, requests=0, next_at=now())
            if usage.requests >= limits.per_day:
                raise ModelUnavailable(
                    f"Today's {limits.per_day:,} requests to {self._spec.url} are spent. "
                    "It goes on at midnight UTC, or when an admin raises the daily cap."
                )
            turn = max(now(), usage.next_at)
            usage.requests, usage.next_at = usage.requests + 1, turn + timedelta(minutes=1 / limits.per_minute)
            db.add(usage)
        return max(0.0, (turn - now()).total_seconds())
