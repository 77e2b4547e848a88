"""The context of a post: when it was posted, and why people reported it."""

import re

_LONGEST_KIND = 60


def reason_kind(reason: str) -> str:
    """A platform's category, without the reporter's own words after it: "Spam: it sells pills" is "spam"."""
    category = re.split(r":\s|\n", reason.strip(), maxsplit=1)[0]
    return " ".join(category.lower().split())[:_LONGEST_KIND].rstrip()
