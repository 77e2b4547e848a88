"""The arithmetic behind a drawn meme. The scales are fixed, so that a faint effect looks faint on every meme."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from memeaudit.formats.pictures import albums
from memeaudit.workflows.memes import MemeView

# In logits: the word or region that gets full colour, and the modality that fills its half of the bar.
FULL_COLOUR = 1.5
FULL_BAR = 4.0


@dataclass(frozen=True)
class CaptionSpan:
    """A stretch of the caption: a word, with its attribution if it has one, or what stands between words."""

    text: str
    is_word: bool = False
    score: float | None = None


def caption_spans(caption: str, explanation: Mapping[str, Any] | None) -> Iterator[CaptionSpan]:
    """The whole caption, letter for letter."""
    at = 0
    for word in explanation["words"] if explanation else ():
        if at <= word["start"] < word["end"] <= len(caption):
            yield from _unexplained(caption[at : word["start"]])
            yield CaptionSpan(caption[word["start"] : word["end"]], True, word["score"])
            at = word["end"]
    yield from _unexplained(caption[at:])


def within_passage(explanation: Mapping[str, Any]) -> dict[str, Any]:
    """The explanation's words with their places in its passage, rather than in the whole text."""
    places = re.finditer(r"\S+", explanation["passage"])
    return {
        "words": [
            word | {"start": at.start(), "end": at.end()}
            for word, at in zip(explanation["words"], places, strict=False)
        ]
    }


def prints_caption(caption: str, explanation: Mapping[str, Any]) -> bool:
    """Whether the print that counted has just the caption's words, so that showing both would say it twice."""
    return (
        explanation.get("field") == "print"
        and (explanation.get("passage") or "").lower().split() == caption.lower().split()
    )


def on_caption(caption: str, explanation: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """The explanation with its words' places in the caption, or None if it is about another text."""
    if not explanation or explanation.get("field", "caption") == "caption":
        return explanation
    return within_passage({**explanation, "passage": caption}) if prints_caption(caption, explanation) else None


def _unexplained(text: str) -> Iterator[CaptionSpan]:
    return (CaptionSpan(run, not run.isspace()) for run in re.findall(r"\s+|\S+", text))


def label_class(score: float) -> str:
    return "ma-hateful" if score > 0 else "ma-benign"


def strength_style(score: float) -> str:
    # The root keeps a region, which is a sixteenth of the picture, visible beside a word.
    return f"--strength:{min(abs(score) / FULL_COLOUR, 1) ** 0.5:.2f}"


def bar_style(score: float) -> str:
    return f"width:{min(abs(score) / FULL_BAR, 1) / 2:.1%};{'left' if score > 0 else 'right'}:50%"


def box_style(box: Sequence[float]) -> str:
    x1, y1, x2, y2 = box
    return f"left:{x1:.2%};top:{y1:.2%};width:{x2 - x1:.2%};height:{y2 - y1:.2%}"


def picture_url(meme: MemeView, size: str) -> str:
    return f"/pictures/{meme.key}/{size}?revision={meme.revision}"


def album_boxes(meme: MemeView) -> list[albums.Box]:
    """Where each of a post's pictures lies, as on the sheet that the model saw and that regions refer to."""
    return albums.layout([(part.width, part.height) for part in meme.parts])[1]


def web_link(link: str | None) -> str | None:
    """The link if it is safe to follow: `javascript:` is not."""
    return link if link and re.match(r"https?://", link, re.IGNORECASE) else None
