"""Logging in and out."""

import ipaddress
import secrets
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from argon2.exceptions import VerificationError
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.base import now
from memeaudit.db.tables.people import KnownBrowser, Login, LoginTry, User
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.team import accounts
from memeaudit.workflows.team.accounts import digest
from memeaudit.workflows.workspace import Workspace

LOGIN_LASTS = timedelta(days=7)
MOST_TRIES = 5
# For one name, from all the browsers together in which that person has never logged in.
MOST_STRANGERS_TRIES = 100
TRIES_COUNT_MINUTES = 15
_BROWSERS_KEPT = 10


@dataclass(frozen=True)
class LoginClient:
    """Where a try comes from. `browser` is a token that the browser keeps from one login to the next."""

    address: str = ""
    browser: str = ""

    @property
    def network(self) -> str:
        """With IPv6, one household has a whole range of addresses."""
        try:
            address = ipaddress.IPv6Address(self.address)
        except ValueError:
            return self.address
        return str(address.ipv4_mapped or ipaddress.ip_network((int(address), 64), strict=False))


@cache
def _nobodys_hash() -> str:
    """Checked for an unknown name, so that the time taken does not tell which names exist."""
    return accounts.hasher.hash(secrets.token_hex())


def _count_try(db: Session, name: str, client_hash: str, *, known: bool) -> None:
    db.execute(delete(LoginTry).where(LoginTry.at < now() - timedelta(minutes=TRIES_COUNT_MINUTES)))
    tries = select(func.count()).where(LoginTry.name_hash == accounts.name_hash(name))
    crowded = not known and db.scalars(tries.where(~LoginTry.known)).one() >= MOST_STRANGERS_TRIES
    if crowded or db.scalars(tries.where(LoginTry.client_hash == client_hash)).one() >= MOST_TRIES:
        raise UserError(f"Too many tries. Wait {TRIES_COUNT_MINUTES} minutes, or ask an admin for a new password.")
    db.add(LoginTry(name_hash=accounts.name_hash(name), client_hash=client_hash, known=known))


def _verified(workspace: Workspace, name: str, password: str, client: LoginClient | None) -> User:
    """`client` is None for a person who is logged in already."""
    with workspace.write() as db:
        account = accounts.by_name(db, name)
        known = client is None or bool(db.get(KnownBrowser, (digest(client.browser), account.key if account else 0)))
        client_hash = digest("" if client is None else f"browser {client.browser}" if known else f"at {client.network}")
        _count_try(db, name, client_hash, known=known)  # Before the check, so that parallel tries count too.
    try:
        accounts.hasher.verify((account and account.password_hash) or _nobodys_hash(), password)
    except VerificationError:
        account = None
    if account is None or account.disabled:
        raise UserError("The name or the password is wrong.")
    with workspace.write() as db:
        db.execute(
            delete(LoginTry).where(LoginTry.name_hash == accounts.name_hash(name), LoginTry.client_hash == client_hash)
        )
    return account


def log_in(workspace: Workspace, name: str, password: str, client: LoginClient | None = None) -> str:
    """Returns the new login's token. Only its hash is stored. A check takes 64 MB, so run few at once."""
    client = client or LoginClient()
    account = _verified(workspace, name, password, client)
    token = secrets.token_urlsafe(32)
    with workspace.write() as db:
        db.execute(delete(Login).where(Login.expires_at < now()))
        db.add(Login(token_hash=digest(token), user_key=account.key, expires_at=now() + LOGIN_LASTS))
        if client.browser:
            db.merge(KnownBrowser(token_hash=digest(client.browser), user_key=account.key, at=now()))
            theirs = select(KnownBrowser).where(KnownBrowser.user_key == account.key).order_by(KnownBrowser.at.desc())
            for old in db.scalars(theirs.offset(_BROWSERS_KEPT)).all():
                db.delete(old)
        log.record(db, account.key, "account.logged_in")
    return token


def log_out(workspace: Workspace, token: str) -> None:
    with workspace.write() as db:
        db.execute(delete(Login).where(Login.token_hash == digest(token)))


def change_own_password(workspace: Workspace, user: Person, old: str, new: str, *, login: str | None = None) -> None:
    """`login` is the token of the login in which it is done, which goes on."""
    _verified(workspace, user.name, old, None)
    accounts.replace_password(workspace, user, user.name, new, login=login)


def ended_by_new_password(workspace: Workspace, token: str | None) -> bool:
    with workspace.read() as db:
        return bool(db.scalar(select(Login.password_changed).where(Login.token_hash == digest(token or ""))))


def identify(workspace: Workspace, token: str | None, *, private: bool) -> Person | None:
    """Who sent this token. On a `private` server, which only this machine reaches, that is the owner.

    Once a workspace has accounts it asks everyone to log in, since a proxy makes any request look local.
    """
    if private and not accounts.exist(workspace):
        return workspace.owner
    logged_in = select(User).join(Login).where(Login.token_hash == digest(token or ""), Login.expires_at > now())
    with workspace.read() as db:
        account = db.scalar(logged_in.where(~User.disabled, ~Login.password_changed))
        return Person.of(account) if account else None
