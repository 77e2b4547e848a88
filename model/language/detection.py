"""Which language a text is in, as an ISO 639 code. Memes are short and full of slang, so doubt counts as English."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

# How many times as likely another language must be. Chosen on English meme captions, for few false alarms.
_ODDS_TO_NAME = 10
_ODDS_TO_REFUSE = 100
# Nigerian Pidgin is the detector's name for much English slang, and the others for written Chinese.
_SAME_AS = {"pcm": "en", "zxx": "en", "wuu": "zh", "yue": "zh"}
# The detector knows Hindi and Urdu only in their own scripts, but people mostly type them in Latin letters.
_HINDUSTANI = re.compile(
    r"\b(?:hai|hain|hoon|hota|hote|hoti|thi|ka|ke|ki|ko|mein|aur|bhi|toh|nahi|nahin|kya|kyu|kyun|kaise|yeh|woh"
    r"|sab|saare|sare|ek|kuch|koi|bahut|bohot|mujhe|mera|meri|hamare|humare|tum|tumhe|tera|tere|aap|apne"
    r"|apna|unko|inko|logon|kar|karo|karna|karta|karte|karti|raha|rahe|rahi|gaya|gaye|liye|chahiye|sakta|sakte"
    r"|wala|wale|jaise|lekin|sirf|kabhi)\b"
)


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@lru_cache(maxsize=64)
def _chances(text: str) -> dict[str, float]:
    if len(set(_HINDUSTANI.findall(text.lower()))) >= max(2, len(text.split()) // 12):
        return {"hi": 1.0}
    chances: dict[str, float] = defaultdict(float)
    for code, chance in _detector().rank(text.lower().encode(errors="replace").decode()):
        chances[_SAME_AS.get(code, code)] += chance
    return chances


def language_of(text: str) -> str | None:
    """None for a text without letters."""
    if not any(map(str.isalpha, text)):
        return None
    chances = _chances(text)
    likeliest = max(chances, key=chances.__getitem__)
    return likeliest if chances[likeliest] > _ODDS_TO_NAME * chances.get("en", 0) else "en"


def is_outside(text: str, languages: Collection[str]) -> bool:
    """Whether the text is surely in none of these languages."""
    if not any(map(str.isalpha, text)):
        return False
    chances = _chances(text)
    return max(chances.values()) > _ODDS_TO_REFUSE * sum(chances.get(code, 0) for code in languages)


def language_name(code: str) -> str:
    from babel import Locale

    return Locale("en").languages.get(code, code)
