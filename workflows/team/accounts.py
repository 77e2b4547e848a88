"""Making and changing accounts."""

import hashlib
import unicodedata

from argon2 import PasswordHasher
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.people import Login, LoginTry, User
from memeaudit.db.tables.review import Lease
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.permissions import Permission, Person, Role, require
from memeaudit.workflows.workspace import Workspace

SHORTEST_PASSWORD = 10
LONGEST_PASSWORD = 1000
LONGEST_NAME = 100

hasher = PasswordHasher()
_is_account = User.password_hash.is_not(None)


def plain_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def name_hash(name: str) -> str:
    return digest(plain_name(name).lower())


def by_name(db: Session, name: str) -> User | None:
    return db.scalar(select(User).where(func.lower(User.name) == plain_name(name).lower()))


def _account(db: Session, name: str) -> User:
    account = by_name(db, name)
    if account is None or account.password_hash is None:
        raise NotFound(f"There is no account {name!r}.")
    return account


def _hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise UserError(f"A password needs between {SHORTEST_PASSWORD} and {LONGEST_PASSWORD:,} characters.")
    return hasher.hash(password)


def exist(workspace: Workspace) -> bool:
    with workspace.read() as db:
        return db.scalar(select(User.key).where(_is_account).limit(1)) is not None


def list_accounts(workspace: Workspace, user: Person) -> list[Person]:
    require(user, Permission.ADMINISTER)
    with workspace.read() as db:
        return [Person.of(account) for account in db.scalars(select(User).where(_is_account).order_by(User.name))]


def add(workspace: Workspace, user: Person, name: str, role: Role, password: str) -> Person:
    require(user, Permission.ADMINISTER)
    name = plain_name(name)
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise UserError(f"A name needs between 1 and {LONGEST_NAME} printable characters.")
    account = User(name=name, role=role, password_hash=_hash(password))
    with workspace.write() as db:
        if by_name(db, name):
            raise UserError(f"The name {name!r} is taken.")
        db.add(account)
        _keep_an_admin(db, "The first account must be an admin.")
        log.record(db, user.key, "account.added", account=account.key, role=role)
        return Person.of(account)


def change(
    workspace: Workspace, user: Person, name: str, *, role: Role | None = None, disabled: bool | None = None
) -> None:
    """Disabling an account ends its logins and frees its leases. Its decisions stay."""
    require(user, Permission.ADMINISTER)
    with workspace.write() as db:
        account = _account(db, name)
        account.role = role or account.role
        account.disabled = account.disabled if disabled is None else disabled
        _keep_an_admin(db, "This is the only admin. Make another one first.")
        if account.disabled:
            db.execute(delete(Login).where(Login.user_key == account.key))
            db.execute(delete(Lease).where(Lease.user_key == account.key))
        log.record(db, user.key, "account.changed", account=account.key, role=account.role, disabled=account.disabled)


def _keep_an_admin(db: Session, message: str) -> None:
    if not db.scalar(select(User.key).where(_is_account, User.role == Role.ADMIN, ~User.disabled).limit(1)):
        raise UserError(message)


def set_password(workspace: Workspace, user: Person, name: str, password: str, *, login: str | None = None) -> None:
    """Give an account a new password, as an admin."""
    require(user, Permission.ADMINISTER)
    replace_password(workspace, user, name, password, login=login)


def replace_password(workspace: Workspace, user: Person, name: str, password: str, *, login: str | None) -> None:
    """This forgets the account's wrong tries, and ends its logins, but not the `login` in which it is done."""
    password_hash = _hash(password)
    with workspace.write() as db:
        account = _account(db, name)
        account.password_hash = password_hash
        others = (Login.user_key == account.key, Login.token_hash != digest(login or ""))
        db.execute(update(Login).where(*others).values(password_changed=True))
        db.execute(delete(LoginTry).where(LoginTry.name_hash == name_hash(name)))
        log.record(db, user.key, "account.password_changed", account=account.key)


def set_preferences(workspace: Workspace, user: Person, *, blur: bool, greyscale: bool, blind: bool) -> None:
    with workspace.write() as db:
        account = db.get_one(User, user.key)
        if blind != account.blind:  # How a person shields themselves is nobody else's business.
            log.record(db, user.key, "account.blind_mode_changed", blind=blind)
        account.blur, account.greyscale, account.blind = blur, greyscale, blind
