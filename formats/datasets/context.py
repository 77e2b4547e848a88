"""The context of a post: when it was posted, why people reported it, and which pictures it has."""

import ast
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from memeaudit.formats.folders import is_picture_name
from memeaudit.formats.tables.rows import as_text

LIST_SEPARATOR = "|"
POSSIBLE_YEARS = range(1900, 9999)
_LONGEST_KIND = 60
_UNIX_TIME = re.compile(r"\d{9,10}(\.\d+)?|(?P<milliseconds>\d{12,13})")


def reason_kind(reason: str) -> str:
    """A platform's category, without the reporter's own words after it: "Spam: it sells pills" is "spam"."""
    category = re.split(r":\s|\n", reason.strip(), maxsplit=1)[0]
    return " ".join(category.lower().split())[:_LONGEST_KIND].rstrip()


def parse_time(value: Any) -> datetime | None:
    """From ISO 8601, a Unix time or a mail's date. None for any other, since 03/04 could be March or April."""
    text = as_text(value).strip()
    if unix := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(float(text) / (1000 if unix["milliseconds"] else 1), UTC)
    text = re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text)
    for parse in (datetime.fromisoformat, parsedate_to_datetime) if text else ():
        with suppress(ValueError, OverflowError):
            if (moment := parse(text.removesuffix(" UTC").replace("z", "Z"))).year in POSSIBLE_YEARS:
                return moment.replace(tzinfo=moment.tzinfo or UTC)
    return None


def _as_list(value: Any) -> list[Any] | None:
    """A list, also one that JSON or a data frame has written into a cell."""
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                if isinstance(listed := parse(value), list) and all(isinstance(each, str) for each in listed):
                    return listed
    return value if isinstance(value, list) else None


def listed_reasons(value: Any) -> tuple[str, ...]:
    listed = _as_list(value)
    reasons = as_text(value).split(LIST_SEPARATOR) if listed is None else map(as_text, listed)
    return tuple(filter(None, map(str.strip, reasons)))


def listed_pictures(value: Any) -> list[Any]:
    """The pictures that a cell gives. One file's name may itself hold the separator."""
    if (listed := _as_list(value)) is not None:
        return [each for each in listed if each not in (None, "")]
    names = [name.strip() for name in value.split(LIST_SEPARATOR)] if isinstance(value, str) else []
    return names if len(names) > 1 and all(map(is_picture_name, names)) else [value]
