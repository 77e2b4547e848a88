"""What a phone or an app printed around a post: the clock, the battery and the counts.

Numbers can be the message, so only small lines in the right place and company are left out.
"""

import re

from memeaudit.formats.ocr.lines import Line

_CLOCK = r"\d{1,2}:\d\d ?([ap]m)?"
_CARRIERS = r"verizon|at&t|t-mobile|sprint|vodafone|airtel|jio|o2|ee|wi-?fi|(vo ?)?lte|[345]g"
_STATUS = re.compile(rf"({_CLOCK}|\d{{1,3}}(?!\d) ?%?|{_CARRIERS}|\.[il]+|\W)++", re.IGNORECASE)
_NUMBER = r"\d[\d.,]*+ ?[km]?\b"
_COUNTED = r"like|view|comment|share|retweet|repost|quote( tweet)?|repl(y|ie)|bookmark|upvote|point|note"
_NAMED_COUNTS = re.compile(rf"(\W*+\d[\d.,]*+ *[km]? *({_COUNTED})s?\W*+)++", re.IGNORECASE)
# An icon beside a number is often read as one of these letters.
_BARE_COUNTS = re.compile(rf"([\Wqot]{{0,3}}{_NUMBER}\W*+)++", re.IGNORECASE)
_FEWEST_BARE_COUNTS = 3
# As shares of the picture's width.
_SMALL, _STATUS_BAR = 0.07, 0.13


def without_chrome(lines: list[Line], width: int, *, at_top: bool = True) -> list[Line]:
    small = [line for line in lines if not line.turns and line.box[3] - line.box[1] < _SMALL * width]
    chrome = [line for line in small if _NAMED_COUNTS.fullmatch(line.text)]
    bar = [line for line in small if at_top and line.box[3] < _STATUS_BAR * width and _STATUS.fullmatch(line.text)]
    for clock in (line for line in bar if re.search(_CLOCK, line.text)):
        row = _level_with(clock, bar)
        # A time alone may be a label in the joke, unless it is tucked into the corner.
        if len(row) > 1 or "%" in clock.text or (clock.box[2] < width / 4 and clock.box[3] < width / 10):
            chrome += row
    numbers = [line for line in small if _BARE_COUNTS.fullmatch(line.text) and line not in chrome]
    for line in numbers:
        row = _level_with(line, small)
        if len(row) >= _FEWEST_BARE_COUNTS and all(each in numbers for each in row) and not _are_years(row):
            chrome.append(line)
    kept = [line for line in lines if line not in chrome]
    return kept or [line for line in lines if line not in bar]


def _level_with(line: Line, others: list[Line]) -> list[Line]:
    return [other for other in others if line.box[1] < (other.box[1] + other.box[3]) / 2 < line.box[3]]


def _are_years(row: list[Line]) -> bool:
    return all(re.fullmatch(r"(19|20)\d\d", line.text) for line in row)
