"""For a model that is slow or paid, and reads a long text well: one call for a meme, and one for each further scene."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from memeaudit.model.api.inputs import MemeInput, Score
from memeaudit.model.coverage.whole_meme import Part, WholeMeme, unlisted_print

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
        """A scene that got no answer is unread, even where another gave the score."""
        score, part = super()._decisive(scored)
        return replace(score, unread=[kind for each, _ in scored for kind in each.unread]), part


def _other_text(meme: MemeInput) -> str:
    return "\n\n".join(filter(None, (meme.post, unlisted_print(meme))))
