"""An explanation in one sentence, for a person who will not study the bars."""

from collections.abc import Mapping, Sequence
from typing import Any

from memeaudit.model.api.contract import is_flagged
from memeaudit.pages.parts.overlays import prints_caption
from memeaudit.workflows.memes import MemeView

# In logits, as attributions are.
_NOTICEABLE = 0.3
_MOST_PHRASES = 3
_PLACES = {"post": " in the post", "print": " printed in the picture"}


def in_a_sentence(meme: MemeView) -> str:
    assert meme.explanation
    explanation = meme.explanation
    text, picture, together = (explanation["modalities"][name] for name in ("text", "image", "interaction"))
    phrases = _strongest_phrases(explanation["words"])
    quoted = _listed([f"“{phrase}”" for phrase in phrases])
    noun = "word" if len(phrases) == 1 and " " not in phrases[0] else "words"
    field = "caption" if prints_caption(meme.caption, explanation) else explanation.get("field", "")
    words = f"the {noun} {quoted}{_PLACES.get(field, '')}" if phrases else "the text as a whole"
    if not is_flagged(explanation["proba"], meme.version.threshold):
        if phrases and text + together > _NOTICEABLE:
            return f"There is little sign of hate, apart from {words}."
        return "There is little sign of hate in the text or in the picture."
    # The picture's encoder reads the print too, which is no evidence from the picture itself.
    printed = max(explanation.get("printed_caption") or 0, 0)
    text, picture = text + printed, picture - printed
    if together > max(text, picture):
        return f"Mostly {words} together with the picture; neither says as much alone."
    if picture > text:
        return f"Mostly the picture; {f'also {words}' if text > picture / 3 else 'the text adds little'}."
    rest = "the rest of the picture" if phrases and field == "print" else "the picture"
    return f"Mostly {words}; {rest} adds {'to it' if picture > max(text / 3, _NOTICEABLE) else 'little'}."


def _strongest_phrases(words: Sequence[Mapping[str, Any]]) -> list[str]:
    """In the order of the text. Strong words that stand side by side make one phrase."""
    least = max(_NOTICEABLE, max((word["score"] for word in words), default=0) / 2)
    strong = sorted((at for at, word in enumerate(words) if word["score"] >= least), key=lambda at: -words[at]["score"])
    chosen = sorted(strong[: _MOST_PHRASES + 1])
    phrases: list[str] = []
    for at in chosen:
        word = words[at]["word"].strip(".,;:!?\"'“”()")[:40] or words[at]["word"]
        phrases.append(f"{phrases.pop()} {word}" if at - 1 in chosen else word)
    return phrases[:_MOST_PHRASES]


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
