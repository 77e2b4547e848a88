"""What the rules of the data need of a workspace. They lie below it, since opening one may have to apply them."""

from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy.orm import Session

from memeaudit.workflows.storage.store import ContentStore


class Records(Protocol):
    pictures: ContentStore

    def read(self) -> AbstractContextManager[Session]: ...

    def write(self) -> AbstractContextManager[Session]: ...
