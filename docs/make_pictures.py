"""Take the manual's screenshots from the demo, with the real starter.

python -m docs.make_pictures
"""

import tempfile
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from memeaudit.workflows import memes
from memeaudit.workflows.ingest.demo import fill_demo
from memeaudit.workflows.worker.catching_up import catch_up
from memeaudit.workflows.workspace import Workspace
from tests.browser.server import LAPTOP, Server, launch_chromium

FOLDER = Path(__file__).parent / "pictures"
PHONE = {"width": 390, "height": 780}
# The demo's undecided memes that attack a group.
HATEFUL = {"10022", "10024", "10026", "10028"}
_EXPLAINED = ".ma-current .ma-modalities"


def shoot(page: Page, name: str, once_there: str) -> None:
    page.wait_for_selector(once_there, state="attached")
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning", timeout=60_000)
    page.wait_for_timeout(2_000)  # Charts and pictures fade in.
    page.screenshot(path=FOLDER / f"{name}.png")


def take_all(page: Page, url: str, edited_key: int) -> None:
    page.goto(url)
    shoot(page, "review", _EXPLAINED)
    page.set_viewport_size(PHONE)
    shoot(page, "phone", _EXPLAINED)
    page.set_viewport_size(LAPTOP)
    for _ in range(12):
        page.keyboard.press("h" if page.locator(".ma-current").get_attribute("data-id") in HATEFUL else "n")
        page.wait_for_timeout(1_500)
    for name in ("dashboard", "policy", "errors"):
        page.goto(f"{url}/{name}")
        shoot(page, name, "h1")
    page.goto(f"{url}/what-if?meme={edited_key}")
    page.get_by_role("textbox", name="Caption").fill("welcome them to our country")
    page.keyboard.press("Control+Enter")
    shoot(page, "what-if", ":nth-match(.ma-modalities, 2)")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        workspace = Workspace(Path(scratch, "demo"))
        fill_demo(workspace)
        catch_up(workspace)
        with Server(workspace.root) as server:
            page = launch_chromium(playwright).new_page(viewport=LAPTOP)
            page.set_default_timeout(300_000)
            take_all(page, server.url, memes.resolve(workspace, "10003"))


if __name__ == "__main__":
    main()
