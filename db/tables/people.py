"""People, their logins, and the team's settings."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from db.tables.base import Base, now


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


class LoginTry(Base):
    __tablename__ = "login_tries"

    key: Mapped[int] = mapped_column(primary_key=True)
    # People type passwords into the name field, so the name is not kept.
    name_hash: Mapped[str] = mapped_column(index=True)
    at: Mapped[datetime] = mapped_column(default=now)


class Setting(Base):
    __tablename__ = "settings"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[dict[str, Any]]
