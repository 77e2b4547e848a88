import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.server import LAPTOP, launch_chromium
from tests.forking import ForkedServer
from tests.support import PASSWORD

# A worker that starts or trains on a busy machine can take minutes. Only a failing test waits this long.
PATIENCE_MS = 180_000
expect.set_options(timeout=PATIENCE_MS)
# Without a GPU, a spinner takes much of a core from the worker that it waits for.
STILL_SPINNERS = """
addEventListener("animationstart", ({ target }) => {
  for (const each of target.getAnimations({ subtree: true }))
    if (each.effect.getTiming().iterations === Infinity) each.pause();
}, true);
"""


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright, windowless=True)


@pytest.fixture
def server(workspace, request):
    options = ["--no-worker"] if request.node.get_closest_marker("no_worker") else []
    with ForkedServer(workspace.root, *options) as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a URL in a browser of its own, logging in as `name` if given. A script error fails the test."""
    contexts, errors = [], []

    def open_page(url, *, name=None, **options):
        context = browser.new_context(**{"viewport": LAPTOP} | options)
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: errors.append(error.error))
        context.add_init_script(STILL_SPINNERS)
        contexts.append(context)
        page = context.new_page()
        page.goto(url)
        if name:
            page.get_by_label("Name").fill(name)
            page.get_by_label("Password").fill(PASSWORD)
            page.keyboard.press("Enter")
            page.wait_for_url(lambda address: "/login" not in address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
