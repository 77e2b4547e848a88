"""Driving the review desk."""

from playwright.sync_api import expect
from sqlalchemy import select

from memeaudit.db import decisions
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.review import Decision


def live(workspace):
    with workspace.read() as db:
        made = select(Meme.id, Decision.verdict).join(Decision).where(decisions.live()).order_by(Decision.key)
        return [tuple(row) for row in db.execute(made)]


def on_screen(page):
    return page.locator(".ma-current").get_attribute("data-id")


def press(page, key):
    """Press a key once a card is up, and return that card's id."""
    shown = on_screen(page)
    page.keyboard.press(key)
    return shown


def shows(page, meme_id):
    expect(page.locator(".ma-current")).to_have_attribute("data-id", meme_id)


def saved(page):
    expect(page.locator(".ma-saved")).to_have_text("All saved.")
