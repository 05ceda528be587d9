"""The saved page, in real browsers."""

import base64
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from browser_fixtures import DESKTOP, PHONE, sounds, wait_until
from made_up_timelines import MadeUp, long_call, segment
from playwright.sync_api import expect
from synthetic import silence, utterance

from tonfall.audio import RATE
from tonfall.results import Prediction
from tonfall.results.markup import framed
from tonfall.results.page import timeline_page

RED = "rgb(229, 72, 77)"
ODD_TEXT = '</script><b>"Ann"-->&'
TALK = MadeUp(
    [
        segment(1, 4, speaker="1"),
        segment(5, 11, "anger", 0.81, speaker="2"),
        segment(12, 20, "sadness", 0.6, speaker="2"),
        segment(21, 39, speaker="1"),
    ],
    40,
)
CHANNELS = MadeUp([segment(1, 9, channel=1), segment(2, 9, "anger", channel=2)], 10)


def write(timeline, folder):
    path = folder / "page.html"
    path.write_text("".join(timeline_page(timeline)), "utf-8")
    return path.as_uri()


@pytest.fixture
def show(page, tmp_path):
    return lambda timeline: page.goto(write(timeline, tmp_path))


@pytest.fixture(scope="module")
def long_page(tmp_path_factory):
    timeline, anger = long_call(37)
    return write(timeline, tmp_path_factory.mktemp("long")), anger


def scrolled(page):
    return page.locator("#scroller").evaluate("scroller => scroller.scrollLeft")


def wait_until_played(page, seconds):
    wait_until(page, lambda: sounds(page, "currentTime")[0] >= seconds)


def test_a_clicked_segment_is_played_and_scored(page, cli, model_folder, call, tmp_path):
    file = tmp_path / "call.html"
    cli("timeline", call.path, "-m", model_folder, "--speakers", call.rttm, "-o", file)
    page.goto(file.as_uri())
    expect(page.locator(".speaker-name")).to_have_text(['<b>"Ann"-->&', "=1+1"])
    page.locator(".segment", has_text="sadness").click()
    expect(page.locator("#headline")).to_contain_text("sadness")
    expect(page.locator("#clock")).to_have_text(re.compile("0:0[34] /"))
    expect(page.locator("#play")).to_have_text("Play")
    assert sounds(page, "played.start(0)") == pytest.approx([call.spans[1][0]], abs=0.3)
    assert sounds(page, "currentTime")[0] >= call.spans[1][1] - 0.3
    share = page.locator("#headline").inner_text().split()[-1]
    expect(page.locator("[data-primary=sadness] .reading")).to_have_text(share)
    expect(page.locator("[data-primary=trust] .reading")).to_have_text("absent")
    width = page.locator("#track").bounding_box()["width"]
    page.get_by_label("Zoom in").click()
    assert page.locator("#track").bounding_box()["width"] == pytest.approx(2 * width, abs=1)


def test_it_opens_with_who_sounded_how_and_where_to_listen(page, show):
    show(TALK)
    expect(page.locator("#answer")).to_have_text(
        re.compile(
            r"^Listen at 0:05, where speaker 2 sounded upset \(\d+%\), and at 0:12, where "
            r"speaker 2 sounded sad \(60%\)\. Overall, speaker 1 sounded neutral; speaker 2 "
            r"sounded angry\.$"
        )
    )
    expect(page.locator(".speaker-name")).to_have_text(["speaker 1", "speaker 2"])
    upset = TALK.summary()[0].peaks["upset"]["score"]
    expect(page.locator("#moments .dotted")).to_have_text(
        [f"upset {upset:.0%}", "sadness 60%", re.compile("arousal 0.8"), re.compile("valence 0.")]
    )
    page.locator("#answer button").first.click()
    expect(page.locator("#subject")).to_have_text("speaker 2 · 0:05 to 0:11")
    page.locator("#moments").get_by_text("sadness").click()
    assert 12 <= sounds(page, "currentTime")[0] < 20
    expect(page.locator("#scores")).to_contain_text(re.compile(r"arousal.*0\.40valence.*0\.50"))


def test_one_angry_word_is_listed_but_is_not_the_answer(page, show):
    show(MadeUp([segment(1, 9), segment(10, 10.6, "anger", 0.9), segment(11, 19)], 20))
    expect(page.locator("#answer")).to_contain_text("No emotion stands out")
    expect(page.locator("#moments")).to_contain_text("anger 90%")


def test_a_calm_or_damaged_recording_says_so(page, show):
    damage = Prediction(file="call.wav", status="error", error="/home/ann/call.wav is cut off.")
    show(MadeUp([segment(1, 2), damage], 3))
    expect(page.locator("#answer")).to_have_text(
        "Overall, the speech sounded neutral. No emotion stands out for more than a moment. "
        "The file is damaged, and only 0:03 of it could be read."
    )
    expect(page.locator("#strongest")).to_be_hidden()
    assert "/home/ann" not in page.content()


@pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_the_strongest_anger_of_37_minutes_is_red_and_plays(page, long_page, screen):
    address, anger = long_page
    page.set_viewport_size(screen)
    page.goto(address)
    bars = page.locator(".bars").nth(1).locator("i")
    red_heights = bars.evaluate_all(
        "(all, red) => all.map(bar => getComputedStyle(bar).backgroundColor === red"
        " ? bar.getBoundingClientRect().height : 0)",
        RED,
    )
    for place in np.flatnonzero(red_heights)[:3]:
        bars.nth(int(place)).click()
        expect(page.locator("#headline")).to_contain_text("anger")
    bars.nth(int(np.argmax(red_heights))).click()
    expect(page.locator("#headline")).to_have_text("anger 92%")
    expect(page.locator("#play")).to_have_text("Play")
    assert anger.start - 0.02 <= sounds(page, "currentTime")[0] < anger.end + 3
    current, lanes = (page.locator(s).bounding_box() for s in (".lane [aria-current]", "#scroller"))
    assert lanes["x"] < current["x"] < lanes["x"] + lanes["width"]
    assert page.locator("#moments li").count() <= 12


@pytest.fixture(scope="module")
def five_minute_page(tmp_path_factory):
    return write(long_call(5)[0], tmp_path_factory.mktemp("five"))


@pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_labels_can_be_read(page, five_minute_page, screen):
    page.set_viewport_size(screen)
    page.goto(five_minute_page)
    time, who = page.locator("#moments .muted").first.inner_text().split(" · ")
    expect(page.locator(f".segment[title*='{who} · {time} to']").first).to_be_in_viewport()
    for lane in page.locator(".lane").all():
        boxes = lane.locator("b").evaluate_all(
            "all => all.map(b => b.getBoundingClientRect().toJSON())"
        )
        shown = [box for box in boxes if box["width"]]
        assert len(shown) >= 0.9 * len(boxes)
        lefts, rights = np.array([(b["left"], b["right"]) for b in shown if b["left"] > 50]).T
        assert all(rights[:-1] <= lefts[1:])
    expect(page.locator(".segment b").first).to_have_css("font-size", "12px")


def test_in_crowded_lanes_the_strongest_segment_lies_on_top(page, five_minute_page):
    page.goto(five_minute_page)
    while page.get_by_label("Zoom out").is_enabled():
        page.get_by_label("Zoom out").click()
    page.locator(".segment[title^='happiness 95%']").click()
    expect(page.locator("#headline")).to_have_text("happiness 95%")


def test_new_names_show_everywhere_and_are_saved(page, show, download, tmp_path):
    show(TALK)
    page.get_by_label("Name of speaker 2").fill(ODD_TEXT)
    save = page.get_by_role("button", name="Save as a page")
    expect(save).to_have_accessible_description(re.compile("contains the audio"))
    for _ in "as typed", "as saved":
        for part in "#answer", "#moments", "#overview", "#lanes":
            expect(page.locator(part)).to_contain_text(ODD_TEXT)
        page.goto(download(save, tmp_path / "again.html").as_uri())
    page.get_by_label("Name of speaker 2").fill("")
    expect(page.locator(".speaker-name")).to_have_text(["speaker 1", "speaker 2"])
    page.locator("#play").click()
    wait_until_played(page, 0.1)


def test_every_line_of_a_transcript_is_shown(page, show):
    silent = Prediction(file="call.wav", start=0, end=1, status="no_speech", text="[music]")
    lines = [replace(line, text=f"{ODD_TEXT} {line.start}") for line in TALK.records]
    show(MadeUp([*lines, silent], 40))
    expect(page.locator("#lines .text")).to_have_text([line.text for line in (silent, *lines)])
    page.locator("#lines").get_by_text("[music]").click()
    expect(page.locator("#headline")).to_have_text("No speech")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#subtitle")).to_have_text(lines[0].text)
    expect(page.locator("#lines [aria-current]")).to_be_focused()


def test_each_channel_has_its_own_sound():
    page = "".join(timeline_page(CHANNELS))
    tracks = json.loads(re.search(r'id="recording"[^>]*>(.*?)</script>', page)[1])["tracks"]
    for track, own, other in zip(tracks, (300, 600), (600, 300), strict=True):
        sound, rate = soundfile.read(io.BytesIO(base64.b64decode(track["sound"])))
        spectrum = abs(np.fft.rfft(sound[rate : 2 * rate]))
        assert spectrum[own] > 100 * spectrum[other]


def test_a_channels_segment_plays_only_its_channel(page, show):
    show(CHANNELS)
    page.locator(".segment", has_text="anger").click()
    assert sounds(page, "muted") == [True, False] and sounds(page, "paused") == [False, False]
    page.keyboard.press("ArrowLeft")
    assert sounds(page, "muted") == [False, True]
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Play").click()
    assert sounds(page, "muted") == sounds(page, "paused") == [False, False]


@pytest.mark.parametrize("start", ["#play", ".segment >> nth=0"])
def test_arrow_keys_move_the_sound_with_the_scores(page, show, start):
    show(TALK)
    page.locator(start).click()
    expect(page.locator("#subject")).to_contain_text("0:01 to 0:04")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    wait_until_played(page, 12.3)
    assert page.locator("#headline").inner_text() == "sadness 60%"
    assert sounds(page, "played.start(sound.played.length - 1)")[0] > 4


def test_lanes_follow_the_sound_until_they_are_scrolled_away(page, show):
    show(TALK)
    while page.get_by_label("Zoom in").is_enabled():
        page.get_by_label("Zoom in").click()
    page.locator("#play").click()
    wait_until_played(page, 2.2)
    page.wait_for_timeout(100)
    assert scrolled(page) > 300
    for left in 5000, 0:
        page.locator("#scroller").evaluate("(lanes, left) => lanes.scrollLeft = left", left)
        wait_until_played(page, sounds(page, "currentTime")[0] + 0.3)
        assert scrolled(page) == left


def test_in_a_notebook_whose_output_was_folded(page):
    frame = framed("".join(timeline_page(TALK)))
    page.set_content(f"<!doctype html><details><summary>Out</summary>{frame}</details>")
    page.get_by_text("Out").click()
    inner = page.frame_locator("iframe")
    expect(inner.locator(".segment b", has_text="anger")).to_be_visible()
    expect(inner.locator(".bars i").first).to_be_visible()
    inner.locator("#answer button").first.click()
    expect(inner.locator("#clock")).to_contain_text("0:06")


def test_a_page_of_a_few_lines_holds_and_claims_only_those(page, toy_model, tmp_path):
    speech = np.concatenate([utterance("sadness"), silence(1), utterance("neutral"), silence(1)])
    timeline = toy_model.timeline(np.tile(speech, 10), RATE, spans=[(6.4, 8), (37.2, 38.8)])
    page.goto(write(timeline, tmp_path))
    expect(page.locator("#answer")).to_have_text(
        re.compile(r"The transcript covers (9|10|11)% of the speech, and the rest was not scored")
    )
    expect(page.locator("#answer")).to_contain_text("stands out in the transcript's lines.")
    wait_until(page, lambda: sounds(page, "duration")[0] > 0)
    assert sounds(page, "duration")[0] == pytest.approx(2 * (1.6 + 0.5), abs=0.2)
    page.locator(".segment").last.click()
    expect(page.locator("#clock")).to_have_text("0:38 / 0:44")
    expect(page.locator("#play")).to_have_text("Play")
    assert sounds(page, "played.start(0)") == pytest.approx([2.1 + 0.25], abs=0.1)


def test_lines_without_speech_say_nothing_of_the_rest(page, toy_model, tmp_path):
    speech = np.concatenate([silence(3), utterance("anger")])
    page.goto(write(toy_model.timeline(speech, RATE, spans=[(0, 2)]), tmp_path))
    expect(page.locator("#answer")).to_have_text(
        "The transcript covers 0% of the speech, and the rest was not scored. "
        "No speech was found in the transcript's lines."
    )
