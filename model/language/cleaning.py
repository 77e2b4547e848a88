"""Text cleaning after Sahu et al. (2021), section 3.2. It goes word by word, so that attributions map back."""

import re
from collections.abc import Sequence

from memeaudit.model.language.lexicon import abusive_words, count_of, library
from memeaudit.model.language.spelling import LONGEST_WORD, read_word, split_words

RULES = 1
"""Part of the cache key: raise it whenever the rules or the word lists change."""

_FACES = {
    "smile": ":) :-) :] =) (: ^_^ ^^",
    "laugh": ":D :-D =D xD XD",
    "wink": ";) ;-) ;D",
    "sad": ":( :-( :[ =( ): :'(",
    "tongue": ":P :-P :p :-p ;P ;p",
    "annoyed": ":/ :-/ :| :-| -_- >:(",
    "surprise": ":O :-O :o o_O O_o",
    "kiss": ":* :-*",
    "heart": "<3",
}
_EMOTICONS = {face: f"[{name}]" for name, faces in _FACES.items() for face in faces.split()}
_LINK = re.compile(r"https?://|www\.", re.IGNORECASE)
# Punctuation around a word is kept, since some of it is code, as "(((this)))" is.
_IN_PUNCTUATION = re.compile(r"([^\w@#$]*)(.*?)(['’]s\W*|[^\w$*@]*)", re.DOTALL)
_HASHTAG_PARTS = re.compile(r"(?<=[a-z])(?=[A-Z])|_+")
_FEWEST_SPACED_LETTERS = 3


def clean(text: str) -> str:
    return " ".join(filter(None, clean_words(text.split())))


def clean_words(words: Sequence[str]) -> list[str]:
    """What each word becomes: itself, or one or more others.

    Where "i d i o t" is joined, the first letter becomes the word and the others become empty.
    """
    cleaned: list[str] = []
    letters: list[str] = []
    for word in words:
        is_letter = len(word.rstrip(".,!?")) == 1 and word[0].isalnum()
        if is_letter:
            letters.append(word)
        if letters and (not is_letter or len(word) > 1):
            cleaned, letters = cleaned + _joined(letters), []
        if not is_letter:
            cleaned.append(_clean_word(word))
    return cleaned + _joined(letters)


def _joined(letters: list[str]) -> list[str]:
    # In "a f a g", the first letter is a word of its own.
    starts = (0, 1) if letters and letters[0].lower() in ("a", "i", "u") else (0,)
    for start in starts:
        spelled = "".join(letters[start:]).lower()
        bare = spelled.rstrip(".,!?")
        word = read_word(bare) or bare
        if len(bare) >= _FEWEST_SPACED_LETTERS and count_of(word):
            return [*letters[:start], word + spelled[len(bare) :], *[""] * (len(letters) - start - 1)]
    return letters


def _clean_word(word: str) -> str:
    if word in _EMOTICONS:
        return _EMOTICONS[word]
    if len(word) > 2 * LONGEST_WORD or _LINK.match(word):
        return word
    if word.isascii():
        return _clean_piece(word)
    named = library("emoji").replace_emoji(word, lambda _, about: f"\n[{about['en'].strip(':').replace('_', ' ')}]\n")
    pieces = (piece if piece[0] == "[" else _clean_piece(piece) for piece in named.split("\n") if piece)
    return " ".join(pieces) or word  # The library drops a lone variation selector.


def _clean_piece(piece: str) -> str:
    parts = _IN_PUNCTUATION.fullmatch(piece)
    assert parts
    before, core, after = parts.groups()
    if "*" in before:  # Stars on both sides are emphasis, and hide nothing.
        core, after = core.rstrip("*"), core[len(core.rstrip("*")) :] + after
    if len(core) < 2:
        return piece
    reading = read_word(core)
    if core[0] == "@" and reading not in abusive_words():
        reading = f"[user] {core[1:]} [/user]"
    elif core[0] == "#" and not core[1:].isdecimal():
        words = [part.lower() for part in _HASHTAG_PARTS.split(core[1:]) if part]
        reading = " ".join(["[hashtag]", *map(_hashtag_words, words), "[/hashtag]"])
    return before + (reading or core) + after


def _hashtag_words(joined: str) -> str:
    split = split_words(joined)
    return split if split != joined else read_word(joined) or joined
