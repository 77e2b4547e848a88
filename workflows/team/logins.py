"""Logging in and out."""

import hashlib
import secrets
import threading
from datetime import timedelta
from functools import cache

from argon2.exceptions import VerificationError
from sqlalchemy import delete, func, select

from db import log
from db.tables.base import now
from db.tables.people import Login, LoginTry, User
from workflows.errors import Refusal
from workflows.permissions import Person
from workflows.team import accounts
from workflows.workspace import Workspace

LOGIN_LASTS = timedelta(days=7)
MOST_TRIES = 5
TRIES_COUNT_MINUTES = 15

# Each check takes 64 MB.
_checking = threading.Semaphore(2)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def _nobodys_hash() -> str:
    """Checked for an unknown name, so that the time taken does not tell which names exist."""
    return accounts.hasher.hash(secrets.token_hex())


def _verified(workspace: Workspace, name: str, password: str) -> User:
    name_hash = _digest(accounts.plain_name(name).lower())
    own_tries = LoginTry.name_hash == name_hash
    with workspace.write() as db:
        db.execute(delete(LoginTry).where(LoginTry.at < now() - timedelta(minutes=TRIES_COUNT_MINUTES)))
        if (db.scalar(select(func.count()).where(own_tries)) or 0) >= MOST_TRIES:
            raise Refusal(f"Too many tries. Wait {TRIES_COUNT_MINUTES} minutes.")
        db.add(LoginTry(name_hash=name_hash))  # Before the check, so that parallel tries count too.
        account = accounts.by_name(db, name)
    try:
        with _checking:
            accounts.hasher.verify((account and account.password_hash) or _nobodys_hash(), password)
    except VerificationError:
        account = None
    if account is None or account.disabled:
        raise Refusal("The name or the password is wrong.")
    with workspace.write() as db:
        db.execute(delete(LoginTry).where(own_tries))
    return account


def log_in(workspace: Workspace, name: str, password: str) -> str:
    """Returns the new login's token. Only its hash is stored."""
    account = _verified(workspace, name, password)
    token = secrets.token_urlsafe(32)
    with workspace.write() as db:
        db.execute(delete(Login).where(Login.expires_at < now()))
        db.add(Login(token_hash=_digest(token), user_key=account.key, expires_at=now() + LOGIN_LASTS))
        log.record(db, account.key, "account.logged_in")
    return token


def log_out(workspace: Workspace, token: str) -> None:
    with workspace.write() as db:
        db.execute(delete(Login).where(Login.token_hash == _digest(token)))


def change_own_password(workspace: Workspace, user: Person, old: str, new: str) -> None:
    _verified(workspace, user.name, old)
    accounts.replace_password(workspace, user, user.name, new)


def identify(workspace: Workspace, token: str | None, *, private: bool) -> Person | None:
    """Who sent this token. On a `private` server, which only this machine reaches, that is the owner.

    Once a workspace has accounts it asks everyone to log in, since a proxy makes any request look local.
    """
    if private and not accounts.exist(workspace):
        return workspace.owner
    logged_in = select(User).join(Login).where(Login.token_hash == _digest(token or ""), Login.expires_at > now())
    with workspace.read() as db:
        account = db.scalar(logged_in.where(~User.disabled))
        return Person.of(account) if account else None
