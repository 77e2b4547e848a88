"""The folder that holds one team's database, pictures, features and ensembles."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path
from sqlalchemy import select
from sqlalchemy.exc import DatabaseError, DBAPIError
from sqlalchemy.orm import Session

from db import engine
from db.outages import outage_behind
from db.tables import all_tables
from db.tables.people import Role, User
from db.tables.review import Policy
from db.tables.versions import Activation, Version, VersionKind
from formats.disk import appearing_whole, seal
from model.manifest import STARTER_FOLDER, read_manifest
from workflows.errors import Outage, Refusal
from workflows.keeping import backup
from workflows.permissions import Person
from workflows.review import default_policy
from workflows.storage.bucket import BucketStore
from workflows.storage.locations import DATABASE_FILE, Locations, store_settings, stored_settings
from workflows.storage.store import ContentStore, FolderStore

OWNER_KEY = 1
ROOT_VARIABLE = "MEMEAUDIT_WORKSPACE"
IDENTITY_FILE = "identity"
NEEDS_UNICODE = (
    "The database needs the encoding UTF8 and a Unicode locale, such as C.UTF-8, or searches would miss words."
)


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
            raise Outage(cause) from error
        raise


def stores_of(root: Path, locations: Locations, identity: Callable[[], str]) -> dict[str, ContentStore]:
    pictures = BucketStore(locations.pictures, identity) if locations.pictures else FolderStore(root / "pictures")
    return {"pictures": pictures, "regions": FolderStore(root / "regions")}


class Workspace:
    """Opening a workspace migrates it, or else creates it with `starter` as its first ensemble."""

    def __init__(self, root: Path, *, starter: Path = STARTER_FOLDER, create: bool = True) -> None:
        self.root = root.expanduser().resolve()
        if not (create or (self.root / IDENTITY_FILE).exists() or (self.root / DATABASE_FILE).exists()):
            raise Refusal(f"There is no workspace in {self.root}.")
        self.regions = FolderStore(self.root / "regions")
        self.features = self.root / "features"
        self.ensembles = self.root / "ensembles"
        self.jobs = self.root / "jobs"
        all_tables()
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            with opening_lock(self.root):
                self.locations = Locations.of(self.root)
                self.stores = stores_of(self.root, self.locations, lambda: self.identity)
                self.pictures = self.stores["pictures"]
                self.engine = engine.connect(self.locations.database)
                self._writer = engine.writer(self.engine)
                try:
                    self._prepare(starter)
                except BaseException:
                    self.engine.dispose()
                    raise
        except (OSError, DatabaseError) as error:
            raise Refusal(f"Cannot open the workspace {self.root}: {getattr(error, 'orig', error)}") from error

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
            created_at = db.scalars(select(User.created_at).where(User.key == OWNER_KEY)).one()
        return f"{created_at:%Y%m%d%H%M%S%f}"

    def _prepare(self, starter: Path) -> None:
        applied = engine.applied_migration(self.engine)
        if applied and applied > engine.LATEST_MIGRATION:
            raise Refusal(f"A newer release of memeaudit wrote the workspace {self.root}. Upgrade to open it.")
        if applied is None:
            self._create(starter)
        self._check_identity()
        self._check_pictures()
        if applied not in (None, engine.LATEST_MIGRATION):
            self._migrate()

    def _migrate(self) -> None:
        file = backup.safety_path(self.root, "upgrade.tar")
        backup.back_up(self, file, pictures=False)  # No migration touches them.
        with self._writer.begin() as connection:
            try:
                engine.migrate(connection)
            except Exception:
                file.unlink()  # Nothing has changed, and a server that keeps restarting would fill the disk.
                raise

    def _create(self, starter: Path) -> None:
        if (self.root / IDENTITY_FILE).exists():
            raise Refusal(
                f"The workspace {self.root} has been used, but its database is empty. Check the setting for the "
                "database, or restore a backup. To change from SQLite to PostgreSQL, use `memeaudit move`."
            )
        if not engine.knows_unicode(self.engine):
            raise Refusal(NEEDS_UNICODE)
        # A copy, so that the workspace's scores outlive a release that ships another starter.
        shutil.copytree(starter, self.ensembles / "starter", dirs_exist_ok=True, copy_function=shutil.copyfile)
        seal(self.ensembles / "starter")
        threshold = read_manifest(starter).threshold
        with self.write() as db:
            engine.migrate(db.connection())
            version = Version(name="starter", kind=VersionKind.STARTER, folder="starter", threshold=threshold)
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
            with appearing_whole(file) as draft:
                draft.write_text(self.identity)
        if not file.exists() or file.read_text() != self.identity:
            raise Refusal(
                f"The database belongs to another workspace than {self.root}. Each workspace needs a database of its "
                "own, and all machines that serve it need the same folder."
            )

    def _check_pictures(self) -> None:
        if not (url := self.locations.pictures):
            return
        if FolderStore(self.root / "pictures").holds_files():
            raise Refusal(
                f"The pictures are in {self.root}, but a setting names {url}. "
                f"Remove the setting, then run: memeaudit move --pictures {url}"
            )
        if "pictures" not in stored_settings(self.root):
            store_settings(self.root, pictures=url)  # Or a process without the variable would use the folder.
