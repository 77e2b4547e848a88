"""One meme as a file describes it, checked against the limits."""

import base64
import binascii
import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from memeaudit.formats import limits
from memeaudit.formats.datasets.columns import HATE, VOTES, label_word, parse_label, parse_meaning, parse_splits
from memeaudit.formats.datasets.context import (
    LIST_SEPARATOR,
    POSSIBLE_YEARS,
    listed_pictures,
    listed_reasons,
    parse_time,
)
from memeaudit.formats.datasets.layouts import Layout
from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import stem_of
from memeaudit.formats.pictures import albums
from memeaudit.formats.tables.rows import Cells, as_text, check_storable

# An export's column for one of a meme's other columns gets this prefix where the name is taken.
OTHER_COLUMN_PREFIX = "other."
OWN_COLUMNS = ("source", "picture_sha256", "label_origin", "label_meaning", "measure_only")

_VOTE_COLUMN = re.compile(r"(?:label|annotator|rater|vote|coder)(?:[ _-]\w+|\d+)", re.IGNORECASE)
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d\d")
_THOUSANDS = re.compile(r"(?<=\d)[,.'\s](?=\d{3}\b)")
_WEB_LINK = re.compile(r"https?://\S+", re.IGNORECASE)
_DATA_URI = re.compile(r"data:[\w/+.-]*;base64,")
_MOST_REPORTS = 2**31 - 1
# Forums put these in the place of many different authors.
_NOBODY = ("[deleted]", "[removed]", "Anonymous")


@dataclass
class MemeRecord:
    id: str
    caption: str | None = None
    """None where it is missing, and so is to be read from the picture."""
    picture: bytes | None = None
    picture_name: str | None = None
    label: int | None = None
    splits: tuple[str, ...] = ()
    post: str = ""
    link: str | None = None
    reports: int = 0
    extras: dict[str, Any] = field(default_factory=dict)
    label_meaning: str | None = None
    """What the file says that its label is about, where that is not hate."""
    has_no_post: bool = False
    """Its sender says that the post is empty. An empty `post` alone, like an empty cell, says nothing."""
    author: str = ""
    """The platform's name or id for who posted it. It names one person within a source."""
    posted_at: datetime | None = None
    """Without a time zone, it is in UTC."""
    report_reasons: tuple[str, ...] = ()
    """Each is a category, or "category: the reporter's words". A known meme gains those that it lacks."""
    more_pictures: tuple[bytes, ...] = ()
    """The post's pictures after the first. See `pack_pictures`."""
    picture_names: tuple[str, ...] = ()
    """Where a row names several files. `picture_name` then joins them."""

    # Only memeaudit's own exports carry these.
    source: str | None = None
    picture_sha256: str | None = None
    measure_only: bool = False

    def id_spellings(self) -> tuple[str, ...]:
        """One release of Hateful Memes has 1235 where the other has 01235, and both have img/01235.png."""
        padded = self.id.zfill(5)
        if self.id.isdecimal() and stem_of(self.picture_name or "") == padded:
            return tuple(dict.fromkeys((self.id, padded, self.id.lstrip("0") or "0")))
        return (self.id,)

    def pack_pictures(self) -> None:
        """Make `picture` the album of all the post's pictures, which is how they are stored."""
        if self.more_pictures:
            first = () if self.picture is None else (self.picture,)
            self.picture, self.more_pictures = albums.pack([*first, *self.more_pictures]), ()

    def check(self) -> None:
        """Raise InputError unless it is within the limits and can be stored."""
        if not self.id.strip():
            raise InputError("The row has no id.")
        for title, text, limit in (
            ("id", self.id, limits.ID_CHARACTERS),
            ("caption", self.caption, limits.CAPTION_CHARACTERS),
            ("post", self.post, limits.CAPTION_CHARACTERS),
            ("link", self.link, limits.CAPTION_CHARACTERS),
            ("author", self.author, limits.ID_CHARACTERS),
            *(("report's reason", reason, limits.CAPTION_CHARACTERS) for reason in self.report_reasons),
            *(("split", split, limits.ID_CHARACTERS) for split in self.splits),
        ):
            if text and len(text) > limit:
                raise InputError(f"The {title} has {len(text):,} characters; the limit is {limit:,}.")
            check_storable(text)
        check_storable(self.picture_name)
        check_storable(self.source)
        if self.link and not _WEB_LINK.fullmatch(self.link):
            raise InputError("The link must be a web address that starts with http:// or https://.")
        if self.posted_at and self.posted_at.year not in POSSIBLE_YEARS:
            raise InputError(f"The post's time is in the year {self.posted_at.year}, which cannot be right.")
        if self.extras:
            check_storable(self.extras)
            if len(self.extras) > limits.COLUMNS or len(as_text(self.extras)) > limits.ROW_CHARACTERS:
                raise InputError(
                    f"A meme may have at most {limits.COLUMNS:,} other columns, "
                    f"with {limits.ROW_CHARACTERS:,} characters in all."
                )


def is_own_export(cells: Cells) -> bool:
    return "picture_sha256" in cells and "source" in cells


def build_record(
    cells: Cells, roles: Mapping[str, str], layout: Layout, labels: Mapping[str, int | None]
) -> MemeRecord:
    """Everything but the picture's file. `roles` gives the column for each role, and `labels` a person's meanings."""
    given = {role: cells[column] for role, column in roles.items()}
    own = is_own_export(cells)
    taken = {*roles.values(), *(OWN_COLUMNS if own else ())}
    extras = {name: value for name, value in cells.items() if name not in taken and _is_kept(value)}

    caption = _text(given.get("text"), "caption")
    is_complete = "text" in given and (own or layout.has_all_captions)
    names, picture = _pictures(given.get("picture"))
    picture_name = LIST_SEPARATOR.join(names) or None
    post = _text(given.get("post"), "post")
    record = MemeRecord(
        id=_id(given["id"]) if "id" in given else picture_name or _digest(picture or caption or post),
        caption=caption if is_complete or caption.strip() else None,
        picture=picture,
        picture_name=picture_name,
        picture_names=names if len(names) > 1 else (),
        label=parse_label(given.get("label"), labels, layout.labels),
        splits=parse_splits(given.get("split")),
        post=post,
        extras=extras,
        label_meaning=layout.label_meaning,
    )
    # A link or a count that makes no sense is still kept, as one of the other columns.
    if _WEB_LINK.fullmatch(link := as_text(given.get("link")).strip()):
        record.link = link
    elif link:
        extras[roles["link"]] = given["link"]
    if (reports := _count(given.get("reports"))) is not None:
        record.reports = reports
    if not _is_empty(given.get("reports")) and (reports is None or isinstance(given["reports"], list)):
        extras[roles["reports"]] = given["reports"]
    _read_context(record, given, roles)

    if layout.label_from_votes and isinstance(extras.get(VOTES), dict):
        _count_votes(record, layout, labels)
    elif extras and VOTES not in extras and not own:
        _collect_votes(extras, labels)
    if own:
        record.source = as_text(cells["source"]).strip() or None
        record.picture_sha256 = as_text(cells["picture_sha256"]).strip() or None
        record.measure_only = as_text(cells.get("measure_only")).lower() == "true"
        if (meaning := parse_meaning(cells.get("label_meaning"))) != HATE:
            record.label_meaning = meaning
        record.extras = {name.removeprefix(OTHER_COLUMN_PREFIX): value for name, value in extras.items()}
    record.check()
    return record


def _read_context(record: MemeRecord, given: Cells, roles: Mapping[str, str]) -> None:
    """An author or a time that makes no sense is kept as one of the other columns."""
    if "report_reason" in given:
        record.report_reasons = listed_reasons(given["report_reason"])
    if not _is_empty(author := given.get("author")):
        with suppress(InputError):
            record.author = "" if author in _NOBODY else _id(author)
        if not record.author:
            record.extras[roles["author"]] = author
    if not _is_empty(time := given.get("posted_at")):
        record.posted_at = parse_time(time)
        if not record.posted_at:
            record.extras[roles["posted_at"]] = time


def with_caption_in_id(record: MemeRecord) -> str:
    """An id for the second use of a picture in a table that has no ids."""
    return f"{record.id}#{_digest((record.caption or '') + record.post)[:8]}"


def _is_empty(value: Any) -> bool:
    return value is None or value in ("", [], {})


def _is_kept(value: Any) -> bool:
    """Further pictures inside a Parquet row, such as masks, are not."""
    return not (_is_empty(value) or isinstance(value.get("bytes") if isinstance(value, dict) else value, bytes))


def _text(value: Any, title: str) -> str:
    if isinstance(value, dict | list | bytes):
        raise InputError(f"The {title} must be text, not a list or an object.")
    return as_text(value)


def _id(value: Any) -> str:
    text = _text(value, "id").strip()
    if (isinstance(value, float) and abs(value) >= 1e15) or _ROUNDED_NUMBER.fullmatch(text):
        raise InputError(f"The id {text} was saved as a number and has lost its last digits. Save the column as text.")
    return text


def _digest(content: str | bytes) -> str:
    return hashlib.sha256(content if isinstance(content, bytes) else content.encode(errors="replace")).hexdigest()[:16]


def _pictures(value: Any) -> tuple[tuple[str, ...], bytes | None]:
    """The names of a cell's pictures, and their file where the table itself holds them."""
    listed = listed_pictures(value)
    albums.check_count(len(listed))
    pictures = list(map(_picture, listed))
    names, files = (
        tuple(name for name, _ in pictures if name),
        [file for _, file in pictures if file is not None],
    )
    if len(pictures) > 1 and len(pictures) not in (len(names), len(files)):
        raise InputError("The row's pictures must all be names of files, or all be inside the table.")
    return names, albums.pack(files) if files and len(files) == len(pictures) else None


def _picture(value: Any) -> tuple[str | None, bytes | None]:
    """The picture's name, and its bytes where the table itself holds them."""
    if isinstance(value, dict) and ("bytes" in value or "path" in value):
        content = value.get("bytes")
        return as_text(value.get("path")) or None, content if isinstance(content, bytes) else None
    if isinstance(value, bytes):
        return None, value
    name = _text(value, "picture's name").strip()
    if header := _DATA_URI.match(name):
        try:
            return None, base64.b64decode(name[header.end() :])
        except (binascii.Error, ValueError) as error:
            raise InputError("The picture inside the row is not valid base64.") from error
    return name.replace("\\", "/") or None, None


def _count(value: Any) -> int | None:
    if isinstance(value, list):
        return len(value)
    word = label_word(_THOUSANDS.sub("", as_text(value))).lower()
    if word.isdecimal() and len(word) < 20:
        return min(int(word), _MOST_REPORTS)
    return {"true": 1, "yes": 1, "false": 0, "no": 0}.get(word)


def _count_votes(record: MemeRecord, layout: Layout, labels: Mapping[str, int | None]) -> None:
    votes = {person: parse_label(vote, labels) for person, vote in record.extras[VOTES].items()}
    record.extras[VOTES] = cast_votes = {person: vote for person, vote in votes.items() if vote is not None}
    if cast_votes and layout.label_from_votes:
        record.label = layout.label_from_votes(list(cast_votes.values()))


def _collect_votes(extras: Cells, labels: Mapping[str, int | None]) -> None:
    """Columns such as label_us and label_de, or rater1 and rater2, are each one person's vote."""
    votes = {}
    for name in filter(_VOTE_COLUMN.fullmatch, extras):
        with suppress(InputError):
            if not name.lower().endswith("id") and (vote := parse_label(extras[name], labels)) is not None:
                votes[name] = vote
    if len(votes) > 1:
        extras[VOTES] = votes
