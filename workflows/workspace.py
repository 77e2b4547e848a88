"""The folder that holds one team's database, pictures, features and ensembles."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from db import engine
from db.tables import all_tables
from db.tables.people import Role, User
from db.tables.review import Policy
from db.tables.versions import Activation, Version, VersionKind
from model.manifest import STARTER_FOLDER, read_manifest
from workflows.errors import Refusal
from workflows.permissions import Person
from workflows.review import default_policy
from workflows.store import ContentStore

OWNER_KEY = 1
ROOT_VARIABLE = "MEMEAUDIT_WORKSPACE"


def data_folder() -> Path:
    return user_data_path("memeaudit", appauthor=False)


def default_root() -> Path:
    return Path(os.environ.get(ROOT_VARIABLE) or data_folder() / "workspace")


class Workspace:
    """Opening a workspace creates it if need be, with `starter` as its first ensemble."""

    def __init__(self, root: Path, *, starter: Path = STARTER_FOLDER) -> None:
        self.root = root.expanduser().resolve()
        self.pictures = ContentStore(self.root / "pictures")
        self.regions = ContentStore(self.root / "regions")
        self.features = self.root / "features"
        self.ensembles = self.root / "ensembles"
        self.jobs = self.root / "jobs"
        self.engine = engine.connect(self.root / "memeaudit.db")
        self._writer = self.engine.execution_options(writes=True)
        all_tables()
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.root / "open.lock"):
                self._prepare(starter)
        except (OSError, DatabaseError) as error:
            raise Refusal(f"Cannot open the workspace {self.root}: {getattr(error, 'orig', error)}") from error

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view. Its objects stay readable afterwards."""
        with Session(self.engine) as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. It holds the write lock, so keep it short and never nest two."""
        with Session(self._writer, expire_on_commit=False) as db, db.begin():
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
            return f"{db.get_one(User, OWNER_KEY).created_at:%Y%m%d%H%M%S%f}"

    def _prepare(self, starter: Path) -> None:
        applied = engine.applied_migration(self.engine)
        if applied and applied > engine.LATEST_MIGRATION:
            raise Refusal(f"A newer release of memeaudit wrote the workspace {self.root}. Upgrade to open it.")
        if applied != engine.LATEST_MIGRATION:
            engine.migrate(self.engine)
        with self.read() as db:
            if db.get(User, OWNER_KEY):
                return
        # A copy, so that the workspace's scores outlive a release that ships another starter.
        shutil.copytree(starter, self.ensembles / "starter", dirs_exist_ok=True, copy_function=shutil.copyfile)
        threshold = read_manifest(starter).threshold
        with self.write() as db:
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
