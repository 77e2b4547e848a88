"""Putting text on a page."""

import re
from datetime import datetime, timedelta, timezone

import streamlit as st

from memeaudit.workflows.memes import Status

LABELS = {1: "Hateful", 0: "Not hateful", None: "No label"}
VERDICTS = {
    "hateful": LABELS[1],
    "not_hateful": LABELS[0],
    "other_violation": "Another violation",
    "cannot_judge": "Cannot judge",
    "escalate": "Escalated",
}
STATUSES = {
    Status.OPEN: "In the queue",
    Status.SETTLED: "Settled",
    Status.DISPUTED: "Disputed",
    Status.ESCALATED: "Escalated",
    Status.APPEALED: "Appealed",
}
# Orange and blue, which colour-blind readers can tell apart. assets/styles has the same two.
HATEFUL_COLOUR, BENIGN_COLOUR = "#e06c1f", "#2b86c5"
ACCENT_COLOUR = "#7565e8"
# Streamlit looks for links, emoji and icons after it has read the escapes. A word joiner inside them defeats that.
_FOUND_AFTER_ESCAPES = re.compile(r":(?=//|[\w/+-]+:)|www(?=\.)|(?<=\S)@(?=\w)", re.IGNORECASE)


def plain(text: str) -> str:
    """A user's text, fit for a label, toast or message, all of which render Markdown."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", _FOUND_AFTER_ESCAPES.sub("\\g<0>\u2060", text))


def local(moment: datetime) -> datetime:
    """In the browser's time zone."""
    return moment.astimezone(timezone(-timedelta(minutes=st.context.timezone_offset or 0)))


def when(moment: datetime) -> str:
    return f"{local(moment):%d %b %Y, %H:%M}".lstrip("0")


def capitalised(words: str) -> str:
    """Unlike `str.capitalize`, it leaves AUROC as it is."""
    return words[:1].upper() + words[1:]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
