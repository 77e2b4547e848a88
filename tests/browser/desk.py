"""Driving the review desk."""

from playwright.sync_api import expect


def on_screen(page):
    return page.locator(".ma-current").get_attribute("data-id")


def press(page, key):
    """Press a key once a card is up, and return that card's id."""
    shown = on_screen(page)
    page.keyboard.press(key)
    return shown


def saved(page):
    expect(page.locator(".ma-saved")).to_have_text("All saved.")
