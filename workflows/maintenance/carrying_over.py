"""What a restore must not undo: erasures, quarantines, deleted posts, and who has access."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update
from sqlalchemy.orm import Session

from memeaudit.db import copying, engine, log
from memeaudit.db.tables import all_tables
from memeaudit.db.tables.activity import Delivery, Job
from memeaudit.db.tables.alerts import Destination
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import AlbumPart, Meme, Picture, QuarantinedContent, Removal, Source
from memeaudit.db.tables.people import Login, User
from memeaudit.db.tables.platforms import Token, Webhook
from memeaudit.model.api.inputs import in_slices
from memeaudit.workflows.alerts.sending import CHANNEL as ALERTS
from memeaudit.workflows.connectors import connections
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.platforms import events, restating, tokens
from memeaudit.workflows.rules import content, visibility
from memeaudit.workflows.storage import ledger
from memeaudit.workflows.workspace import OWNER_KEY, Workspace

Name = tuple[str, str]
Rows = list[dict[str, Any]]
_ACCESS_TABLES = ("users", "tokens", "webhooks", "destinations", "connections")
_CONTENT = ("source", "id", "caption", "caption_origin", "post", "picture_sha256", "regions_sha256", "link", "reports")
_CONTEXT = ("author", "posted_at")


@dataclass
class NewerState:
    """What the workspace has come to since its backup. It is read from a database of any release."""

    erased: set[Name]
    withdrawn: set[Name]
    quarantined: dict[Name, dict[str, Any]]
    quarantined_content: set[str]
    pictures: dict[str, dict[str, Any]]
    album_parts: Rows
    announced: restating.Announced
    last_meme_key: int
    rows: dict[str, Rows] = field(default_factory=dict)

    @classmethod
    def read(cls, db: Connection) -> NewerState:
        tables = {table.name: table for table in copying.data_tables(db)}
        pictures, entries = tables["pictures"], tables["log"].c
        # A withdrawn import is a mistake that a restore may well be meant to undo. A deleted post is not.
        platforms = select(User.key).where(User.key != OWNER_KEY, User.password_hash.is_(None))
        deleted = select(entries.meme_key).where(entries.action == "meme.withdrawn", entries.user_key.in_(platforms))
        names, hidden = select(Meme.source, Meme.id), Meme.quarantined & Meme.removed.is_(None)
        columns = (*_CONTENT, *(name for name in _CONTEXT if name in tables["memes"].c))
        contents = db.execute(select(*Meme.__table__.c[columns]).where(hidden)).mappings()
        files = select(Meme.picture_sha256).where(hidden)
        in_albums = select(AlbumPart.__table__).where(AlbumPart.album_sha256.in_(files))
        parts = [*map(dict, db.execute(in_albums).mappings())] if AlbumPart.__tablename__ in tables else []
        is_part = pictures.c.sha256.in_([part["picture_sha256"] for part in parts])
        shown = select(pictures).where(pictures.c.sha256.in_(files) | is_part)
        if QuarantinedContent.__tablename__ in tables:
            digests = {*db.scalars(select(QuarantinedContent.digest))}
        else:  # Release 0.1.0 marks only the memes.
            both = select(func.coalesce(Meme.picture_sha256, Meme.repost_key), Picture.copy_of)
            digests = {
                each
                for row in db.execute(both.outerjoin_from(Meme, Picture).where(Meme.quarantined))
                for each in row
                if each
            }
        present = [name for name in _ACCESS_TABLES if name in tables]
        return cls(
            erased={*db.execute(names.where(Meme.removed == Removal.ERASED))},
            withdrawn={*db.execute(names.where(Meme.removed == Removal.WITHDRAWN, Meme.key.in_(deleted)))},
            quarantined={(row["source"], row["id"]): dict(row) for row in contents},
            quarantined_content=digests,
            pictures={row["sha256"]: dict(row) for row in db.execute(shown).mappings()},
            album_parts=parts,
            announced=restating.Announced.read(db),
            last_meme_key=engine.last_key_given(db, "memes"),
            rows={name: [*map(dict, db.execute(select(tables[name])).mappings())] for name in present},
        )


def carry_over(workspace: Workspace, newer: NewerState | None, *, made_at: datetime, sending: bool) -> None:
    """Bring a restored workspace in line with its ledger and with `newer`. Unless `sending`, it calls nobody."""
    owner, final = workspace.owner, ledger.read(workspace.root)
    erased = final.erased | (newer.erased if newer else set())
    with workspace.write() as db:
        db.execute(delete(Login))  # Any of them may have been ended since.
        db.execute(delete(Job))  # We put none into a backup, but anybody can write such a file.
        if newer:
            _take_access(db, newer.rows)
            workspace.secrets.encrypt_clear(db.connection())
            # Links and browsers name memes by key, and must not come to mean other ones.
            engine.continue_keys(db.connection(), all_tables().tables["memes"], above=newer.last_meme_key)
            _hide(db, owner, newer)
        db.execute(
            update(Token)
            .where(Token.token_hash.in_(final.revoked), Token.revoked_at.is_(None))
            .values(revoked_at=now())
        )
        if not sending:
            db.execute(update(Webhook).values(paused=True))
            db.execute(update(Destination).values(paused=True))
        connections.after_restore(db, sending=sending)
        keys = dict(_keys(db, erased))
        # One that came and went after the backup must not be stored again either.
        keys |= {name: _add(db, source=name[0], id=name[1]) for name in sorted(erased - set(keys))}
        restating.after_restore(db, workspace.root, newer.announced if newer else None, made_at=made_at)
    erasure.erase(workspace, owner, keys=list(keys.values()))


def _keys(db: Session, names: set[Name]) -> Iterator[tuple[Name, int]]:
    for some in in_slices(sorted(names), 500):
        for source, id, key in db.execute(
            select(Meme.source, Meme.id, Meme.key).where(Meme.id.in_([id for _, id in some]))
        ):
            if (source, id) in names:
                yield (source, id), key


def _add(db: Session, **columns: Any) -> int:
    if not db.get(Source, columns["source"]):
        db.add(Source(name=columns["source"]))
        db.flush()
    db.add(meme := Meme(**content.new_meme(**columns)))
    db.flush()
    return meme.key


def _hide(db: Session, owner: Person, newer: NewerState) -> None:
    """A quarantined meme that the backup lacks comes along, so that it and its reposts stay hidden if sent again."""
    keys = dict(_keys(db, set(newer.quarantined)))
    pictures = next(table for table in copying.data_tables(db.connection()) if table.name == "pictures")
    for name, columns in newer.quarantined.items():
        if name not in keys:
            parts = [part for part in newer.album_parts if part["album_sha256"] == columns["picture_sha256"]]
            for sha256 in filter(None, [columns["picture_sha256"], *(part["picture_sha256"] for part in parts)]):
                if not db.scalar(select(pictures.c.sha256).where(pictures.c.sha256 == sha256)):
                    db.execute(insert(pictures).values(_fitting(newer.pictures[sha256], pictures) | {"copy_of": None}))
            for part in parts:
                db.merge(AlbumPart(**part))
            keys[name] = _add(db, **columns)
        # The backup may show it with an earlier picture, which nobody has put in quarantine.
        visibility.quarantine_alone(db, owner, keys[name])
    for digest in newer.quarantined_content:  # It includes that of memes which were then edited or erased.
        db.merge(QuarantinedContent(digest=digest))
    visibility.extend_quarantine(db, Meme.removed.is_(None) & ~Meme.quarantined)
    for (source, _), key in list(_keys(db, newer.withdrawn)):
        if visibility.withdraw(db, Meme.key == key):
            log.record(db, tokens.platform_user(db, source), "meme.withdrawn", meme_key=key)
            connections.note_deleted(db, key)


def _fitting(row: dict[str, Any], table: Any) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name in table.c}


def _take_access(db: Session, newer: dict[str, Rows]) -> None:
    """Accounts, tokens, webhooks, destinations and connections stay as they are now."""
    tables = {table.name: table for table in copying.data_tables(db.connection())}
    users, user_keys = tables["users"], {}
    for row in newer["users"]:
        columns = _fitting(row, users)
        del columns["key"]
        if key := db.scalar(select(User.key).where(User.name == row["name"])):
            db.execute(update(users).where(users.c.key == key).values(columns))
        user_keys[row["key"]] = key or db.scalars(insert(users).values(columns).returning(users.c.key)).one()
    for name in _ACCESS_TABLES[1:]:
        db.execute(delete(tables[name]))
        for row in newer.get(name, []):
            holder = {"user_key": user_keys[row["user_key"]]} if "user_key" in row else {}
            db.execute(insert(tables[name]).values(_fitting(row, tables[name]) | holder))
    for channel, targets in ((events.CHANNEL, Webhook.key), (ALERTS, Destination.user_key)):
        db.execute(delete(Delivery).where(Delivery.channel == channel, Delivery.target_key.not_in(select(targets))))
