"""For a model that is slow or paid, and reads a long text well: one call for a meme, and one for each further scene."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from memeaudit.model.api.inputs import MemeInput, Score
from memeaudit.model.coverage.whole_meme import Part, WholeMeme, unlisted_print
from memeaudit.model.external.prompts import PARTLY_UNANSWERED, is_answered

MOST_SCENES = 8
# With a picture and a policy, so much English fits the 4,096 tokens past which Ollama may silently cut a prompt.
MOST_CHARACTERS = 4_000


class InOnePiece(WholeMeme):
    def _parts(self, meme: MemeInput) -> Iterator[Part]:
        caption = meme.caption[:MOST_CHARACTERS]
        yield Part(replace(meme, caption=caption, post=_other_text(meme)[: MOST_CHARACTERS - len(caption)]))
        scenes = (part for part in super()._parts(meme) if part.place and "frame" in part.place)
        yield from islice(scenes, MOST_SCENES if len(meme.scenes) > 1 else 0)

    def _unread(self, meme: MemeInput) -> Iterator[str]:
        yield from super()._unread(meme)
        if len(meme.scenes) > MOST_SCENES or len(meme.caption) + len(_other_text(meme)) > MOST_CHARACTERS:
            yield "rest"

    def _decisive(self, scored: list[tuple[Score, Part]]) -> tuple[Score, Part]:
        """A part that got no verdict is unread, and the others give the score. If that part is the meme as it
        stands, only a scene that flags the meme can take its place."""
        whole, *scenes = scored
        score, part = super()._decisive([whole, *(each for each in scenes if is_answered(each[0].unread))])
        if not is_answered(score.unread):
            return score, part
        unread = [each.unread if is_answered(each.unread) else [PARTLY_UNANSWERED] for each, _ in scored]
        return replace(score, unread=[kind for kinds in unread for kind in kinds]), part


def _other_text(meme: MemeInput) -> str:
    return "\n\n".join(filter(None, (meme.post, unlisted_print(meme))))
