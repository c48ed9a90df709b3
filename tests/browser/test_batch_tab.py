"""The Batch tab, in Chromium."""

import csv
import json
import signal
import socket
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.processes import serving_process
from tests.real_models import VISION_MODEL
from tests.scripted import Gate, ScriptedBackend
from tests.speaking import sign

pytestmark = pytest.mark.slow

LARGER_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
WORDS = ("STOP", "EXIT", "OPEN", "SALE", "TAXI", "BANK", "MILK", "GOLD", "RAIN", "FISH")


def signs_and_table(folder, words, *more_rows):
    files = [folder / f"{word.lower()} (1).png" for word in words]
    for file, word in zip(files, words, strict=True):
        sign(word).save(file)
    lines = ["File;Expected", *(f"signs/{file.name};{word}" for file, word in zip(files, words, strict=True))]
    (table := folder / "signs.csv").write_text("\n".join([*lines, *more_rows]), "utf-8-sig")
    return [*files, table]


def start(page, files, prompt):
    tab = page.locator("#batch-tab")
    tab.locator("input[type=file]").set_input_files(files)
    expect(tab.locator("#batch-files .file")).to_have_count(len(files))
    tab.get_by_label("Prompt", exact=True).fill(prompt)
    tab.get_by_role("button", name="Run", exact=True).click()
    return tab


def downloaded(page, name):
    with page.expect_download() as started:
        page.get_by_role("button", name=name, exact=True).click()
    return Path(started.value.path()).read_text("utf-8")


def test_a_run_is_filtered_marked_opened_as_a_chat_and_deleted(scripted_app, visit, tmp_path):
    first, second = ScriptedBackend("test/a"), ScriptedBackend("test/b")
    second.say("<b>Halt</b>")
    (tmp_path / "secret.txt").write_text("Not uploaded")
    page = visit(scripted_app(first, second).url, tab="Batch")
    tab = start(page, signs_and_table(tmp_path, WORDS[:3], f"{tmp_path / 'secret.txt'};x"), "Read it")
    expect(tab.get_by_role("status")).to_have_text("2 rows failed")
    cases, scores = tab.locator(".cases tbody tr"), tab.locator(".standings td b")
    expect(scores).to_have_text(["100%", "67%"])
    expect(tab.locator(".conclusion")).to_contain_text("Too few cases to tell [a] from [b]")
    expect(tab.locator(".plot circle")).to_have_count(2)
    expect(tab.locator(".cases img")).to_have_count(3)
    expect(cases.last).to_contain_text("secret.txt did not come with the table")

    tab.get_by_label("Wrong 2").check()
    expect(cases).to_have_count(2)
    tab.get_by_label("Disagreements").check()
    expect(cases).to_have_count(1)
    cell = cases.locator("td").last
    expect(cell).to_contain_text("<b>Halt</b>")
    cell.get_by_role("button", name="Open as chat").click()
    expect(page.locator("#transcript .markdown")).to_have_text("<b>Halt</b>")
    expect(page.locator("#transcript .picture")).to_be_visible()

    page.get_by_role("tab", name="Batch").click()
    cell.get_by_role("button", name="Mark as right").click()
    expect(scores).to_have_text(["100%", "100%"])
    page.reload()
    page.get_by_role("tab", name="Batch").click()
    expect(cases.first).to_contain_text("Marked right")
    assert [row["mark"] for row in csv.DictReader(downloaded(page, "CSV").splitlines())][:2] == ["", "right"]

    tab.get_by_role("button", name="Delete", exact=True).click()
    tab.get_by_role("button", name="Delete for good?").click()
    expect(tab.get_by_label("Saved runs")).to_be_hidden()
    assert list((tmp_path / "runs").iterdir()) == []


def test_a_run_outlasts_its_tab_and_stops_resumes_and_turns_pages(scripted_app, visit, tmp_path):
    model, gate = ScriptedBackend(), Gate()
    model.say("First")
    model.say(gate)
    (table := tmp_path / "cases.csv").write_text("prompt\n" + "".join(f"Case {n}\n" for n in range(25)))
    app = scripted_app(model)
    start(page := visit(app.url, tab="Batch"), [table], "")
    gate.wait_until_reached()
    page.close()

    tab = visit(app.url, tab="Batch").locator("#batch-tab")
    expect(tab.get_by_role("status")).to_contain_text("1 of 25 rows")
    tab.get_by_role("button", name="Stop").click()
    expect(tab.get_by_role("status")).to_have_text("24 rows not run")
    tab.get_by_role("button", name="Resume").click()
    expect(tab.get_by_role("status")).to_have_text("Done")
    assert len(model.requests) == 26
    tab.get_by_role("button", name="Next").first.click()
    expect(tab.locator(".cases td > p")).to_have_text([f"You said: Case {n}" for n in range(20, 25)])


def test_a_visitor_has_no_tab(scripted_app, visit):
    page = visit(scripted_app(ScriptedBackend(), proxied=True).url)
    expect(page.get_by_role("tab", name="Chat")).to_be_visible()
    expect(page.get_by_role("tab", name="Batch")).to_have_count(0)


def test_two_real_models_are_scored_through_a_killed_server_and_the_report_stands_alone(visit, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = ["app.py", "-m", VISION_MODEL, "-m", LARGER_MODEL, "--port", port, "--data-dir", str(tmp_path)]
    with serving_process(*command) as server:
        page = visit(server.printed(r"http://127\.0\.0\.1:\d+"), tab="Batch")
        tab = start(page, signs_and_table(tmp_path, WORDS), "What word is written here?")
        expect(tab.locator("[data-grade=right]").first).to_be_visible(timeout=400_000)
        server.popen.send_signal(signal.SIGKILL)
        server.popen.wait()
    (file,) = tmp_path.glob("runs/*/rows.jsonl")
    before = file.read_text().splitlines()
    assert 0 < len(before) < 20

    with serving_process(*command) as server:
        server.printed(r"http://127\.0\.0\.1:\d+")
        page.reload()
        page.get_by_role("tab", name="Batch").click()
        tab.get_by_role("button", name="Resume").click()
        expect(tab.get_by_role("status")).to_have_text("Done", timeout=600_000)
        (report := tmp_path / "report.html").write_text(downloaded(page, "Download the report"), "utf-8")
    assert set(before) < set(after := file.read_text().splitlines())
    assert len(after) == 20
    assert sum(json.loads(line)["score"] for line in after) >= 16

    alone = visit(report.as_uri(), offline=True, java_script_enabled=False)
    expect(alone.locator(".standings tbody tr")).to_contain_text(["SmolVLM2-256M", "SmolVLM-500M"])
    assert [image.bounding_box()["width"] > 100 for image in alone.locator("img").all()] == [True] * 10
    alone.get_by_label("Failed").check()
    expect(alone.locator(".cases tbody tr:visible")).to_have_count(0)
