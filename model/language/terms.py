"""Finding coded terms in a text, as whole words in any case."""

import re
import unicodedata
from functools import lru_cache

# A letter or digit of a script that puts spaces between words. Thai, Lao, Chinese and Japanese do not.
_SPACED = r"[^\W_\u0e00-\u0eff\u3040-\u9fff]"


def spellings_of(wording: str) -> list[str]:
    return [spelling for part in wording.split(",") if (spelling := " ".join(part.split()))]


def folded_for_terms(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=1_024)
def term_pattern(wording: str) -> re.Pattern[str]:
    """Finds any of the spellings in a text that is `folded_for_terms`."""
    choices = []
    for spelling in map(folded_for_terms, spellings_of(wording)):
        start = f"(?<!{_SPACED})" if re.match(_SPACED, spelling[0]) else ""
        end = f"(?!{_SPACED})" if re.match(_SPACED, spelling[-1]) else ""
        choices.append(start + re.escape(spelling) + end)
    return re.compile("|".join(choices))
