"""What platforms send, and the short answers."""

import base64
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from memeaudit.formats import limits
from memeaudit.formats.datasets.context import parse_time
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
Base64 = Annotated[str, Field(json_schema_extra={"contentEncoding": "base64"})]


def _whole(value: object) -> object:
    """In JSON, 2.0 is an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _digits(value: object) -> object:
    """Many platforms number their users."""
    return str(whole) if type(whole := _whole(value)) is int else value


_Name = Annotated[str, Field(max_length=limits.ID_CHARACTERS, pattern=_NO_NUL), BeforeValidator(_mended)]
Author = Annotated[_Name, BeforeValidator(_digits, json_schema_input_type=_Name | int)]


def _decoded(picture: str) -> bytes:
    try:
        return base64.b64decode("".join(picture.split()), validate=True)
    except ValueError as error:
        raise UserError("The picture must be the file's bytes in base64. An address is never fetched.") from error


class _Sent(Documented):
    model_config = ConfigDict(extra="forbid", strict=True)


class Submission(_Sent):
    """A new meme needs a picture or some text. For a known one, the id and what has changed are enough."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"id": "post-1", "caption": "when the build is green", "reports": 2}]}
    )

    id: Id
    """The platform's own id for the post."""
    picture: Base64 | None = None
    """The picture's file in base64. The server never fetches an address."""
    more_pictures: Annotated[list[Base64], Field(max_length=limits.POST_PICTURES)] | None = None
    """The post's further pictures, in order. They are scored and judged together with the first."""
    caption: Text | None = None
    """The text in the picture. Leave it out to have it read from the picture, also from a new one with `update`."""
    post: Text | None = None
    """The text of the post around the meme. With `update`, empty text removes it, and null leaves it as it is."""
    link: Text | None = None
    """The post's http or https address, for moderators."""
    reports: Annotated[int, Field(ge=0, le=LARGEST_NUMBER), BeforeValidator(_whole)] = 0
    """How many reports the post has had in all. The count never falls, and any report flags the meme."""
    report_reason: Text | Annotated[list[Text], Field(max_length=limits.REPORT_REASONS)] | None = None
    """Why it was reported: a category, or "category: the reporter's words". A known meme gains each new reason."""
    author: Author | None = None
    """Who posted it, by a name or id that stays theirs on the platform."""
    posted_at: str | float | None = None
    """When it was posted, in ISO 8601 or as a Unix time. Without a time zone it is in UTC."""
    update: bool = False
    """Whether another picture, caption or post may replace the stored one, as a revision."""

    def record(self) -> MemeRecord:
        posted_at, reasons = parse_time(self.posted_at), self.report_reason or []
        if self.posted_at and not posted_at:
            raise UserError("posted_at must be a time such as 2027-01-08T14:05:00Z, or a Unix time.")
        return MemeRecord(
            self.id,
            self.caption,
            None if self.picture is None else _decoded(self.picture),
            more_pictures=tuple(map(_decoded, self.more_pictures or ())),
            post=self.post or "",
            has_no_post=self.post == "",
            link=self.link or None,
            reports=self.reports,
            report_reasons=(reasons,) if isinstance(reasons, str) else tuple(reasons),
            author=self.author or "",
            posted_at=posted_at,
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
