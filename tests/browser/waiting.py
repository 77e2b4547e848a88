"""Waiting for Streamlit, which keeps a page's old elements until a run has ended."""

from playwright.sync_api import expect


def settled(page):
    """Call it once something of the new run shows, as the state is the same before a run as after it."""
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.locator("[data-stale=true]")).to_have_count(0)
