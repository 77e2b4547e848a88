"""What platforms send, and the short answers."""

import base64
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from memeaudit.formats import limits
from memeaudit.formats.tables.rows import mend_halves
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.platforms.calls import MemeRecord
from memeaudit.workflows.platforms.state import Documented

LARGEST_NUMBER = 2**31 - 1
# Whatever survives in a URL's path: no control character, no backslash, and no part that is only dots.
_PART = r"\.*[^./\\\x00-\x1f][^/\\\x00-\x1f]*"
_NO_NUL = r"^[^\x00]*$"
ID_PATTERN = rf"^{_PART}(/+{_PART})*/*$"


def _mended(value: object) -> object:
    return mend_halves(value) if isinstance(value, str) else value


Id = Annotated[str, Field(max_length=limits.ID_CHARACTERS, pattern=ID_PATTERN)]
Text = Annotated[str, Field(max_length=limits.CAPTION_CHARACTERS, pattern=_NO_NUL), BeforeValidator(_mended)]


def _whole(value: object) -> object:
    """In JSON, 2.0 is an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


class _Sent(Documented):
    model_config = ConfigDict(extra="forbid", strict=True)


class Submission(_Sent):
    """A new meme needs a picture or some text. For a known one, the id and what has changed are enough."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"id": "post-1", "caption": "when the build is green", "reports": 2}]}
    )

    id: Id
    """The platform's own id for the post."""
    picture: Annotated[str, Field(json_schema_extra={"contentEncoding": "base64"})] | None = None
    """The picture's file in base64. The server never fetches an address."""
    caption: Text | None = None
    """The text in the picture. Leave it out to have it read from the picture, also from a new one with `update`."""
    post: Text | None = None
    """The text of the post around the meme. With `update`, empty text removes it, and null leaves it as it is."""
    link: Text | None = None
    """The post's http or https address, for moderators."""
    reports: Annotated[int, Field(ge=0, le=LARGEST_NUMBER), BeforeValidator(_whole)] = 0
    """How many reports the post has had in all. The count never falls, and any report flags the meme."""
    update: bool = False
    """Whether another picture, caption or post may replace the stored one, as a revision."""

    def record(self) -> MemeRecord:
        try:
            picture = None if self.picture is None else base64.b64decode("".join(self.picture.split()), validate=True)
        except ValueError as error:
            raise UserError("The picture must be the file's bytes in base64. An address is never fetched.") from error
        post, link = self.post or "", self.link or None
        return MemeRecord(
            self.id, self.caption, picture, post=post, link=link, reports=self.reports, has_no_post=self.post == ""
        )


class AppealRequest(_Sent):
    model_config = ConfigDict(json_schema_extra={"examples": [{"id": "post-1", "reason": "It quotes a film."}]})

    id: Id
    reason: Annotated[
        str, Field(min_length=1, max_length=limits.CAPTION_CHARACTERS, pattern=_NO_NUL), BeforeValidator(_mended)
    ]
    """Shown to the lead who rules on it."""


class Receipt(Documented):
    id: str
    outcome: Literal["new", "unchanged", "changed"]


class Notice(Documented):
    detail: str
