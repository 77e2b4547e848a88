"""Tokens for the HTTP API. Each belongs to one source, and reaches no other's memes."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.base import now
from memeaudit.db.tables.people import User
from memeaudit.db.tables.platforms import Token
from memeaudit.workflows.errors import Forbidden, NotFound, UserError
from memeaudit.workflows.permissions import Permission, Person, Role, require
from memeaudit.workflows.rules.identity import source_name
from memeaudit.workflows.storage import ledger
from memeaudit.workflows.team import accounts
from memeaudit.workflows.workspace import Workspace

__all__ = ["Token"]

DEFAULT_PER_MINUTE = 600
MOST_PER_MINUTE = 1_000_000
LONGEST_NAME = 100
_PREFIX = "memeaudit_"
_SHARES_PER_MINUTE = 60


class TokenScope(StrEnum):
    SUBMIT = "submit"
    READ = "read"
    APPEAL = "appeal"
    WITHDRAW = "withdraw"


@dataclass(frozen=True)
class Caller:
    """A platform, as one of its tokens presents it."""

    token: Token
    person: Person

    @property
    def source(self) -> str:
        return self.token.source

    def require(self, scope: TokenScope) -> None:
        if scope not in self.token.scopes:
            raise Forbidden(f"This token lacks the scope '{scope}'.")


def _live(db: Session, name: str) -> Token | None:
    return db.scalar(select(Token).where(Token.name == name, Token.revoked_at.is_(None)))


def platform_user(db: Session, source: str) -> int:
    """Who stands for a source's platform in the log and in appeals."""
    if key := db.scalar(select(Token.user_key).where(Token.source == source).limit(1)):
        return key
    name = f"{source} (platform)"
    if known := db.scalar(select(User).where(User.name == name)):
        if known.password_hash:
            raise UserError(f"An account is called {name!r}. Choose another source.")
        return known.key
    db.add(user := User(name=name, role=Role.MODERATOR))
    db.flush()
    return user.key


def add(
    workspace: Workspace,
    user: Person,
    name: str,
    *,
    source: str | None = None,
    scopes: Iterable[TokenScope] = tuple(TokenScope),
    per_minute: int = DEFAULT_PER_MINUTE,
) -> str:
    """Returns the new token. Only its hash is stored. The source defaults to the token's name."""
    require(user, Permission.ADMINISTER)
    name, granted = accounts.plain_name(name), sorted(set(scopes), key=list(TokenScope).index)
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise UserError(f"A token needs a name of 1 to {LONGEST_NAME} printable characters.")
    if not granted:
        raise UserError("A token needs at least one scope.")
    if not 0 < per_minute <= MOST_PER_MINUTE:
        raise UserError(f"The rate must be between 1 and {MOST_PER_MINUTE:,} requests a minute.")
    source, secret = source_name(source or name), _PREFIX + secrets.token_urlsafe(32)
    with workspace.write() as db:
        if _live(db, name):
            raise UserError(f"There is already a token {name!r}. Revoke it, or choose another name.")
        grant = {"name": name, "source": source, "scopes": granted, "per_minute": per_minute}
        db.add(Token(token_hash=accounts.digest(secret), user_key=platform_user(db, source), **grant))
        log.record(db, user.key, "token.added", token=name, source=source, scopes=granted, per_minute=per_minute)
    return secret


def list_tokens(workspace: Workspace, user: Person) -> list[Token]:
    require(user, Permission.ADMINISTER)
    with workspace.read() as db:
        return list(db.scalars(select(Token).where(Token.revoked_at.is_(None)).order_by(Token.name)))


def revoke(workspace: Workspace, user: Person, name: str) -> None:
    require(user, Permission.ADMINISTER)
    with workspace.write() as db:
        if not (token := _live(db, accounts.plain_name(name))):
            raise NotFound(f"There is no token {name!r}.")
        token.revoked_at = now()
        ledger.append(workspace.root, revoked=[token.token_hash])
        log.record(db, user.key, "token.revoked", token=token.name)


def identify(workspace: Workspace, secret: str) -> Caller | None:
    holder = (
        select(Token, User).join(User).where(Token.token_hash == accounts.digest(secret), Token.revoked_at.is_(None))
    )
    with workspace.read() as db:
        found = db.execute(holder).first()
    return Caller(found.Token, Person.of(found.User)) if found else None


class RateLimit:
    """Counts each token's requests by the minute, across all web processes.

    A process takes a share of the minute's allowance from the database and spends it in memory, so few requests write.
    """

    def __init__(self) -> None:
        self._shares: dict[str, tuple[datetime, int]] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def wait_for(self, workspace: Workspace, token: Token, *, at: datetime | None = None) -> int:
        """Count one request and return 0, or else the seconds until the token may send again."""
        with self._locks[token.token_hash]:
            at = at or now()
            minute = at.replace(second=0, microsecond=0)
            held_for, left = self._shares.get(token.token_hash, (minute, 0))
            if held_for != minute or not left:
                left = _take_share(workspace, token, minute)
            if not left:
                return 60 - at.second
            self._shares[token.token_hash] = (minute, left - 1)
            return 0


def _take_share(workspace: Workspace, token: Token, minute: datetime) -> int:
    if token.used_at == minute and token.taken >= token.per_minute:
        return 0
    with workspace.write() as db:
        token = db.get_one(Token, token.key, with_for_update=True)
        if token.used_at != minute:
            token.used_at, token.taken = minute, 0
        share = min(max(token.per_minute // _SHARES_PER_MINUTE, 1), token.per_minute - token.taken)
        token.taken += share
        return share
