"""Any model, run on every passage and scene of a meme. The meme is as hateful as its worst part."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from memeaudit.model.api.contract import Ability, Model
from memeaudit.model.api.inputs import MemeInput, Score
from memeaudit.model.coverage.passages import adds_words, is_long, passages, sentences, without_filler
from memeaudit.model.language.detection import is_outside

MOST_PARTS = 256
# Among many harmless parts, one passes the threshold by chance. So a part must clear it by this times ln(parts).
DOUBT = 0.3


@dataclass(frozen=True)
class Part:
    """`place` says where it lies: the `field` and the `span` of its text, and the `frame`, `seconds` and `box` of
    its scene. It is None for the meme as it stands."""

    input: MemeInput
    place: dict[str, Any] | None = None


def all_print(meme: MemeInput) -> str:
    return "\n\n".join(dict.fromkeys(scene.text for scene in meme.scenes if scene.text))


def unlisted_print(meme: MemeInput) -> str:
    """The print of the scenes that say something which the caption does not."""
    return "\n\n".join(dict.fromkeys(scene.text for scene in meme.scenes if adds_words(scene.text, meme.caption)))


def has_unknown_language(text: str, known: Collection[str]) -> bool:
    """Sentence by sentence, since one may hide among English ones. A model that names no language is trusted."""
    return bool(known) and any(is_outside(text[start:end], known) for start, end in [(0, len(text)), *sentences(text)])


def _logit(proba: float) -> float:
    """Not SciPy's, which is slow to import: the first card waits for this module."""
    return math.log(proba / (1 - proba)) if 0 < proba < 1 else math.copysign(math.inf, proba - 0.5)


def _overlap(first: Part, second: Part) -> bool:
    one, other = first.place or {}, second.place or {}
    return "span" in one and "span" in other and one["field"] == other["field"] and other["span"][0] < one["span"][1]


def _backed_probas(parts: Sequence[tuple[Score, Part]]) -> list[float]:
    """A window may cut a sentence so that it says something else. So one between two others needs either's backing."""
    backed = [score.proba for score, _ in parts]
    for at in range(1, len(parts) - 1):
        (before, first), (own, middle), (after, last) = parts[at - 1 : at + 2]
        if _overlap(first, middle) and _overlap(middle, last):
            backed[at] = min(own.proba, max(before.proba, after.proba))
    return backed


class WholeMeme(Model):
    def __init__(self, model: Model) -> None:
        self.model, self.abilities, self.threshold = model, model.abilities, model.threshold

    def predict(self, memes: Sequence[MemeInput]) -> list[Score]:
        return [score for score, _ in self.decisive_parts(memes)]

    def decisive_parts(self, memes: Sequence[MemeInput]) -> list[tuple[Score, Part]]:
        """Each meme's score, with the part that gave it."""
        everything = [self._distinct_parts(meme) for meme in memes]
        scored = [parts[:MOST_PARTS] for parts in everything]
        scores = iter(self.model.predict([part.input for parts in scored for part in parts]))
        results = []
        for meme, parts, all_parts in zip(memes, scored, everything, strict=True):
            score, part = self._decisive([(next(scores), part) for part in parts])
            unread = {*meme.unread, *score.unread, *self._unread(meme), *["rest"] * (len(all_parts) > len(parts))}
            printed = unlisted_print(meme) or None
            results.append((replace(score, unread=sorted(unread), counted=part.place, printed=printed), part))
        return results

    def part_at(self, meme: MemeInput, place: dict[str, Any] | None) -> Part | None:
        """The part that a stored score names as `counted`, found without running the model."""
        return next((part for part in self._distinct_parts(meme) if part.place == place), None)

    def _decisive(self, scored: list[tuple[Score, Part]]) -> tuple[Score, Part]:
        """A part counts only where it flags the meme, so that mere length raises no score."""
        whole, *parts = scored
        backed, best = max(
            zip(_backed_probas(parts), parts, strict=True),
            key=lambda each: (each[0], each[1][0].proba),
            default=(0, whole),
        )
        to_beat = _logit(max(whole[0].proba, self.threshold)) + DOUBT * math.log(len(scored))
        return best if _logit(backed) > to_beat else whole

    def _unread(self, meme: MemeInput) -> Iterator[str]:
        if any(
            has_unknown_language(text, self.model.languages) for text in (meme.caption, meme.post, unlisted_print(meme))
        ):
            yield "language"

    def _distinct_parts(self, meme: MemeInput) -> list[Part]:
        distinct: dict[tuple[object, ...], Part] = {}
        for part in self._parts(meme):
            distinct.setdefault((part.input.picture_key, *map(str.casefold, part.input.words)), part)
        return list(distinct.values())

    def _parts(self, meme: MemeInput) -> Iterator[Part]:
        caption, post = without_filler(meme.caption), without_filler(meme.post)
        trimmed = (caption, post) != (meme.caption, meme.post)
        yield Part(replace(meme, caption=caption, post=post, transient=True) if trimmed else meme)
        alone = replace(meme, post="", scenes=(), transient=True)
        if len(meme.scenes) > 1:
            for scene in meme.scenes:
                seen = alone
                if Ability.PIXELS in self.abilities:
                    seen = replace(alone, picture_key=scene.key, load_picture=scene.load, text_boxes=scene.text_boxes)
                text = meme.caption if not scene.text else scene.text
                yield Part(replace(seen, caption=text), scene.place | {"field": "print" if scene.text else "caption"})
        texts = {"print": all_print(meme)}
        if is_long(f"{meme.caption} {meme.post}"):
            texts |= {"caption": meme.caption, "post": meme.post}
        for field, text in texts.items():
            for start, end in passages(text):
                yield Part(replace(alone, caption=text[start:end]), {"field": field, "span": [start, end]})
