"""Encrypting the secrets that the server must read again. The key is in neither the database nor a backup."""

import os
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from filelock import FileLock
from sqlalchemy import Connection, Text, column, select, table, update

from memeaudit.formats.disk import atomic_write, flush
from memeaudit.workflows.errors import UserError

KEY_FILE = "secret.key"
KEY_VARIABLE = "MEMEAUDIT_SECRET_KEY"
_MARK = " fernet:"
_SECRET_COLUMNS = [("webhooks", "url"), ("webhooks", "secret"), ("webhooks", "old_secret"), ("destinations", "url")]


class MissingKey(UserError):
    pass


class SecretBox:
    """The variable or the file may hold several keys. The first encrypts, and each can decrypt."""

    def __init__(self, root: Path) -> None:
        self._file = root / KEY_FILE

    def _keys(self) -> list[Fernet]:
        given = (
            os.environ.get(KEY_VARIABLE, "").encode() + b" " + (self._file.read_bytes() if self._file.exists() else b"")
        )
        try:
            return [Fernet(key) for key in given.split()]
        except ValueError:
            raise MissingKey(
                f"{KEY_VARIABLE} or {self._file} holds something that is no key. A key is 32 bytes in base64."
            ) from None

    def encrypt(self, secret: str, *, visible: str = "") -> str:
        """`visible` stays readable without the key."""
        with FileLock(self._file.with_name("secret.lock")):
            if not self._keys():
                with atomic_write(self._file) as draft:
                    draft.touch(mode=0o600)
                    draft.write_bytes(Fernet.generate_key() + b"\n")
                flush([self._file], under=self._file.parent)
        return visible + _MARK + self._keys()[0].encrypt(secret.encode()).decode()

    def decrypt(self, stored: str) -> str:
        try:
            return MultiFernet(self._keys()).decrypt(stored.rpartition(_MARK)[2]).decode()
        except InvalidToken, ValueError:
            raise MissingKey(f"This secret was encrypted with a key that {self._file} does not hold.") from None

    def opens(self, stored: str) -> bool:
        try:
            self.decrypt(stored)
        except MissingKey:
            return False
        return True

    def encrypt_clear(self, db: Connection) -> int:
        """Encrypt what release 0.1.0 stored, in a database of any release. Returns how many secrets that were."""
        count = 0
        for name, secret in ((name, column(each, Text)) for name, each in _SECRET_COLUMNS):
            rows = table(name, secret)
            for clear in db.scalars(select(secret).where(~secret.contains(_MARK)).distinct()).all():
                visible = origin_of(clear) if (name, secret.name) == ("webhooks", "url") else ""
                db.execute(update(rows).where(secret == clear).values({secret: self.encrypt(clear, visible=visible)}))
                count += 1
        return count


def visible_part(stored: str) -> str:
    return stored.rpartition(_MARK)[0]


def origin_of(url: str) -> str:
    """The scheme and the host. The rest of a webhook's address often holds a secret."""
    return "/".join(url.split("/")[:3])
