"""Filling a test's workspace."""

import io
import itertools
from dataclasses import asdict

from PIL import Image
from sqlalchemy import delete, select

from memeaudit.db.tables.memes import Meme, MemeSplit, Picture, Source
from memeaudit.db.tables.people import User
from memeaudit.db.tables.readings import PictureReading
from memeaudit.formats.pictures import inspect_picture
from memeaudit.formats.scenes import MediaReading, SceneReading
from memeaudit.workflows.permissions import Person, Role
from memeaudit.workflows.rules import content
from memeaudit.workflows.team import accounts

PASSWORD = "correct horse battery"
RED, BLUE = (190, 40, 40), (40, 60, 190)
_numbers = itertools.count(1)


def png(colour=BLUE, size=(96, 72)):
    out = io.BytesIO()
    Image.new("RGB", size, colour).save(out, "PNG")
    return out.getvalue()


def add_meme(workspace, caption=None, *, label=None, picture=BLUE, source="test", id=None, splits=(), **columns):
    """Store one meme and return its key. `picture` is a colour, a file's bytes or None. OCR has found no print."""
    number = next(_numbers)
    data = png(picture) if isinstance(picture, tuple) else picture
    sha256 = data and workspace.pictures.put(data)
    with workspace.write() as db:
        if not db.get(Source, source):
            db.add(Source(name=source))
        if data and not db.get(Picture, sha256):
            info = inspect_picture(data)
            size = {"width": info.width, "height": info.height, "frames": info.frames}
            db.add(Picture(sha256=sha256, mime=info.mime, text_boxes=[], **size))
            db.flush()
            db.add(PictureReading(sha256=sha256, content=asdict(MediaReading([SceneReading()]))))
        db.flush()
        caption = f"caption {number}" if caption is None else caption
        fields = {"source": source, "id": id or f"m{number}", "caption": caption, "picture_sha256": sha256}
        meme = Meme(**content.new_meme(**fields, imported_label=label, **columns))
        db.add(meme)
        db.flush()
        db.add_all(MemeSplit(meme_key=meme.key, name=name) for name in splits)
        content.inherit(db, [meme.key])
        return meme.key


def forget_reading(workspace, key):
    """Leave a meme's print to real OCR."""
    with workspace.write() as db:
        db.execute(delete(PictureReading).filter_by(sha256=(sha256 := db.get_one(Meme, key).picture_sha256)))
        db.get_one(Picture, sha256).text_boxes = None


def stored(workspace, key):
    with workspace.read() as db:
        return db.get_one(Meme, key)


def rows(workspace, table, *conditions):
    with workspace.read() as db:
        return db.scalars(select(table).where(*conditions).order_by(*table.__table__.primary_key)).all()


def add_person(workspace, name, role=Role.MODERATOR):
    """Someone to call workflows as. They cannot log in, so the app stays open to its owner."""
    with workspace.write() as db:
        db.add(user := User(name=name, role=Role(role)))
        db.flush()
        return Person.of(user)


def add_accounts(workspace, **roles):
    """Accounts with `PASSWORD`, by name, after one called admin. From now on the app asks for a login."""
    roles = {"admin": "admin"} | roles
    return {name: accounts.add(workspace, workspace.owner, name, Role(role), PASSWORD) for name, role in roles.items()}
