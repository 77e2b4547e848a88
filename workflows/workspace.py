"""The folder that holds one team's database, pictures, features and ensembles."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path
from sqlalchemy import Connection, select
from sqlalchemy.exc import DatabaseError, DBAPIError
from sqlalchemy.orm import Session

from memeaudit.db import engine
from memeaudit.db.outages import outage_behind
from memeaudit.db.tables import all_tables
from memeaudit.db.tables.people import Role, User
from memeaudit.db.tables.review import Policy
from memeaudit.db.tables.versions import Activation
from memeaudit.formats.disk import atomic_write, make_private
from memeaudit.model.storage.manifest import STARTER_FOLDER
from memeaudit.workflows.errors import TransientError, UserError
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.setup import default_policy, starters, upgrades
from memeaudit.workflows.storage import backup, safety_copies
from memeaudit.workflows.storage.bucket import BucketStore
from memeaudit.workflows.storage.encryption import KEY_FILE, SecretBox
from memeaudit.workflows.storage.locations import (
    DATABASE_FILE,
    SETTINGS_FILE,
    Locations,
    store_settings,
    stored_settings,
)
from memeaudit.workflows.storage.store import ContentStore, FolderStore

OWNER_KEY = 1
ROOT_VARIABLE = "MEMEAUDIT_WORKSPACE"
IDENTITY_FILE = "identity"
NEEDS_UNICODE = (
    "The database needs the encoding UTF8 and a Unicode locale, such as C.UTF-8, or searches would miss words."
)


logger = logging.getLogger(__name__)


def data_folder() -> Path:
    return user_data_path("memeaudit", appauthor=False)


def default_root() -> Path:
    return Path(os.environ.get(ROOT_VARIABLE) or data_folder() / "workspace")


def opening_lock(root: Path) -> FileLock:
    """While it is held, no other process opens the workspace."""
    return FileLock(root / "open.lock", is_singleton=True)


@contextmanager
def _naming_outages() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        if cause := outage_behind(error):
            raise TransientError(cause) from error
        raise


def _holds_workspace(root: Path) -> bool:
    return (root / IDENTITY_FILE).exists() or (root / DATABASE_FILE).exists()


def keep_private(root: Path) -> None:
    # Closing a folder with other files would lock their users out. Settings and the key may
    # be put in place ahead of the first start or a restore.
    ours = _holds_workspace(root) or {entry.name for entry in root.glob("*")} <= {SETTINGS_FILE, KEY_FILE, "lost+found"}
    if make_private(root, may_close=ours):
        return
    problem = f"Every user of this machine can enter {root}, and memeaudit cannot close it without affecting others."
    if not (root / IDENTITY_FILE).exists():
        raise UserError(f"{problem} Name a new folder inside it.")
    logger.warning("%s Move the workspace into a folder of its own.", problem)


def identity_in(db: Connection) -> str:
    return f"{db.scalars(select(User.created_at).where(User.key == OWNER_KEY)).one():%Y%m%d%H%M%S%f}"


def stores_of(root: Path, locations: Locations, holder: Callable[[], str]) -> dict[str, ContentStore]:
    pictures = BucketStore(locations.pictures, holder) if locations.pictures else FolderStore(root / "pictures")
    return {"pictures": pictures, "regions": FolderStore(root / "regions")}


class Workspace:
    """Opening a workspace migrates it, or else creates it with `starter` as its first ensemble.

    A backup is unpacked and opened `in_place_of` a folder, whose key and pictures it uses, before it is moved there.
    """

    def __init__(
        self, root: Path, *, starter: Path = STARTER_FOLDER, create: bool = True, in_place_of: Path | None = None
    ) -> None:
        self.root = root.expanduser().resolve()
        self._home = in_place_of or self.root
        self.secrets = SecretBox(self._home)
        if not (create or _holds_workspace(self.root)):
            raise UserError(f"There is no workspace in {self.root}.")
        self.regions = FolderStore(self._home / "regions")
        self.features = self.root / "features"
        self.ensembles = self.root / "ensembles"
        self.jobs = self.root / "jobs"
        all_tables()
        try:
            keep_private(self.root)
            with opening_lock(self.root):
                self.locations = Locations.of(self._home)
                if in_place_of:
                    self.locations = Locations(engine.sqlite_url(self.root / DATABASE_FILE), self.locations.pictures)
                self.stores = stores_of(self._home, self.locations, lambda: self.holder)
                self.pictures = self.stores["pictures"]
                self.engine = engine.connect(self.locations.database)
                self._writer = engine.writer(self.engine)
                try:
                    self._prepare(starter)
                except BaseException:
                    self.engine.dispose()
                    raise
        except (OSError, DatabaseError) as error:
            raise UserError(f"Cannot open the workspace {self.root}: {getattr(error, 'orig', error)}") from error

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view. Its objects stay readable afterwards."""
        with _naming_outages(), Session(self.engine) as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. It holds the write lock, so keep it short and never nest two."""
        with _naming_outages(), Session(self._writer, expire_on_commit=False) as db, db.begin():
            yield db

    @property
    def owner(self) -> Person:
        """Whoever uses the command line, or the app alone on this machine."""
        with self.read() as db:
            return Person.of(db.get_one(User, OWNER_KEY))

    @cached_property
    def identity(self) -> str:
        """Tells this workspace from another that is later served at the same address."""
        with self.read() as db:
            return identity_in(db.connection())

    @property
    def holder(self) -> str:
        """Tells this workspace from its restored copies too, which must not share its pictures."""
        return self.identity + backup.copy_mark(self.root)

    def _prepare(self, starter: Path) -> None:
        applied = engine.applied_migration(self.engine)
        if applied and applied > engine.LATEST_MIGRATION:
            raise UserError(f"A newer release of memeaudit wrote the workspace {self.root}. Upgrade to open it.")
        if applied is None:
            self._create(starter)
        self._check_identity()
        self._check_pictures()
        if applied not in (None, engine.LATEST_MIGRATION):
            self._migrate()

    def _migrate(self) -> None:
        self.engine.dispose()  # Our own connection must not count.
        if engine.has_other_users(self.locations.database):
            # The old release would go on writing by its own rules, and could no longer read the secrets.
            raise UserError(
                f"The workspace {self.root} must be upgraded, but an earlier release or another program still has its "
                "database open. Stop its servers, workers and commands first."
            )
        file = backup.safety_path(self.root, "upgrade.tar")
        if self._home == self.root:
            backup.back_up(self, file, pictures=False)  # No migration touches them.
        with self.write() as db:
            try:
                engine.migrate(db.connection())
                upgrades.refresh_derived(db, self.ensembles, self.features)
                encrypted = self.secrets.encrypt_clear(db.connection())
            except Exception:
                file.unlink(missing_ok=True)  # Nothing has changed, and a restarting server would fill the disk.
                raise
        unreadable = self.encrypt_safety_copies()
        if encrypted:
            engine.drop_old_rows(self.engine)
            logger.warning(
                "Webhooks and alert destinations are now encrypted. Keep a copy of %s apart from your backups. "
                "Backups that you made with release 0.1.0 still hold those secrets in clear%s.",
                self._home / KEY_FILE,
                "".join(f", and so may {entry}" for entry in unreadable),
            )

    def encrypt_safety_copies(self) -> list[Path]:
        """Returns those that could not be rewritten."""
        return safety_copies.edit_each(self.root, partial(safety_copies.edit_database, edit=self.secrets.encrypt_clear))

    def _create(self, starter: Path) -> None:
        if (self.root / IDENTITY_FILE).exists():
            raise UserError(
                f"The workspace {self.root} has been used, but its database is empty. Check the setting for the "
                "database, or restore a backup. To change from SQLite to PostgreSQL, use `memeaudit move`."
            )
        if not engine.knows_unicode(self.engine):
            raise UserError(NEEDS_UNICODE)
        version = starters.copy_in(starter, self.ensembles / "starter", self.features, name="starter")
        with self.write() as db:
            engine.migrate(db.connection())
            db.add_all([User(name="owner", role=Role.ADMIN), version])
            db.flush()
            db.add(Activation(version_key=version.key))
            db.add(
                Policy(
                    definition=default_policy.DEFINITION,
                    groups=default_policy.GROUPS,
                    attacks=default_policy.ATTACKS,
                    user_key=OWNER_KEY,
                )
            )

    def _check_identity(self) -> None:
        """A database and its folder only make sense together."""
        file = self.root / IDENTITY_FILE
        if not file.exists() and self.ensembles.exists():
            with atomic_write(file) as draft:
                draft.write_text(self.identity)
        if not file.exists() or file.read_text() != self.identity:
            raise UserError(
                f"The database belongs to another workspace than {self.root}. Each workspace needs a database of its "
                "own, and all machines that serve it need the same folder."
            )

    def _check_pictures(self) -> None:
        if not (url := self.locations.pictures):
            return
        if FolderStore(self.root / "pictures").holds_files():
            raise UserError(
                f"The pictures are in {self.root}, but a setting names {url}. "
                f"Remove the setting, then run: memeaudit move --pictures {url}"
            )
        if "pictures" not in stored_settings(self.root):
            store_settings(self.root, pictures=url)  # Or a process without the variable would use the folder.
