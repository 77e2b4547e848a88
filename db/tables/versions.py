"""Ensemble versions and what they say about memes."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from memeaudit.db.tables.base import Base, now


class VersionKind(StrEnum):
    STARTER = "starter"
    TRAINED = "trained"
    COMBINED = "combined"
    CHECKPOINTS = "checkpoints"
    PREDICTIONS = "predictions"
    # Somebody else's model. `about` has the key `plugin`, `function` or `server`.
    PLUGIN = "plugin"


class Version(Base):
    __tablename__ = "versions"

    key: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[VersionKind]
    # Inside the workspace's `ensembles`. None for a model that keeps no files there.
    folder: Mapped[str | None]
    threshold: Mapped[float]
    about: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # What its model declares, kept here so that a page can ask without loading the model.
    abilities: Mapped[list[Any]] = mapped_column(default=list)
    created_at: Mapped[datetime] = mapped_column(default=now)

    def can(self, ability: str) -> bool:
        return ability in self.abilities

    @property
    def is_metered(self) -> bool:
        """Whether it asks a server, where every request counts towards a cap."""
        return "server" in self.about

    @property
    def is_external(self) -> bool:
        """Whether its model runs outside our process, so that a call may take any time."""
        return self.is_metered or "function" in self.about


class Activation(Base):
    """The newest row names the active version; the others are the way back."""

    __tablename__ = "activations"

    key: Mapped[int] = mapped_column(primary_key=True)
    version_key: Mapped[int] = mapped_column(ForeignKey("versions.key"))
    at: Mapped[datetime] = mapped_column(default=now)


class AboutInput:
    """The key of anything that one version says about one revision of a meme."""

    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    revision: Mapped[int] = mapped_column(primary_key=True)
    version_key: Mapped[int] = mapped_column(ForeignKey("versions.key"), primary_key=True)


class Prediction(AboutInput, Base):
    __tablename__ = "predictions"

    proba: Mapped[float]
    members: Mapped[list[Any]] = mapped_column(default=list)
    # The likeliest category if the meme is hateful. None unless the version has learnt categories.
    category: Mapped[str | None]
    reason: Mapped[str | None]
    # The other columns of an imported prediction.
    extras: Mapped[dict[str, Any] | None]
    # As in `Score`. `unread` is None in a prediction of release 0.1.0, which may have missed part of the meme.
    unread: Mapped[list[Any] | None]
    counted: Mapped[dict[str, Any] | None]
    printed: Mapped[str | None]


class Explanation(AboutInput, Base):
    __tablename__ = "explanations"

    content: Mapped[dict[str, Any] | None]
    error: Mapped[str | None]


class Embedding(Base):
    """A meme's unit vector in float16, for finding similar ones."""

    __tablename__ = "embeddings"

    meme_key: Mapped[int] = mapped_column(ForeignKey("memes.key"), primary_key=True)
    vector: Mapped[bytes]
