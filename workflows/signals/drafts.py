"""A signal as a person writes it, and the built-in ones."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cache

from memeaudit.db.tables.signals import Signal, SignalKind
from memeaudit.formats.tables.rows import is_text
from memeaudit.model.language.lexicon import ASSETS
from memeaudit.model.language.terms import spellings_of
from memeaudit.model.language.vocabulary import LONGEST_TAG, check_description
from memeaudit.workflows.errors import UserError

__all__ = ["SignalKind"]

LONGEST_NAME = 60
LONGEST_WORDING = LONGEST_TAG
LONGEST_MEANING = 200
# Few pictures reach this by chance, for most descriptions.
USUAL_STRENGTH = 2.5
STRENGTHS = (-3.0, 12.0)


@dataclass(frozen=True)
class SignalDraft:
    """`wording` is a picture's description, or a term's spellings with commas between them."""

    kind: SignalKind
    name: str
    wording: str
    meaning: str = ""
    on_card: bool = True
    least_strength: float = USUAL_STRENGTH

    @classmethod
    def of(cls, signal: Signal) -> SignalDraft:
        return cls(**{field.name: getattr(signal, field.name) for field in fields(cls)})

    @property
    def counts_towards_starter(self) -> bool:
        """The starter has its own copy of these descriptions, so a change to the list leaves its score alone."""
        return self.kind == SignalKind.PICTURE and self.wording in clear_symbols().values()

    def checked(self) -> SignalDraft:
        """With tidy spaces, and with its wording for a name if it has none."""
        name, wording, meaning = (" ".join(text.split()) for text in (self.name, self.wording, self.meaning))
        name = name or wording[:LONGEST_NAME]
        parts = [("name", name, LONGEST_NAME), ("wording", wording, LONGEST_WORDING)]
        for part, text, longest in [*parts, ("meaning", meaning, LONGEST_MEANING)]:
            if len(text) > longest or not is_text(text):
                raise UserError(f"A signal's {part} must be text of at most {longest} characters.")
        if not spellings_of(wording):
            raise UserError("Write what to look for.")
        if not STRENGTHS[0] <= self.least_strength <= STRENGTHS[1]:
            raise UserError(f"The least strength must be from {STRENGTHS[0]:g} to {STRENGTHS[1]:g}.")
        if self.kind == SignalKind.PICTURE:
            check_description(wording)
            check_description(name)  # The card would say it of whoever is in the picture.
        return replace(self, name=name, wording=wording, meaning=meaning)


@cache
def clear_symbols() -> dict[str, str]:
    """Descriptions by name."""
    lines = (ASSETS / "hate-symbols.txt").read_text("utf-8").splitlines()
    return {name: description for name, _, description in (line.partition(": ") for line in lines) if description}


def built_in(object_tags: Iterable[str]) -> list[SignalDraft]:
    """The clear symbols and the hints, then those of the object tags that they lack. Those stay off the card."""
    listed = tomllib.loads((ASSETS / "signals.toml").read_text("utf-8"))
    drafts = [
        SignalDraft(SignalKind.PICTURE, name, description, listed["meanings"].get(name, "A hate symbol."))
        for name, description in clear_symbols().items()
    ]
    drafts += [SignalDraft(kind, name, *entry) for kind in SignalKind for name, entry in listed[kind].items()]
    drafts += [SignalDraft(SignalKind.PICTURE, tag, tag, on_card=False) for tag in object_tags]
    by_name: dict[str, SignalDraft] = {}
    for draft in drafts:
        least = listed["least_strength"].get(draft.name, USUAL_STRENGTH)
        by_name.setdefault(draft.name.casefold(), replace(draft, least_strength=least))
    return list(by_name.values())
