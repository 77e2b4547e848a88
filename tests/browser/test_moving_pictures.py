import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from memeaudit.db.tables.people import User
from memeaudit.db.tables.versions import Prediction
from memeaudit.formats.datasets import MemeRecord
from memeaudit.workflows.ingest import store_meme
from memeaudit.workflows.models import versions
from tests.formats.media import animation, long_screenshot, panning, video
from tests.support import add_meme, png

pytestmark = pytest.mark.no_worker


@pytest.mark.slow
def test_the_card_opens_on_what_counted_muted_and_blurred(workspace, server, visit):
    frames = [panning(step, "RIGHT HERE" * (step == 10)) for step in range(20)]
    moment = {"frame": 10, "seconds": 0.4, "box": [0, 0, 1, 1]}
    files = [animation(frames), video(frames, "webm", "libvpx", loudness=0.3), long_screenshot()]
    keys = [add_meme(workspace, picture=file) for file in files]
    last_part = {"frame": 0, "seconds": 0, "box": [0, 0.63, 1, 1]}
    with workspace.write() as db:
        db.execute(update(User).values(blur=True))
        for key, counted in zip(keys, [moment, moment, last_part], strict=True):
            db.add(
                Prediction(meme_key=key, revision=1, version_key=versions.active(db).key, proba=0.9, counted=counted)
            )
    desk = visit(server.url)
    for _ in keys:
        card = desk.locator(".ma-current")
        key = card.get_attribute("data-meme")
        if int(key) == keys[2]:
            desk.wait_for_function("document.querySelector('.ma-current > .ma-stage').scrollTop > 1000")
        else:
            player = card.locator("video")
            expect(player).to_have_css("filter", "blur(28px)")
            expect(player).to_have_js_property("readyState", 4)
            state = player.evaluate("video => [video.muted, video.paused, video.currentTime]")
            assert state == [True, True, pytest.approx(0.4, abs=0.02)]
            desk.keyboard.press("b")
            expect(player).to_have_css("filter", "none")
        desk.keyboard.press("n")
        expect(desk.locator(f".ma-current[data-meme='{key}']")).to_have_count(0)

    post = MemeRecord("album", "words", png(), more_pictures=(files[0], png(size=(50, 90))), author="ana")
    store_meme(workspace, workspace.owner, "forum", post)
    add_meme(workspace, reports=9)
    desk.goto(f"{server.url}/?author=ana")
    pictures = desk.locator(".ma-current > .ma-stage img")
    expect(pictures).to_have_count(3)
    expect(pictures.last).to_have_js_property("naturalWidth", 50)
    expect(pictures.last).to_have_css("filter", "blur(28px)")
    expect(desk.locator(".ma-current > .ma-stage video")).to_have_js_property("readyState", 4)
    desk.locator(".ma-current > .ma-stage .ma-reveal").click()
    desk.get_by_label("Enlarge picture 3").press("Enter")
    expect(desk.locator(":popover-open img")).to_have_js_property("naturalHeight", 90)
    desk.keyboard.press("Escape")
    expect(desk.locator(":popover-open")).to_have_count(0)
