"""The workspace that this web process serves, and who can reach it."""

import ipaddress
import os
import socket
from dataclasses import dataclass
from functools import cache, cached_property

from memeaudit.workflows.permissions import Person
from memeaudit.workflows.team import logins
from memeaudit.workflows.workspace import Workspace, default_root

HOSTS_VARIABLE = "MEMEAUDIT_ALLOWED_HOSTS"
LOGIN_COOKIE = "memeaudit_login"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Site:
    """`address` is where the server listens; `other_hosts` are further names under which people reach it."""

    workspace: Workspace
    address: str
    other_hosts: tuple[str, ...] = ()

    @property
    def private(self) -> bool:
        return is_loopback(self.address) and not self.other_hosts

    @cached_property
    def _own_names(self) -> set[str]:
        machine = [] if is_loopback(self.address) else [socket.gethostname()]
        return {name.lower() for name in (self.address, *self.other_hosts, *machine)}

    def answers_to(self, host: str) -> bool:
        return is_loopback(host) or host in self._own_names

    def identify(self, token: str | None) -> Person | None:
        return logins.identify(self.workspace, token, private=self.private)


@cache
def site_at(address: str | None) -> Site:
    other_hosts = os.environ.get(HOSTS_VARIABLE, "").replace(",", " ").split()
    return Site(Workspace(default_root()), address or "0.0.0.0", tuple(other_hosts))
