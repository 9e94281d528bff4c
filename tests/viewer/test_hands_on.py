"""Playing, forking and writing, in a real browser."""

import gymnasium as gym
import pytest
from playwright.sync_api import expect

import orchard_gym as og
from tests.helpers import write_rows
from tests.viewer.stage import WAIT, Plays, counting_run

pytestmark = pytest.mark.slow


def press(page, name, where="main"):
    page.locator(where).get_by_role("button", name=name, exact=True).click()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def fill(page, tool=None, where=".composer", **values):
    if tool:
        page.locator(where).get_by_label("Tool").select_option(tool)
    for name, value in values.items():
        page.locator(f'{where} [name="{name}"]').fill(value)


def test_playing_swe_with_forms(page, viewer):
    page.visit("play?env=Orchard/SWE-v0")
    press(page, "Play gridcalc/1")
    fill(page, command="echo $((6 * 7)) '<b>'")
    page.keyboard.press("Enter")
    expect(page.locator(".entry .text").last).to_have_text("42 <b>")
    fill(page, "view_file", path="gridcalc/refs.py", start_line="81", end_line="81")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".detail .call")).to_contain_text("left, right")
    for name in ("Hint", "Run", "Finish"):
        press(page, name)
    expect(page.locator(".verdict")).to_contain_text("Reward 1")
    press(page, "Save to played/")
    page.get_by_role("link", name="Saved in played/").click()
    expect(page.locator(".heading")).to_contain_text("played/gridcalc/1")
    assert [trace.reward for trace in og.read_traces(viewer.folder / "played")] == [1]


def test_clicks_and_drags_on_the_screenshot_reach_the_page(page, tmp_path):
    (tmp_path / "page.html").write_text(
        "<body style='height: 100vh; margin: 0'><script>seen = [];"
        "onmousedown = onmouseup = ({x, y}) => seen.push(Math.round(x / 128), Math.round(y / 72))</script>"
    )
    check = "seen.join() === '2,5,2,5,1,1,8,9'"
    tasks = write_rows(
        tmp_path / "tasks.jsonl", [{"id": "a/1", "prompt": "Point.", "url": "page.html", "check": check}]
    )
    page.visit(f"play?env=Orchard/GUI-v0&taskset={tasks}")
    page.get_by_label("More arguments").fill('{"coordinates": "normalized"}')
    page.keyboard.press("Tab")
    press(page, "Play a/1")
    box = page.locator(".shot.live").bounding_box()

    def at(across, down):
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    page.mouse.click(*at(0.2, 0.5))
    expect(page.get_by_alt_text("The page after step 1")).to_be_visible()
    page.mouse.move(*at(0.1, 0.1))
    page.mouse.down()
    page.mouse.move(*at(0.8, 0.9))
    page.mouse.up()
    expect(page.locator(".detail .call")).to_contain_text("drag")
    press(page, "Finish")
    expect(page.locator(".verdict")).to_contain_text("Reward 1")


def test_a_lost_episode_is_won_from_a_fork(page, viewer):
    og.evaluate("claw", Plays(..., "No idea."), task_id="cab-fares-by-tag/315", out=viewer.folder / "run")
    page.visit("episode?run=run&task=cab-fares-by-tag/315&step=1")
    expect(page.locator(".verdict")).to_contain_text("Reward 0")
    page.keyboard.press("f")
    expect(page.locator(".detail h2")).to_have_text(["Step 1 of 1", "Your action"])
    expect(page.get_by_role("button", name="Oracle graph")).to_have_count(0)
    for name in ("Hint", "Run") * 2:
        press(page, name)
    expect(page.locator(".verdict")).to_contain_text("Reward 1")


def test_a_users_own_env_forks_once_they_agree(page, viewer):
    counting_run(viewer.folder / "run", ["failure", "failure"])
    page.visit("episode?run=run&task=count/1&step=1")
    for answer in ("Cancel", "Make it"):
        assert not viewer.ask("choices")["games"]
        page.get_by_role("button", name="Fork from here").click()
        expect(page.locator("dialog")).to_contain_text("tests.helpers:Counter")
        press(page, answer, "dialog")
    fill(page, "add", amount="1")
    for name in ("Run", "Finish"):
        press(page, name)
    expect(page.locator(".verdict")).to_contain_text("Reward 1")


def test_a_scenario_is_written_without_code(page, viewer):
    def add(mode, tool, button, **values):
        press(page, mode, ".adding")
        fill(page, tool, ".adding", **values)
        if button:
            press(page, button)

    page.visit("write")
    page.get_by_label("Universe").select_option("2")
    fill(page, None, ".adding", content="When <b>Pat</b> mails, reply that 13:00 works, then note Picnic.")
    press(page, "Add the request")
    add(
        "Event",
        "Emails__send_email_to_user_only",
        "Add the event",
        sender="pat@example.com",
        subject="Lunch?",
    )
    add("Act", "Emails__reply_to_email", None)
    page.locator(".records tr.added .mono .pick").first.click()
    fill(page, None, ".adding", content="Yes, 13:00 works.")
    press(page, "Run")
    add("Act", "Notes__create_note", "Run", title="Picnic")
    add("Reply", None, "Add the reply", content="Done.")

    def link(first, then):
        page.get_by_label(f"Drag from {first} ").drag_to(page.locator(f"[data-node={then}]"))
        expect(page.locator("[aria-busy=true]")).to_have_count(0)

    link("action-1", "action-2")
    link("action-2", "action-1")
    expect(page.locator(".notice.error")).to_contain_text("cycle")
    page.locator("[data-node=event-1]").click()
    page.get_by_label("Seconds after the last").fill("90")
    page.keyboard.press("Tab")
    expect(page.locator("[data-node=event-1]")).to_contain_text("after 90 s")
    press(page, "Delete")
    expect(page.locator(".notice.error")).to_contain_text("no event 'event-1'")
    page.reload()
    expect(page.locator("[data-node=request-1]")).to_contain_text("<b>Pat</b>")
    page.get_by_label("Scenario id").fill("lunch/1")
    press(page, "Audit and save")
    expect(page.locator(".notice.success")).to_contain_text("near misses")

    with gym.make("Orchard/Claw-v0", taskset=viewer.folder / "scenarios") as env:
        rewards = []
        for order in (1, -1):
            began = env.reset(seed=0)[1]["time"]
            _, _, _, _, info = env.step(og.call(WAIT, timeout=600))
            assert info["time"] - began == 91
            mail = info["messages"][-1]["content"].split()[-1]
            reply = og.call("Emails__reply_to_email", email_id=mail, content="See you at 1 pm")
            for action in [reply, og.call("Notes__create_note", title="picnic")][::order]:
                env.step(action)
            rewards.append(env.step("I replied.")[1])
    assert rewards == [1, 0]


def test_a_draft_outlasts_a_new_one_and_keeps_its_universe_unless_told(page):
    page.visit("write")
    fill(page, None, ".adding", content="How old am I?")
    press(page, "Add the request")
    press(page, "Reply", ".adding")
    fill(page, None, ".adding", content="45")
    press(page, "Add the reply")
    page.get_by_label("Universe").select_option("2")
    press(page, "Cancel", "dialog")
    expect(page.get_by_label("Universe")).to_have_value("0")
    press(page, "New")
    page.reload()
    press(page, "Undo")
    expect(page.locator("[data-node=reply-1]")).to_contain_text("45")


def test_a_link_loads_no_taskset_without_a_click(page, tmp_path):
    asked = []
    page.on("request", lambda request: asked.append(request.url.rpartition("/")[2]))
    page.visit(f"play?taskset={tmp_path / 'elsewhere.json'}")
    expect(page.get_by_role("button", name="Load it")).to_be_visible()
    assert "choices" in asked
    assert "tasks" not in asked
    press(page, "Load it")
    expect(page.locator(".notice.error")).to_contain_text("neither a path")
