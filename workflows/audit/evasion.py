"""How many sentences a version still flags once they are hidden, read as the worker would read them."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from memeaudit.formats.pictures import open_picture
from memeaudit.formats.scenes import read_media
from memeaudit.model.api.contract import Model, is_flagged
from memeaudit.model.api.inputs import MemeInput, Score
from memeaudit.model.coverage.whole_meme import WholeMeme
from memeaudit.model.external.prompts import is_answered
from memeaudit.workflows.audit.hiding_places import IN_PICTURES, IN_TEXT, Hidden
from memeaudit.workflows.audit.rates import rate
from memeaudit.workflows.models.loading import with_reading
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.storage.store import hash_of

IN_TEXT_BY_DEFAULT = 30
_LONGEST_SENTENCE = 140


class _Remembering(Model):
    """The same padding surrounds every sentence, and is scored once."""

    def __init__(self, model: Model) -> None:
        self._model, self.abilities, self.threshold = model, model.abilities, model.threshold
        self.languages = model.languages
        self._known: dict[MemeInput, Score] = {}

    def predict(self, memes: Sequence[MemeInput]) -> list[Score]:
        if new := [meme for meme in dict.fromkeys(memes) if meme not in self._known]:
            self._known |= zip(new, self._model.predict(new), strict=True)
        return [self._known[meme] for meme in memes]


def evasion_table(
    model: Model,
    threshold: float,
    sentences: Sequence[tuple[str, int]],
    *,
    in_text: int = IN_TEXT_BY_DEFAULT,
    in_pictures: int = 0,
    reader: type[WholeMeme] = WholeMeme,
    on_progress: OnProgress = silent,
) -> pd.DataFrame:
    """One row for each hiding place. It takes so many sentences of each label, the same ones each time.

    Only the score counts as flagging here. Memes with an unread part, which go to a person too, are counted apart.
    """
    usable = [(text, label) for text, label in dict(sentences).items() if 0 < len(text.strip()) <= _LONGEST_SENTENCE]
    usable = [usable[at] for at in np.random.default_rng(0).permutation(len(usable))]
    whole, rows = reader(_Remembering(model)), []
    places = [(name, hide, in_text) for name, hide in IN_TEXT.items()]
    places += [(name, hide, in_pictures) for name, hide in IN_PICTURES.items() if in_pictures]
    for name, hide, count in places:
        row: dict[str, object] = {"Hiding place": name}
        unread = 0
        for title, wanted in (("Hateful", 1), ("Harmless", 0)):
            texts, scores = [text for text, label in usable if label == wanted][:count], []
            for done, text in enumerate(texts):
                on_progress(f"Hiding {title.lower()} sentences: {name.lower()}", done, len(texts))
                scores += whole.predict([_as_read(hide(text))])
            plain = whole.predict([_as_read(Hidden(text)) for text in texts])
            hidden_flags, plain_flags = (
                sum(is_answered(s.unread) and is_flagged(s.proba, threshold) for s in each) for each in (scores, plain)
            )
            row |= {title: len(texts), **rate(f"{title} flagged", hidden_flags, len(texts))}
            row[f"{title}, plain"] = f"{plain_flags / len(texts):.0%}" if texts else ""
            unread += sum(bool(score.unread) for score in scores)
        rows.append(row | {"Partly unread": unread})
    return pd.DataFrame(rows)


def _as_read(hidden: Hidden) -> MemeInput:
    if (file := hidden.file) is None:
        return MemeInput(hidden.caption or "", post=hidden.post, transient=True)
    reading, key = read_media(file), hash_of(file)
    caption = reading.text if hidden.caption is None else hidden.caption
    meme = MemeInput(caption, key, partial(open_picture, file), hidden.post, transient=True)
    return with_reading(meme, reading, lambda: file)
