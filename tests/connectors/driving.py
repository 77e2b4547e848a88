"""Doing the worker's part step by step, on a clock that the test moves."""

from datetime import timedelta

from memeaudit.db.tables.base import now
from memeaudit.db.tables.connections import Connection
from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.background import outbox
from memeaudit.workflows.connectors import connections, intake
from memeaudit.workflows.connectors.sending import ConnectorChannel
from memeaudit.workflows.platforms import events
from memeaudit.workflows.review import deciding
from tests.support import rows


class Driver:
    def __init__(self, workspace):
        self.workspace, self.clock = workspace, now() + timedelta(minutes=10)

    def fetch(self, seconds=16):
        self.clock += timedelta(seconds=seconds)
        while intake.step(self.workspace, at=self.clock):
            pass

    def collect(self):
        while events.announce(self.workspace, at=self.clock):
            pass
        ConnectorChannel.collect(self.workspace)

    def send(self):
        self.collect()
        for connection in rows(self.workspace, Connection):
            while outbox.send_next(self.workspace, ConnectorChannel, connection.key, at=self.clock):
                pass

    def run(self, seconds=16):
        self.fetch(seconds)
        self.send()

    def meme(self, address):
        return next(iter(rows(self.workspace, Meme, Meme.id == intake.meme_id(address))), None)

    def decide(self, address, verdict, *groups, ruling=False):
        details, key = deciding.Details(groups=list(groups)), self.meme(address).key
        return deciding.decide(self.workspace, self.workspace.owner, key, verdict, details=details, ruling=ruling)

    @property
    def view(self):
        [only] = connections.list_connections(self.workspace, self.workspace.owner)
        return only
