"""Bluesky: a labeler's Ozone, reached through the server of an account on its team."""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

from memeaudit.formats import limits
from memeaudit.workflows.connectors.contract import (
    ChangedPosts,
    Connector,
    ConnectorOption,
    ModerationCase,
    ModerationService,
    PlatformAction,
    PlatformPost,
    PlatformUnavailable,
    PostReport,
)
from memeaudit.workflows.connectors.downloads import download
from memeaudit.workflows.errors import UserError, require_extra

if TYPE_CHECKING:
    from atproto import Client

Json = dict[str, Any]

PAGE = 100
_TOOL = "memeaudit"
_POSTS = "app.bsky.feed.post"
_POST_ADDRESS = re.compile(r"at://(did:[a-z]+:[\w.:%-]+)/app\.bsky\.feed\.post/([\w.:~-]+)", re.ASCII)
_OZONE, _DEFS = "tools.ozone.moderation.", "tools.ozone.moderation.defs#"
_CLOSING = ("modEventAcknowledge", "modEventTakedown", "modEventReverseTakedown")
_WATCHED = [_DEFS + kind for kind in (*_CLOSING, "modEventReport", "modEventEscalate", "modEventResolveAppeal")]
# Ozone dates an event before it commits it, so one can appear behind another that has been read.
_OVERLAP = timedelta(minutes=1)
_TIMEOUT_SECONDS = 12
# Bluesky allows an account 300 sign-ins a day.
_AFTER_A_REFUSED_PASSWORD = timedelta(hours=1)
_SESSION_ENDED = ("ExpiredToken", "InvalidToken")


class XrpcRefusal(UserError):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(f"Bluesky refused: {message}")
        self.name = name


@dataclass
class OzoneCase(ModerationCase):
    last_event: int = 0
    reported_cid: str = ""
    # A label is on one version of a post, and is lifted only there.
    label_cids: dict[str, str] = field(default_factory=dict)


class BlueskyConnector(Connector):
    title = "Bluesky"
    about = "Posts that are reported to your labeler come into the queue, and verdicts become its labels."
    options = (
        ConnectorOption("server", "Server", "Where the account signs in.", "https://bsky.social"),
        ConnectorOption("labeler", "Labeler", "The labeler's handle or DID, if the account is a member of its team."),
        ConnectorOption("directory", "DID directory", "Where authors' servers are looked up.", "https://plc.directory"),
    )

    def __init__(self, account: str, password: str, options: Mapping[str, str]) -> None:
        require_extra("atproto", "bluesky", "Connecting to Bluesky")
        self._account, self._password = account.removeprefix("@"), password
        self._server, self._directory = _origin(options["server"]), _origin(options["directory"])
        self._labeler = options["labeler"].removeprefix("@")
        self._client: Client | None = None
        self._signing_in = threading.Lock()

    def service(self) -> ModerationService:
        self._signed_in()
        try:
            wanted = {"repo": self._labeler, "collection": "app.bsky.labeler.service", "rkey": "self"}
            labels = self._call("com.atproto.repo.getRecord", wanted)["value"]["policies"]["labelValues"]
        except XrpcRefusal as error:
            advice = "If the account is a member of a labeler's team, name that labeler too."
            raise UserError(f"{self._labeler} is not a labeler. {advice}") from error
        role = self._call("tools.ozone.server.getConfig", {}).get("viewer", {}).get("role", "")
        if not role.endswith(("#roleAdmin", "#roleModerator")):
            raise UserError("This account may not label posts. In Ozone, give it the role Moderator.")
        if not labels:
            raise UserError("This labeler declares no labels. Add one to its service record in Ozone.")
        suitable = (label for label in labels if label in ("intolerant", "hate", "hateful", "hate-speech"))
        return ModerationService(self._labeler, labels, next(suitable, None))

    def changes(self, cursor: Json | None) -> ChangedPosts:
        events = {"types": _WATCHED, "collections": [_POSTS]}
        if cursor is None:  # By Ozone's clock, which need not agree with ours.
            newest = self._call(_OZONE + "queryEvents", events | {"limit": 1})["events"]
            since = newest[0]["createdAt"] if newest else "2020-01-01T00:00:00.000Z"
            cursor = {"since": since, "backlog": ["reviewOpen", "reviewEscalated"], "page": None}
        paging = {"limit": PAGE, "cursor": cursor["page"], "sortDirection": "asc"}
        if backlog := cursor["backlog"]:
            wanted = paging | {"reviewState": _DEFS + backlog[0], "collections": [_POSTS]}
            answer = self._call(_OZONE + "queryStatuses", wanted)
            page = _next_page(answer, found := answer["subjectStatuses"])
            cursor = cursor | {"backlog": backlog if page else backlog[1:], "page": page}
            return ChangedPosts(dict.fromkeys(_by_post(found), 0), cursor, more=True)
        after = (datetime.fromisoformat(cursor["since"]) - _OVERLAP).isoformat(timespec="milliseconds")
        answer = self._call(_OZONE + "queryEvents", events | paging | {"createdAfter": after.replace("+00:00", "Z")})
        page = _next_page(answer, found := answer["events"])
        since = max([cursor["since"], *(each["createdAt"] for each in found)])
        return ChangedPosts(_by_post(found), cursor | {"since": since, "page": page}, more=page is not None)

    def case(self, address: str) -> OzoneCase:
        case, wanted = OzoneCase(address), {"subject": address, "limit": PAGE, "sortDirection": "asc"}
        while True:
            answer = self._call(_OZONE + "queryEvents", wanted)
            for each in answer["events"]:
                _apply(case, each)
            if not (page := _next_page(answer, answer["events"])):
                return case
            wanted["cursor"] = page

    def post(self, address: str, *, held: str | None) -> PlatformPost | None:
        author, key = address.split("/")[2::2]
        with _reading_a_strangers_answer():
            if not (record := self._shown(address) or self._at_its_server(author, key)):
                return None
            value, link = record["value"], f"https://bsky.app/profile/{author}/post/{key}"
            lines, media = [value.get("text", "")], []
            if record["cid"] != held:
                more_lines, blobs = self._embedded(value.get("embed") or {})
                lines += more_lines
                if blobs and not (server := self._server_of(author)):
                    return None
                for blob in blobs:
                    wanted = {"did": author, "cid": blob.get("cid") or blob["ref"]["$link"]}
                    media.append(f"{server}/xrpc/com.atproto.sync.getBlob?{urlencode(wanted)}")
            text = "\n".join(filter(None, lines)).replace("\0", "")
            return PlatformPost(str(record["cid"]), text, author, _claimed_time(value.get("createdAt")), link, media)

    def carry_out(self, case: ModerationCase, action: PlatformAction, *, version: str | None) -> None:
        assert isinstance(case, OzoneCase)
        cid = version or case.reported_cid
        lifted: defaultdict[str, list[str]] = defaultdict(list)
        for label in action.remove:
            lifted[case.label_cids[label]].append(label)
        for old in sorted(lifted.keys() - {cid}):
            self._emit(case, old, "modEventLabel", action.note, None, createLabelVals=[], negateLabelVals=lifted[old])
        if action.add or lifted[cid]:
            labels = {"createLabelVals": list(action.add), "negateLabelVals": lifted[cid]}
            self._emit(case, cid, "modEventLabel", action.note, action.as_of, **labels)
        if action.close and case.appeal:
            self._emit(case, cid, "modEventResolveAppeal", action.note, action.as_of)
        if action.close or action.reopen:  # Escalating is Ozone's only way to reopen without a new report.
            kind = "modEventAcknowledge" if action.close else "modEventEscalate"
            self._emit(case, cid, kind, action.note, action.as_of)

    def _emit(self, case: OzoneCase, cid: str, kind: str, note: str, as_of: datetime | None, **fields: Any) -> None:
        event = {
            "event": {"$type": _DEFS + kind, "comment": note, **fields},
            "subject": {"$type": "com.atproto.repo.strongRef", "uri": case.address, "cid": cid},
            "createdBy": self._labeler,  # Ozone puts the account in its place.
            "modTool": {"name": _TOOL, "meta": {"asOf": as_of.isoformat()} if as_of else {}},
            # Of two attempts that both read the case before either wrote, Ozone refuses the second.
            "externalId": f"{_TOOL}:{case.last_event}:{cid}",
        }
        if kind == "modEventAcknowledge":
            event["reportAction"] = {"all": True}
        self._call(_OZONE + "emitEvent", event, writes=True)

    def _shown(self, address: str) -> Json | None:
        """The post as people see it. Ozone also finds none while it cannot reach the app view."""
        try:
            return self._call(_OZONE + "getRecord", {"uri": address})
        except XrpcRefusal as error:
            if error.name != "RecordNotFound":
                raise
        return None

    def _server_of(self, did: str) -> str | None:
        """None if the account no longer exists."""
        url = f"{self._directory}/{did}"
        if did.startswith("did:web:"):
            url = f"https://{did.removeprefix('did:web:').replace('%3A', ':')}/.well-known/did.json"
        status, document = _public(url)
        if status == 410:
            return None
        if status != 200:
            raise UserError(f"The author's server could not be looked up: the directory answered {status}.")
        [server] = (each["serviceEndpoint"] for each in document["service"] if each["id"].endswith("#atproto_pds"))
        return server.rstrip("/")

    def _at_its_server(self, author: str, key: str) -> Json | None:
        if not (server := self._server_of(author)):
            return None
        _, account = _public(f"{server}/xrpc/com.atproto.sync.getRepoStatus?{urlencode({'did': author})}")
        if account.get("error") == "RepoNotFound" or account.get("status") == "deleted":
            return None
        if account.get("active") is False:
            raise UserError("Its author's account is deactivated or suspended, and may come back.")
        wanted = {"repo": author, "collection": _POSTS, "rkey": key}
        status, record = _public(f"{server}/xrpc/com.atproto.repo.getRecord?{urlencode(wanted)}")
        if status != 200 and record.get("error") != "RecordNotFound":
            raise UserError(f"The author's server answered {status}.")
        return record if status == 200 else None

    def _embedded(self, embed: Json) -> tuple[list[str], list[Json]]:
        """The lines of text and the files that a post holds beside its own text."""
        match embed.get("$type", "").removeprefix("app.bsky.embed."):
            case "":
                return [], []
            case "images" | "gallery" | "video":
                items = embed.get("images") or embed.get("items") or [embed]
                alts = [f"Alt text: {each['alt']}" for each in items if each.get("alt")]
                return alts, [each.get("image") or each["video"] for each in items]
            case "external":
                card = embed["external"]
                words = " ".join(filter(None, map(card.get, ("title", "description", "uri"))))
                return [f"Link card: {words}"], [card["thumb"]] if card.get("thumb") else []
            case "record":
                address = embed["record"]["uri"]
                quoted = _POST_ADDRESS.fullmatch(address) and self._shown(address)
                text = f": {quoted['value'].get('text', '')}" if quoted else ""
                return [f"Quotes {address.rpartition('/')[2]}{text}"], []
            case "recordWithMedia":
                lines, blobs = self._embedded(embed["media"])
                return lines + self._embedded(embed["record"] | {"$type": "record"})[0], blobs
        raise UserError("The post holds a kind of attachment that cannot be shown here.")

    def _signed_in(self) -> Client:
        from atproto import Client, Request, SessionEvent

        with self._signing_in:
            if self._client is None:
                client = Client(self._server, request=Request(timeout=_TIMEOUT_SECONDS))
                dids: dict[SessionEvent, str] = {}
                client.on_session_change(lambda event, session: dids.update({event: session.did}))
                with _plain_errors(signing_in=True):
                    client.login(self._account, self._password, fetch_bsky_profile=False)
                self._labeler = self._labeler or dids[SessionEvent.CREATE]
                if not self._labeler.startswith("did:"):
                    with _plain_errors():
                        self._labeler = client.resolve_handle(self._labeler).did
                self._client = client
            return self._client

    def _call(self, method: str, given: Json, *, writes: bool = False) -> Json:
        """The SDK renews a session that is about to expire. One that has ended is replaced here."""
        try:
            return self._invoke(method, given, writes)
        except XrpcRefusal as error:
            if error.name not in _SESSION_ENDED:
                raise
        self._client = None
        return self._invoke(method, given, writes)

    def _invoke(self, method: str, given: Json, writes: bool) -> Json:
        """Answers stay plain JSON: the SDK's models would refuse a page for one field that another Ozone lacks."""
        from atproto_client.models.dot_dict import DotDict

        client, values = self._signed_in(), DotDict({name: value for name, value in given.items() if value is not None})
        headers = {"atproto-proxy": f"{self._labeler}#atproto_labeler"} if method.startswith("tools.ozone") else {}
        with _plain_errors():
            if writes:
                answer = client.invoke_procedure(
                    method, data=values, headers=headers, input_encoding="application/json"
                )
            else:
                answer = client.invoke_query(method, params=values, headers=headers)
        if not isinstance(answer.content, dict):
            raise PlatformUnavailable("The account's server did not answer as a Bluesky server does.")
        return answer.content


@contextmanager
def _plain_errors(*, signing_in: bool = False) -> Iterator[None]:
    from atproto_client import exceptions

    at = datetime.now(UTC)
    try:
        yield
    except exceptions.RateLimitExceededError as error:
        retry_at = error.reset_at or at + timedelta(seconds=min(error.retry_after or 60, 86400))
        raise PlatformUnavailable("Bluesky's rate limit was reached.", retry_at=retry_at) from None
    except exceptions.RequestErrorBase as error:
        if error.response is None:
            raise PlatformUnavailable("The account's server could not be reached.") from None
        status, name = error.response.status_code, getattr(error.response.content, "error", None) or ""
        message = str(getattr(error.response.content, "message", None) or name or status)[:300]
        if signing_in and status in (400, 401):
            problem = (
                f"Bluesky refused the sign-in: {message.rstrip('.')}. Use the account's handle and an app password."
            )
            raise PlatformUnavailable(problem, retry_at=at + _AFTER_A_REFUSED_PASSWORD) from None
        if status == 400 or name in _SESSION_ENDED:
            raise XrpcRefusal(name, message) from None
        if status in (401, 403):
            raise PlatformUnavailable(f"Ozone refused: {message}. Check the account's role on its team.") from None
        raise PlatformUnavailable(f"The account's server or Ozone answered {status}.") from None
    except exceptions.ModelError:
        raise PlatformUnavailable("The account's server did not answer as a Bluesky server does.") from None


@contextmanager
def _reading_a_strangers_answer() -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise UserError("The post, or the answer of its author's server, is not in Bluesky's format.") from error


def _origin(given: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(given if "://" in given else f"https://{given}")
        is_safe = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1"))
        if is_safe and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            return f"{parts.scheme}://{parts.netloc}"
    raise UserError("A server's address must start with https://, and hold no name or password.")


def _public(url: str) -> tuple[int, Json]:
    status, body = download(url, most_bytes=limits.MEGABYTE)
    return status, json.loads(body) if status in (200, 400) else {}


def _claimed_time(given: Any) -> datetime | None:
    """An author can write anything there, which must not keep a post out of review."""
    with suppress(TypeError, ValueError):
        if 2000 <= (moment := datetime.fromisoformat(given)).year < 3000:
            return moment
    return None


def _next_page(answer: Json, found: list[Json]) -> str | None:
    return answer.get("cursor") if len(found) >= PAGE else None


def _by_post(rows: list[Json]) -> dict[str, int]:
    return {row["subject"]["uri"]: row["id"] for row in rows if _POST_ADDRESS.fullmatch(row["subject"].get("uri", ""))}


def _category(report_type: str) -> str:
    """`tools.ozone.report.defs#reasonHarassmentHateSpeech` is "Harassment hate speech"."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", report_type.rpartition("#")[2].removeprefix("reason"))
    return " ".join(words).capitalize() or "Other"


def _apply(case: OzoneCase, row: Json) -> None:
    """Follow one event of Ozone's log. Any reporter can name a tool, so no report counts as ours."""
    event, tool = row["event"], row.get("modTool") or {}
    kind = event["$type"].removeprefix(_DEFS)
    is_ours = tool.get("name") == _TOOL and kind != "modEventReport"
    case.last_event, case.reported_cid = row["id"], row["subject"].get("cid") or case.reported_cid
    if is_ours and (stamp := (tool.get("meta") or {}).get("asOf")):
        case.acted_as_of = max(filter(None, (case.acted_as_of, datetime.fromisoformat(stamp))))
    if kind == "modEventReport" and not event.get("isReporterMuted"):
        report = PostReport(row["id"], _category(event.get("reportType") or ""), event.get("comment") or "")
        case.open = True
        if report.category == "Appeal":
            case.appeal = report
        else:
            case.reports += (report,)
    elif kind == "modEventEscalate":
        case.open = True
        case.reports += () if is_ours else (PostReport(row["id"], "Escalated in Ozone", from_staff=True),)
    elif kind == "modEventResolveAppeal":
        case.appeal = None
    elif kind in _CLOSING:
        case.open, case.appeal = False, None
        case.settled_at = case.settled_at if is_ours else datetime.fromisoformat(row["createdAt"])
    elif kind == "modEventLabel":
        added, lifted = frozenset(event["createLabelVals"]), frozenset(event["negateLabelVals"])
        case.labels = (case.labels | added) - lifted
        case.own_labels = (case.own_labels | added if is_ours else case.own_labels - added) - lifted
        case.label_cids |= dict.fromkeys(added, case.reported_cid)
