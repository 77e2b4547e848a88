"""What a team says in its statements of reasons: the text for the poster, and what it does about a hateful post."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from sqlalchemy.orm import Session

from memeaudit.db import log, settings
from memeaudit.formats import limits
from memeaudit.formats.tables.rows import check_storable
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.workspace import Workspace

_SETTINGS = "statements"
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LONGEST_FIELD = 500

TEXT = """\
About your post ({id})

On {date} we found that your post breaks our policy on hate. {action}

{facts}

{detection} {decided_by}

This is the rule, from version {policy_version} of the policy:

{rule}

If you think that we are wrong, you can appeal where you made the post, and a lead moderator will look at it again. \
You may also be able to turn to an out-of-court dispute settlement body, or to a court."""

PLACEHOLDERS = {
    "id": "the post's id",
    "link": "its address, if it has one",
    "date": "the day of the verdict",
    "action": "what happens to the post",
    "facts": "what was found",
    "detection": "whether software found it",
    "decided_by": "that a person decided",
    "rule": "the definition of hate that the moderator saw",
    "policy_version": "its version",
    "policy_url": "the policy's address",
}
# They differ from one verdict to the next, so no fixed words can stand in for them.
REQUIRED = ("facts", "detection", "decided_by", "policy_version")

# By name: when a sentence is used, and its default words.
SENTENCES = {
    "found": ("The finding", "The post attacks people for a protected characteristic."),
    "groups": ("Before the groups that were named", "The attack is about:"),
    "attacks": ("Before the kinds of attack", "The kind of attack:"),
    "reported": ("If it was reported", "The post was reported to us."),
    "not_reported": ("If it was not reported", "We looked at the post on our own initiative."),
    "detected": ("If software found it", "Software helped us to find the post."),
    "not_detected": ("If software did not", "The post was not found by software."),
    "decided": ("If moderators decided", "A person looked at it and made the decision."),
    "ruled": ("If a lead ruled", "A person, one of our lead moderators, looked at it and made the decision."),
    "inherited": (
        "If it is a repost",
        "A person made the decision on another post with the same content, and software applied it to yours.",
    ),
}

# By the transparency database's name for it. Only the platform knows what it does, so the default claims nothing.
ONLY_MARKED = "DECISION_VISIBILITY_OTHER"
ACTIONS = {
    ONLY_MARKED: "We have marked it as hateful.",
    "DECISION_VISIBILITY_CONTENT_REMOVED": "We have removed it.",
    "DECISION_VISIBILITY_CONTENT_DISABLED": "We have disabled access to it.",
    "DECISION_VISIBILITY_CONTENT_DEMOTED": "We now show it to fewer people.",
    "DECISION_VISIBILITY_CONTENT_AGE_RESTRICTED": "We have restricted it by age.",
    "DECISION_VISIBILITY_CONTENT_INTERACTION_RESTRICTED": "We have restricted how people can interact with it.",
    "DECISION_VISIBILITY_CONTENT_LABELLED": "We have put a label on it.",
}
# The European Economic Area.
COUNTRIES = re.findall(
    r"\w+", "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IS IT LI LT LU LV MT NL NO PL PT RO SE SI SK"
)


@dataclass(frozen=True)
class StatementTemplate:
    """`sentences` holds the team's own words for any of `SENTENCES`. No `countries` stands for all of them."""

    text: str = TEXT
    sentences: dict[str, str] = field(default_factory=dict)
    action: str = ONLY_MARKED
    policy_url: str = ""
    countries: list[str] = field(default_factory=list)
    reports_are_notices: bool = False

    def sentence(self, name: str) -> str:
        return self.sentences.get(name, "").strip() or SENTENCES[name][1]

    def fill(self, values: Mapping[str, object]) -> str:
        """In one pass, so that braces in a post's id or in the policy stay text."""
        return _PLACEHOLDER.sub(lambda found: str(values[found[1]]), self.text).strip()

    def check(self) -> None:
        check_storable(asdict(self))
        used = _PLACEHOLDER.findall(self.text)
        if unknown := next((name for name in used if name not in PLACEHOLDERS), None):
            raise UserError(f"There is no placeholder {{{unknown}}}. Choose from {', '.join(PLACEHOLDERS)}.")
        if missing := [f"{{{name}}}" for name in REQUIRED if name not in used]:
            raise UserError(f"The text must hold {' and '.join(missing)}.")
        if len(self.text) > limits.CAPTION_CHARACTERS:
            raise UserError(f"The text can have at most {limits.CAPTION_CHARACTERS:,} characters.")
        if any(len(each) > _LONGEST_FIELD for each in (self.policy_url, *self.sentences.values())):
            raise UserError(f"A sentence or the policy's address can have at most {_LONGEST_FIELD} characters.")
        if (self.policy_url or "policy_url" in used) and not re.fullmatch(r"https?://\S+", self.policy_url):
            raise UserError("Give the policy's address under Your service. It must start with http:// or https://.")
        if self.action not in ACTIONS or not set(self.countries) <= set(COUNTRIES):
            raise UserError("The transparency database does not know that action or country.")


def stored(db: Session) -> StatementTemplate:
    return StatementTemplate(**settings.get(db, _SETTINGS))


def read(workspace: Workspace) -> StatementTemplate:
    with workspace.read() as db:
        return stored(db)


def save(workspace: Workspace, user: Person, template: StatementTemplate) -> None:
    require(user, Permission.LEAD)
    template.check()
    with workspace.write() as db:
        if template != stored(db):
            settings.put(db, _SETTINGS, asdict(template))
            log.record(db, user.key, "statements.template_changed")
