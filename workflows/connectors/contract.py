"""What a platform's connector must do. It only translates: it has no database, and decides nothing."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar


class PlatformUnavailable(Exception):
    """No call can work just now. Trouble with a single post is a `UserError`."""

    def __init__(self, message: str, *, retry_at: datetime | None = None) -> None:
        super().__init__(message)
        self.retry_at = retry_at


@dataclass(frozen=True)
class ConnectorOption:
    name: str
    title: str
    about: str
    default: str = ""


@dataclass(frozen=True)
class ModerationService:
    """`labels` are those that the platform's apps show. `hate_label` is the one among them that suits hate."""

    id: str
    labels: Sequence[str]
    hate_label: str | None


@dataclass(frozen=True)
class ChangedPosts:
    """By address, the rising number of each post's last change, or 0. A change may be listed again."""

    posts: Mapping[str, int]
    cursor: dict[str, Any]
    more: bool


@dataclass(frozen=True)
class PostReport:
    """`number` rises with each report and appeal. One `from_staff` is never answered by an earlier verdict."""

    number: int
    category: str
    words: str = ""
    from_staff: bool = False


@dataclass
class ModerationCase:
    """How a post stands in the platform's own moderation tool."""

    address: str
    open: bool = False
    reports: tuple[PostReport, ...] = ()
    appeal: PostReport | None = None
    """One that has no answer yet."""
    labels: frozenset[str] = frozenset()
    own_labels: frozenset[str] = frozenset()
    """Those of `labels` that we put there."""
    acted_as_of: datetime | None = None
    """The latest `as_of` among our actions."""
    settled_at: datetime | None = None
    """When somebody else last closed it."""

    @property
    def last_report(self) -> int:
        return max((each.number for each in (*self.reports, self.appeal) if each), default=0)


@dataclass(frozen=True)
class PlatformPost:
    """`version` changes with the content. `media` holds the web addresses of its pictures or video."""

    version: str
    text: str
    author: str
    posted_at: datetime | None
    link: str
    media: Sequence[str]


@dataclass(frozen=True)
class PlatformAction:
    """`as_of` is the time of the verdict, or of its undo. The platform keeps it, so that nothing is done twice."""

    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    close: bool = False
    reopen: bool = False
    note: str = ""
    as_of: datetime | None = None

    def __bool__(self) -> bool:
        return bool(self.add or self.remove or self.close or self.reopen)


class Connector(ABC):
    """Two threads share an instance. List the subclass in `registry.CONNECTORS`."""

    title: ClassVar[str]
    about: ClassVar[str]
    options: ClassVar[Sequence[ConnectorOption]]

    @abstractmethod
    def __init__(self, account: str, password: str, options: Mapping[str, str]) -> None:
        """Check the options, and call nobody yet."""

    @abstractmethod
    def service(self) -> ModerationService:
        """Refuses if the account may not label posts."""

    @abstractmethod
    def changes(self, cursor: dict[str, Any] | None) -> ChangedPosts:
        """One page. Without a cursor, it starts with every post that has an open report."""

    @abstractmethod
    def case(self, address: str) -> ModerationCase: ...

    @abstractmethod
    def post(self, address: str, *, held: str | None) -> PlatformPost | None:
        """None only if it is surely deleted. If its version is the one `held`, its media may be left out."""

    @abstractmethod
    def carry_out(self, case: ModerationCase, action: PlatformAction, *, version: str | None) -> None:
        """Change the labels first. It may be cut off anywhere, and is then called with what remains."""
