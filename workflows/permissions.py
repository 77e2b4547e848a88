"""Who may do what."""

from dataclasses import dataclass
from enum import Enum

from memeaudit.db.tables.people import Role, User
from memeaudit.workflows.errors import Forbidden

__all__ = ["Permission", "Person", "Role", "require"]


class Permission(Enum):
    """Each value completes "Your role may not ..."."""

    VIEW = "see memes"
    REVIEW = "review memes"
    PAIR = "record pairs"
    SEND_BACK = "send memes back to review"
    IMPORT = "import memes"
    EXPORT = "export data"
    AUDIT = "study the model's errors"
    TRAIN = "train or activate a version"
    OVERSEE = "see the team's figures and log"
    LEAD = "rule on memes or set the policy"
    ADMINISTER = "manage accounts, platforms or erasure"


_MODERATOR = {Permission.VIEW, Permission.REVIEW, Permission.PAIR}
_RESEARCHER = _MODERATOR | {
    Permission.SEND_BACK,
    Permission.IMPORT,
    Permission.EXPORT,
    Permission.AUDIT,
    Permission.TRAIN,
}
_GRANTS = {
    Role.MODERATOR: _MODERATOR,
    Role.RESEARCHER: _RESEARCHER,
    Role.LEAD: _RESEARCHER | {Permission.OVERSEE, Permission.LEAD},
    Role.ADMIN: set(Permission),
}


@dataclass(frozen=True)
class Person:
    """Whoever acts. Fetch it anew for each request, so that a changed role counts at once."""

    key: int
    name: str
    role: Role
    disabled: bool = False
    blur: bool = False
    greyscale: bool = False
    blind: bool = False

    @classmethod
    def of(cls, user: User) -> Person:
        return cls(user.key, user.name, user.role, user.disabled, user.blur, user.greyscale, user.blind)

    def may(self, permission: Permission) -> bool:
        return not self.disabled and permission in _GRANTS[self.role]


def require(user: Person, permission: Permission) -> None:
    if not user.may(permission):
        raise Forbidden(f"Your role may not {permission.value}.")
