"""Which language a text is in, as an ISO 639 code. Memes are short and full of slang, so doubt counts as English."""

from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

# How many times as likely another language must be. Chosen on English meme captions, for few false alarms.
_ODDS_TO_NAME = 10
_ODDS_TO_REFUSE = 100
# Nigerian Pidgin is the detector's name for much English slang, and the others for written Chinese.
_SAME_AS = {"pcm": "en", "zxx": "en", "wuu": "zh", "yue": "zh"}


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@lru_cache(maxsize=64)
def _chances(text: str) -> dict[str, float]:
    chances: dict[str, float] = {}
    for code, chance in _detector().rank(text.lower().encode(errors="replace").decode()):
        chances[_SAME_AS.get(code, code)] = chances.get(_SAME_AS.get(code, code), 0) + chance
    return chances


def language_of(text: str) -> str | None:
    """None for a text without letters."""
    if not any(map(str.isalpha, text)):
        return None
    chances = _chances(text)
    likeliest = max(chances, key=chances.__getitem__)
    return likeliest if chances[likeliest] > _ODDS_TO_NAME * chances["en"] else "en"


def is_outside(text: str, languages: Collection[str]) -> bool:
    """Whether the text is surely in none of these languages."""
    if not any(map(str.isalpha, text)):
        return False
    chances = _chances(text)
    return max(chances.values()) > _ODDS_TO_REFUSE * sum(chances[code] for code in languages)


def language_name(code: str) -> str:
    from babel import Locale

    return Locale("en").languages.get(code, code)
