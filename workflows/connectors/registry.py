"""The platforms that can be connected."""

from functools import lru_cache

from memeaudit.db.tables.connections import Connection
from memeaudit.workflows.connectors.bluesky import BlueskyConnector
from memeaudit.workflows.connectors.contract import Connector, PlatformUnavailable
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.storage.encryption import KEY_FILE, MissingKey
from memeaudit.workflows.workspace import Workspace

CONNECTORS: dict[str, type[Connector]] = {"bluesky": BlueskyConnector}
WITHOUT_KEY = f"Its password was encrypted with another {KEY_FILE}. Put that file back, or connect the account again."


def connector_of(workspace: Workspace, connection: Connection) -> Connector:
    try:
        return _kept(workspace, connection.platform, connection.account, connection.password, **connection.options)
    except MissingKey:
        raise PlatformUnavailable(WITHOUT_KEY) from None
    except UserError as error:
        raise PlatformUnavailable(str(error)) from error


@lru_cache(16)  # A connector holds its session, and platforms limit how often an account may sign in.
def _kept(workspace: Workspace, platform: str, account: str, encrypted: str, /, **options: str) -> Connector:
    return CONNECTORS[platform](account, workspace.secrets.decrypt(encrypted), options)
