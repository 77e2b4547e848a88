import pytest

from memeaudit.db.tables.people import Login, User
from memeaudit.db.tables.review import Decision, Lease
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import Forbidden, UserError
from memeaudit.workflows.export.downloads import start_export
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.permissions import Role
from memeaudit.workflows.review import deciding, queue
from memeaudit.workflows.serving.site import Site
from memeaudit.workflows.team import accounts, logins
from tests.support import PASSWORD, add_accounts, add_meme, rows


def test_only_a_private_site_without_accounts_needs_no_login(workspace, owner):
    assert Site(workspace, "127.0.0.1").identify(None) == owner
    assert Site(workspace, "0.0.0.0").identify(None) is None
    assert Site(workspace, "127.0.0.1", ("memes.example.org",)).identify(None) is None
    add_accounts(workspace)
    assert Site(workspace, "127.0.0.1").identify(None) is None


def test_the_command_line_makes_the_first_admin(workspace, run):
    assert "must be an admin" in run("users", "add", "ana", "--role", "lead", stdin=PASSWORD, exits=1).stderr
    assert "between 10" in run("users", "add", "ana", "--role", "admin", stdin="short\n", exits=1).stderr
    run("users", "add", "Ana", "--role", "admin", stdin=f"{PASSWORD}\r\n")
    assert "taken" in run("users", "add", " ana", "--role", "lead", stdin=PASSWORD, exits=1).stderr
    assert "only admin" in run("users", "change", "ana", "--disable", exits=1).stderr
    assert run("users", "list").stdout.split() == ["Ana", "admin"]
    token = logins.log_in(workspace, "ANA ", PASSWORD)
    assert logins.identify(workspace, token, private=False).name == "Ana"
    assert rows(workspace, User, User.name == "Ana")[0].password_hash.startswith("$argon2id$")
    assert token not in rows(workspace, Login)[0].token_hash
    run("users", "password", "ana", stdin="another long password")
    assert logins.identify(workspace, token, private=False) is None


def test_tries_are_limited_for_each_name(workspace):
    add_accounts(workspace, ana="moderator")
    for _ in range(logins.MOST_TRIES):
        with pytest.raises(UserError, match="wrong"):
            logins.log_in(workspace, "ana", "a guess")
    with pytest.raises(UserError, match="Too many"):
        logins.log_in(workspace, "Ana", PASSWORD)
    assert logins.log_in(workspace, "admin", PASSWORD)


def test_nobody_logs_in_as_the_owner(workspace):
    with pytest.raises(UserError, match="wrong"):
        logins.log_in(workspace, "owner", "")


def test_disabling_ends_logins_and_leases_and_keeps_decisions(workspace):
    people = add_accounts(workspace, ana="moderator")
    token = logins.log_in(workspace, "ana", PASSWORD)
    deciding.decide(workspace, people["ana"], add_meme(workspace), deciding.Verdict.HATEFUL)
    add_meme(workspace)
    assert queue.lease(workspace, people["ana"], "tab", queue.QueueChoice()).cards
    with pytest.raises(Forbidden):
        accounts.change(workspace, people["ana"], "ana", role=Role.ADMIN)
    accounts.change(workspace, people["admin"], "ana", disabled=True)
    assert logins.identify(workspace, token, private=True) is None
    assert (len(rows(workspace, Lease)), len(rows(workspace, Decision))) == (0, 1)
    with pytest.raises(UserError, match="wrong"):
        logins.log_in(workspace, "ana", PASSWORD)


def test_changing_ones_password_needs_the_old_one(workspace):
    admin = add_accounts(workspace)["admin"]
    with pytest.raises(UserError, match="wrong"):
        logins.change_own_password(workspace, admin, "a guess", "a new long password")
    logins.change_own_password(workspace, admin, PASSWORD, "a new long password")
    assert logins.log_in(workspace, "admin", "a new long password")


def test_the_waiting_job_of_a_disabled_account_is_refused(workspace, owner):
    job = start_export(workspace, add_accounts(workspace, rea="researcher")["rea"], "memes", ".csv", ExportOptions())
    accounts.change(workspace, owner, "rea", disabled=True)
    jobs.run(workspace, job)
    assert jobs.get(workspace, job).error == "Your role may not export data."


def test_a_login_expires(workspace, monkeypatch):
    add_accounts(workspace)
    token, later = logins.log_in(workspace, "admin", PASSWORD), logins.now() + logins.LOGIN_LASTS
    assert logins.identify(workspace, token, private=False)
    monkeypatch.setattr(logins, "now", lambda: later)
    assert logins.identify(workspace, token, private=False) is None
