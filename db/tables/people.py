"""People, their logins, and the team's settings."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now


class Role(StrEnum):
    MODERATOR = "moderator"
    LEAD = "lead"
    RESEARCHER = "researcher"
    ADMIN = "admin"


class User(Base):
    __tablename__ = "users"

    key: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role]
    # None for the workspace's owner, who works on this machine and never logs in.
    password_hash: Mapped[str | None]
    disabled: Mapped[bool] = mapped_column(default=False)
    blur: Mapped[bool] = mapped_column(default=False)
    greyscale: Mapped[bool] = mapped_column(default=False)
    blind: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)


class Login(Base):
    __tablename__ = "logins"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"), index=True)
    expires_at: Mapped[datetime]
    # That ends it. The row stays, so that the login page can say why.
    password_changed: Mapped[bool] = mapped_column(default=False)


class KnownBrowser(Base):
    """A browser in which this person has logged in. No stranger's wrong tries count against it."""

    __tablename__ = "known_browsers"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    user_key: Mapped[int] = mapped_column(ForeignKey("users.key"), primary_key=True)
    at: Mapped[datetime]


class LoginTry(Base):
    __tablename__ = "login_tries"

    key: Mapped[int] = mapped_column(primary_key=True)
    # People type passwords into the name field, so the name is not kept.
    name_hash: Mapped[str] = mapped_column(index=True)
    # Of a `known` browser's token, or else of the network address.
    client_hash: Mapped[str] = mapped_column(default="")
    known: Mapped[bool] = mapped_column(default=False)
    at: Mapped[datetime] = mapped_column(default=now)


class Setting(Base):
    __tablename__ = "settings"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[dict[str, Any]]
