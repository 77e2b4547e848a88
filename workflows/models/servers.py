"""Versions that ask an OpenAI-compatible server: agreeing to one, adding it, and keeping up with the policy."""

from dataclasses import asdict, dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import select

from memeaudit.db import log
from memeaudit.db.tables.versions import Version, VersionKind
from memeaudit.formats import limits as input_limits
from memeaudit.model.external import prompts
from memeaudit.model.external.chat import VERDICT_TOKENS, ChatModel, ServerSpec
from memeaudit.model.external.chat_client import is_on_this_machine
from memeaudit.model.external.prompts import DEFAULT_PROMPT
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import approvals, external, versions
from memeaudit.workflows.models.server_gate import ServerLimits, requests_today, subject_of
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.rules import policy
from memeaudit.workflows.workspace import Workspace

__all__ = ["DEFAULT_PROMPT", "ServerLimits", "ServerSpec", "is_on_this_machine"]


@dataclass(frozen=True)
class ServerState:
    """One server's model, with its versions, newest first. `limits` are the last that an admin has set."""

    spec: ServerSpec
    versions: list[str]
    approved: bool
    limits: ServerLimits
    requests_today: int


def checked_spec(workspace: Workspace, url: str, model: str, prompt: str = DEFAULT_PROMPT) -> ServerSpec:
    """With today's policy."""
    url, model = url.strip().rstrip("/"), model.strip()
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not (sound and url.isprintable() and " " not in url):
        raise UserError("The server's address must be a URL such as http://localhost:11434/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise UserError("The address is stored and shown, so it cannot hold a password or a query. Give the key apart.")
    if not (model and model.isprintable()):
        raise UserError("Name the model as the server knows it.")
    if prompts.POLICY_MARK not in prompt or len(prompt) > input_limits.CAPTION_CHARACTERS:
        raise UserError(
            f"The prompt must hold {prompts.POLICY_MARK}, where the team's policy goes, "
            f"and can have {input_limits.CAPTION_CHARACTERS:,} characters."
        )
    return ServerSpec(url, model, prompt.strip(), policy.read(workspace).key)


def spec_of(version: Version) -> ServerSpec:
    if not version.is_metered:
        raise UserError(f"Version {version.name} does not ask a server.")
    return ServerSpec(**version.about["server"])


def disclosure(spec: ServerSpec, limits: ServerLimits) -> str:
    """What an admin is shown before they agree."""
    where = "on this machine" if is_on_this_machine(spec.url) else "outside this machine"
    unencrypted = not (is_on_this_machine(spec.url) or spec.url.lower().startswith("https"))
    return (
        f"Memes will be sent to the model {spec.model} at {spec.url}, {where}{', unencrypted' * unencrypted}. "
        "A request holds one meme's picture, caption and post, with the prompt and the team's policy. "
        "It holds no id, label or decision, and memes in quarantine are never sent. "
        f"There will be at most {limits.per_minute:,} requests a minute and {limits.per_day:,} a day."
    )


def is_approved(workspace: Workspace, spec: ServerSpec) -> bool:
    return approvals.terms_of(workspace, subject_of(spec)) is not None


def limits_of(workspace: Workspace, spec: ServerSpec) -> ServerLimits:
    terms = approvals.terms_of(workspace, subject_of(spec), lapsed_too=True)
    return ServerLimits(**terms["limits"]) if terms else ServerLimits.usual_for(spec.url)


def approve(workspace: Workspace, user: Person, spec: ServerSpec, limits: ServerLimits, *, key: str | None) -> None:
    """Agree to the `disclosure`, if the server answers about a blank picture. Without a `key`, an earlier one stays."""
    require(user, Permission.ADMINISTER)
    earlier = approvals.terms_of(workspace, subject_of(spec), lapsed_too=True)
    if not key and earlier and earlier["key"] and workspace.secrets.opens(earlier["key"]):
        key = workspace.secrets.decrypt(earlier["key"])
    if (key := (key or "").strip() or None) and not (key.isascii() and key.isprintable()):
        raise UserError("The key holds characters that no key has.")
    greeting = prompts.messages_for("This is a test.", external.probe(), prompts.VERDICT_QUESTION)
    client = external.chat_client(spec.url, spec.model, key=key, timeout=limits.timeout)
    client.ask(greeting, tokens=VERDICT_TOKENS, logprobs=True, before_sending=lambda: None)
    approvals.grant(
        workspace, subject_of(spec), {"limits": asdict(limits), "key": key and workspace.secrets.encrypt(key)}
    )
    with workspace.write() as db:
        log.record(db, user.key, "server.approved", url=spec.url, model=spec.model, **asdict(limits))


def stop_sending(workspace: Workspace, user: Person, spec: ServerSpec) -> None:
    """The key is forgotten too."""
    require(user, Permission.ADMINISTER)
    approvals.withdraw(workspace, subject_of(spec))
    with workspace.write() as db:
        log.record(db, user.key, "server.stopped", url=spec.url, model=spec.model)


def add_server(
    workspace: Workspace, user: Person, spec: ServerSpec, *, name: str, follows: str | None = None
) -> Version:
    """`follows` names the version that this one is but for the policy. Nothing is sent without `approve`."""
    require(user, Permission.ADMINISTER)
    about = {"server": asdict(spec), "follows": follows}
    with workspace.write() as db:
        threshold = versions.named(db, follows).threshold if follows else ChatModel.threshold
        declared: dict[str, Any] = {"threshold": threshold, "abilities": ChatModel.abilities}
        return versions.add(db, user, VersionKind.PLUGIN, folder=None, name=name, about=about, **declared)


def list_servers(workspace: Workspace, user: Person) -> list[ServerState]:
    require(user, Permission.ADMINISTER)
    found: dict[tuple[str, str], ServerState] = {}
    for version in filter(lambda each: each.is_metered, versions.list_versions(workspace)):
        spec = spec_of(version)
        if (spec.url, spec.model) not in found:
            approved = is_approved(workspace, spec)
            with workspace.read() as db:
                sent = requests_today(db, spec)
            found[spec.url, spec.model] = ServerState(spec, [], approved, limits_of(workspace, spec), sent)
        found[spec.url, spec.model].versions.append(version.name)
    return list(found.values())


def under_new_policy(workspace: Workspace, version: Version) -> Version | None:
    """The version that takes this one's place, if the policy has changed and it has none yet.

    A version keeps its policy, so that its scores never go stale. Whoever goes back to an older one may stay there.
    """
    if not version.is_metered or (latest := policy.read(workspace).key) == spec_of(version).policy:
        return None
    with workspace.read() as db:
        plugins = db.scalars(select(Version).where(Version.kind == VersionKind.PLUGIN)).all()
        taken = set(db.scalars(select(Version.name)))
        # The team's questions are not sent, so a change to them alone is no reason to pay for new scores.
        sent = {each.key: external.policy_text(each) for each in db.scalars(select(policy.Policy))}
    followers = [each for each in plugins if each.about.get("follows") == version.name]
    if any(sent[spec_of(each).policy] == sent[latest] for each in (version, *followers)):
        return None
    stem = (version.name.rpartition("-policy")[0] if version.about["follows"] else version.name)[:44]
    names = (f"{stem}-policy{latest}{f'-{number}' * (number > 1)}" for number in range(1, len(taken) + 2))
    name = next(each for each in names if each not in taken)
    return add_server(
        workspace, workspace.owner, replace(spec_of(version), policy=latest), name=name, follows=version.name
    )
