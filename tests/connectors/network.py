"""Bluesky's real servers on loopback, and what people do on them."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from functools import wraps

import requests

LABELER, _PASSWORD = "mod-authority.test", "hunter2"
POSTED_AT = "2026-05-01T12:00:00+00:00"
_DEFS = "tools.ozone.moderation.defs#"


@contextmanager
def running_servers(folder, database, scratch):
    """`folder` holds the files of `servers/` with their packages. Gives the servers' addresses."""
    # They insist on a Redis host, and never use it.
    settings = {"DB_POSTGRES_URL": database, "REDIS_HOST": "unused.invalid", "TMPDIR": str(scratch)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["node", "start.js"], cwd=folder, env=os.environ | settings, **pipes) as node:
        try:
            yield json.loads(node.stdout.readline())
        finally:
            node.kill()


def _taped(action):
    return wraps(action)(lambda self, *given: self.tape.aside(action.__name__, lambda: action(self, *given)))


class Community:
    """An author, somebody who reports posts, and the labeler's owner, who works in Ozone."""

    def __init__(self, tape):
        self.tape, self._sessions = tape, {}

    def _call(self, who, method, body=None, *, ozone=False, file=None, **query):
        headers = {"Authorization": f"Bearer {self._sessions[who]['accessJwt']}"} if who else {}
        headers |= {"atproto-proxy": f"{self.tape.servers['labeler']}#atproto_labeler"} if ozone else {}
        headers |= {"Content-Type": file[0]} if file else {}
        verb, url = "POST" if body or file else "GET", f"{self.tape.servers['pds']}/xrpc/{method}"
        answer = requests.request(
            verb, url, params=query, json=body, data=file and file[1], headers=headers, timeout=60
        )
        assert answer.ok, answer.text
        return answer.json() if answer.content else None

    def _join(self, who):
        name = f"{who}{time.time_ns() % 10**6}"
        account = {"handle": f"{name}.test", "email": f"{name}@example.com", "password": _PASSWORD}
        self._sessions[who] = self._call(None, "com.atproto.server.createAccount", account)
        return self._sessions[who]

    @_taped
    def gather(self):
        """Gives the author's DID, and the handle and app password of a new moderator on the labeler's team."""
        login = {"identifier": LABELER, "password": _PASSWORD}
        self._sessions["owner"] = self._call(None, "com.atproto.server.createSession", login)
        author, _, bot = map(self._join, ("author", "reporter", "bot"))
        member = {"did": bot["did"], "role": "tools.ozone.team.defs#roleModerator"}
        self._call("owner", "tools.ozone.team.addMember", member, ozone=True)
        password = self._call("bot", "com.atproto.server.createAppPassword", {"name": "memeaudit"})["password"]
        return author["did"], bot["handle"], password

    @_taped
    def post(self, text, pictures=(), video=None):
        def upload(*file):
            return self._call("author", "com.atproto.repo.uploadBlob", file=file)["blob"]

        record = {"text": text, "createdAt": POSTED_AT}
        if pictures:
            images = [{"image": upload("image/png", file), "alt": alt} for file, alt in pictures]
            record["embed"] = {"$type": "app.bsky.embed.images", "images": images}
        if video:
            record["embed"] = {"$type": "app.bsky.embed.video", "video": upload("video/mp4", video)}
        new = {"repo": self._sessions["author"]["did"], "collection": "app.bsky.feed.post", "record": record}
        made = self._call("author", "com.atproto.repo.createRecord", new)
        wait_until(lambda: self._shown(made))
        return {"$type": "com.atproto.repo.strongRef", "uri": made["uri"], "cid": made["cid"]}

    @_taped
    def delete(self, post):
        repo, collection, rkey = post["uri"].split("/")[2:]
        self._call("author", "com.atproto.repo.deleteRecord", {"repo": repo, "collection": collection, "rkey": rkey})
        wait_until(lambda: not self._shown(post))

    @_taped
    def report(self, post, reason, words=""):
        report = {"subject": post, "reasonType": f"com.atproto.moderation.defs#reason{reason}", "reason": words}
        self._call(
            "author" if reason == "Appeal" else "reporter", "com.atproto.moderation.createReport", report, ozone=True
        )

    @_taped
    def close_in_ozone(self, post):
        event = {"event": {"$type": _DEFS + "modEventAcknowledge"}, "subject": post}
        event["createdBy"] = self.tape.servers["labeler"]
        self._call("owner", "tools.ozone.moderation.emitEvent", event, ozone=True)

    @_taped
    def in_ozone(self, post):
        """Gives its review state, and what has been done about it."""
        wanted = {"ozone": True, "subject": post["uri"], "sortDirection": "asc"}
        [status] = self._call("owner", "tools.ozone.moderation.queryStatuses", **wanted)["subjectStatuses"]
        events = self._call("owner", "tools.ozone.moderation.queryEvents", **wanted)["events"]
        kinds = [each["event"]["$type"].removeprefix(_DEFS + "modEvent") for each in events]
        state = status["reviewState"].removeprefix(_DEFS + "review") + " and appealed" * bool(status.get("appealed"))
        return [state, [kind for kind in kinds if kind not in ("Tag", "Report")]]

    @_taped
    def labels_in_app_view(self, post):
        time.sleep(1)  # They travel by a stream.
        return [label["val"] for label in self._shown(post)[0]["labels"]]

    def _shown(self, post):
        url, subscribed = self.tape.servers["appview"], {"atproto-accept-labelers": self.tape.servers["labeler"]}
        answer = requests.get(
            f"{url}/xrpc/app.bsky.feed.getPosts", {"uris": post["uri"]}, headers=subscribed, timeout=60
        )
        return answer.json()["posts"]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result
