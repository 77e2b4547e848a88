"""The questions that a policy asks beside the verdict, and what counts as an answer to each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from memeaudit.db.tables.review import Policy, Verdict
from memeaudit.formats import limits
from memeaudit.workflows.errors import UserError

MOST_QUESTIONS = 12
# One digit key for each.
MOST_OPTIONS = 9
LONGEST_TITLE = 120
LONGEST_OPTION = 60


class QuestionKind(StrEnum):
    CHOICE = "choice"
    CHOICES = "choices"
    RATING = "rating"
    TEXT = "text"


class Required(StrEnum):
    """Which verdicts need an answer. Those that give no label never do."""

    NEVER = "never"
    IF_HATEFUL = "if_hateful"
    ALWAYS = "always"

    @property
    def verdicts(self) -> list[Verdict]:
        needing = {Required.IF_HATEFUL: [Verdict.HATEFUL], Required.ALWAYS: [Verdict.HATEFUL, Verdict.NOT_HATEFUL]}
        return needing.get(self, [])


@dataclass(frozen=True)
class PolicyQuestion:
    """Its `title` names it from one version to the next. A choice has `options`; a rating goes from 1 to `highest`."""

    title: str
    kind: QuestionKind
    options: list[str] = field(default_factory=list)
    highest: int = 5
    required: Required = Required.NEVER

    @property
    def values(self) -> Sequence[str | int]:
        return range(1, self.highest + 1) if self.kind == QuestionKind.RATING else self.options

    def accepts(self, answer: Any) -> bool:
        if self.kind == QuestionKind.CHOICES:
            return isinstance(answer, list) and 0 < len(answer) == sum(option in answer for option in self.options)
        return type(answer) in (str, int) and answer in self.values


def asked_by(policy: Policy) -> list[PolicyQuestion]:
    return [
        PolicyQuestion(**each | {"kind": QuestionKind(each["kind"]), "required": Required(each["required"])})
        for each in policy.questions
    ]


def tidied(questions: Sequence[PolicyQuestion]) -> list[PolicyQuestion]:
    """As they are stored, or an error that names the question at fault."""
    if len(questions) > MOST_QUESTIONS:
        raise UserError(f"A policy can ask at most {MOST_QUESTIONS} questions.")
    kept: dict[str, PolicyQuestion] = {}
    for number, question in enumerate(questions, start=1):
        title = " ".join(question.title.split())
        if not title:
            raise UserError(f"Question {number} has no wording. Write one, or remove the question.")
        if len(title) > LONGEST_TITLE:
            raise UserError(f"Question {number} needs a wording of at most {LONGEST_TITLE} characters.")
        if title.casefold() in kept:
            raise UserError(f"“{title}” is asked twice.")
        kept[title.casefold()] = _tidied(replace(question, title=title))
    return list(kept.values())


def _tidied(question: PolicyQuestion) -> PolicyQuestion:
    bare = PolicyQuestion(question.title, question.kind, required=question.required)
    if question.kind == QuestionKind.TEXT:
        return bare
    if question.kind == QuestionKind.RATING:
        if not 2 <= question.highest <= MOST_OPTIONS:
            raise UserError(f"The highest rating of “{question.title}” must be between 2 and {MOST_OPTIONS}.")
        return replace(bare, highest=question.highest)
    options = list(dict.fromkeys(" ".join(option.split()) for option in question.options if option.strip()))
    if not 2 <= len(options) <= MOST_OPTIONS or max(map(len, options)) > LONGEST_OPTION:
        raise UserError(
            f"“{question.title}” needs 2 to {MOST_OPTIONS} options, one a line, of at most {LONGEST_OPTION} characters."
        )
    return replace(bare, options=options)


def check_answers(policy: Policy, answers: Mapping[str, Any], free_texts: Mapping[str, str]) -> None:
    """Free text is apart from the other answers, because erasure must find it."""
    asked = {question.title: question for question in asked_by(policy)}
    for title in (*answers, *free_texts):
        if title not in asked:
            raise UserError(f"Version {policy.key} of the policy does not ask “{title[:LONGEST_TITLE]}”.")
    for title, answer in answers.items():
        if not asked[title].accepts(answer):
            raise UserError(f"That is no answer to “{title}” in version {policy.key} of the policy.")
    for title, text in free_texts.items():
        if asked[title].kind != QuestionKind.TEXT:
            raise UserError(f"“{title}” takes no free text in version {policy.key} of the policy.")
        if not text.strip() or len(text) > limits.CAPTION_CHARACTERS:
            raise UserError(f"The answer to “{title}” needs between 1 and {limits.CAPTION_CHARACTERS:,} characters.")


def check_required(policy: Policy, verdict: Verdict, answered: Sequence[str]) -> None:
    for question in asked_by(policy):
        if verdict in question.required.verdicts and question.title not in answered:
            raise UserError(f"This verdict needs an answer to “{question.title}”.")
