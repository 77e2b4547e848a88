"""What the fork server of `tests.forking` imports once, so that no child spends ten seconds on it.

Pages are left out, as they register components with a running Streamlit. So is Lance, which does not survive a fork.
"""

import atexit
import gc
import importlib
import os
import pkgutil

from sqlalchemy.orm import configure_mappers

from memeaudit.model.language.detection import language_of

PACKAGES = ("db.tables", "formats", "model", "workflows", "interfaces.cli")
LIBRARIES = (
    "altair",
    "fastapi",
    "matplotlib.figure",
    "psycopg",
    "pyarrow.dataset",
    "pytest",
    "streamlit.web.cli",
    "tests.standins",
    "torch._dynamo",
    "transformers.models.auto.modeling_auto",
)

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # A worker sets it too, but torch reads it on import.
gc.disable()
for package in PACKAGES:
    top = importlib.import_module(f"memeaudit.{package}")
    for module in pkgutil.walk_packages(top.__path__, f"{top.__name__}."):
        importlib.import_module(module.name)
for library in LIBRARIES:
    importlib.import_module(library)
configure_mappers()
language_of("The detector takes a second to unpack its tables.")
gc.freeze()
atexit.register(gc.unfreeze)  # Or torch's bindings report leaks at the end.
gc.enable()
