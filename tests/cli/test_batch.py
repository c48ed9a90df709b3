import asyncio
import collections
import csv
import json
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from hub.batch.answering import SharedClock
from hub.cli import main
from hub.core.errors import OutOfMemory
from hub.core.events import Notice
from tests.backends.engine_server import MODEL, EngineServer
from tests.loopback import listening, wait_until
from tests.media.files import text_pdf
from tests.processes import serving_process
from tests.real_models import TEXT_MODEL
from tests.scripted import Gate, ScriptedBackend, scripted_service
from tests.speaking import sign

A, B = "test/a", "test/b"
# A shell's background job, and so its children, would ignore Ctrl-C.
INTERRUPTIBLE = "import hub.cli, signal as s, sys; s.signal(s.SIGINT, s.default_int_handler); sys.exit(hub.cli.main())"


@pytest.fixture
def models(monkeypatch, tmp_path):
    """Both echo the prompt and the pictures' names. The folder for the files is the current one."""
    both = ScriptedBackend(A), ScriptedBackend(B)

    @contextmanager
    def scheduled_service(settings):
        with closing(scripted_service(*both, data_dir=tmp_path, models=())) as service:
            yield service

    monkeypatch.setattr("hub.cli.batch.scheduled_service", scheduled_service)
    monkeypatch.chdir(tmp_path)
    return both


@pytest.fixture
def pictures(tmp_path):
    (tmp_path / "pics").mkdir()
    for name in ("cat", "dog", "owl"):
        sign(name, size=(32, 24)).save(tmp_path / f"pics/{name}.png")
    return tmp_path / "pics"


def batch(*arguments):
    return main(["batch", *map(str, arguments)])


def rows(path="out.jsonl"):
    with open(path, encoding="utf-8", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file) if str(path).endswith(".csv") else map(json.loads, file))


def column(name, path="out.jsonl"):
    return [row[name] for row in rows(path)]


def test_each_case_meets_each_candidate_and_they_take_turns_in_memory(models, pictures, tmp_path, capsys):
    (tmp_path / "cases.csv").write_text("file,prompt,expected\npics/cat.png,What?,CAT\n,Say owl,dog\n,Free,\n")
    models[1].say("No idea")
    assert batch("cases.csv", "-m", A, "-m", B, "-o", "out.jsonl") == 0
    assert [(row["file"], row["model"], row["answer"], row["score"]) for row in rows()] == [
        ("pics/cat.png", A, "You said: What? [cat.png]", 1),
        ("pics/cat.png", B, "No idea", 0),
        *[("", model, "You said: Say owl", 0) for model in (A, B)],
        *[("", model, "You said: Free", None) for model in (A, B)],
    ]
    assert [(model.closings, model.loads[0].cache_bytes) for model in models] == [(1, 0), (1, 0)]
    summary = capsys.readouterr().out.splitlines()
    assert summary[1].split()[:8] == ["a", "50%", "9%", "to", "91%", "2", "of", "3"]
    assert summary[3].startswith("Too few cases to tell [a] from [b]: of 2 cases, the first is better in 1")


def test_prompts_are_candidates_on_one_load_and_a_clear_lead_is_called(models, tmp_path, capsys):
    (tmp_path / "cases.csv").write_text("prompt,expected\n" + "".join(f"{n},{n} please\n" for n in range(6)))
    assert batch("cases.csv", "-m", A, "-p", "{prompt} now", "-p", "{prompt} please", "-o", "out.jsonl") == 0
    assert column("prompt")[:2] == ["0 now", "0 please"]
    assert len(models[0].loads) == 1
    assert "[a, prompt 2] beats [a, prompt 1]: of 6 cases, it is better in 6" in capsys.readouterr().out


@pytest.mark.parametrize("out", ["pics/out.jsonl", "pics/out.csv"])
def test_a_second_run_does_only_what_failed_or_changed(models, pictures, out, capsys):
    def asked(*more):
        models[0].requests.clear()
        status = batch("pics", "-m", A, "-o", out, *more)
        return status, [request.media[0].name for request in models[0].requests]

    models[0].say(OutOfMemory("No room."))
    models[0].say(RuntimeError("a bug"))
    assert asked() == (1, ["cat.png", "dog.png", "owl.png"])
    assert [error[:9] for error in column("error", out)] == ["No room.", "It failed", ""]
    assert asked() == (0, ["cat.png", "dog.png"])
    assert asked() == (0, [])
    sign("other", size=(32, 24)).save(pictures / "dog.png")
    sign("ant", size=(32, 24)).save(pictures / "ant.png")
    assert asked() == (0, ["ant.png", "dog.png"])
    assert column("file", out) == [f"pics/{name}.png" for name in ("ant", "cat", "dog", "owl")]
    for changed in (["-n", 2], ["-p", "Hm?"], ["--quant", "4bit"], ["--system", "Be brief"], ["--detail", "low"]):
        assert len(asked(*changed)[1]) == len(rows(out)) == 4
    assert f"4 rows of other files or settings will move to {out}.old.jsonl" in capsys.readouterr().err
    assert asked() == (0, [])


def test_other_weights_under_the_same_name_are_noticed_and_the_earlier_answers_kept(models, tmp_path):
    (tmp_path / A).mkdir(parents=True)
    (tmp_path / "cases.csv").write_text("prompt\nHi")
    models[0].say("Before")
    for changed, requests in (("model.safetensors", 1), ("notes.txt", 1), ("config.json", 2), (".DS_Store", 2)):
        (tmp_path / A / changed).touch()
        assert batch("cases.csv", "-m", A, "-o", "out.jsonl") == 0
        assert len(models[0].requests) == requests
    assert (column("answer"), column("answer", "out.jsonl.old.jsonl")) == (["You said: Hi"], ["Before"])


def test_another_base_under_an_adapter_is_noticed(models, tmp_path):
    for folder in (A, "base"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / A / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": str(tmp_path / "base")}))
    (tmp_path / "cases.csv").write_text("prompt\nHi")
    for changed, requests in (("model.safetensors", 1), ("notes.txt", 1), ("config.json", 2)):
        (tmp_path / "base" / changed).touch()
        assert batch("cases.csv", "-m", A, "-o", "out.jsonl") == 0
        assert len(models[0].requests) == requests


def test_a_mark_that_is_saved_during_a_run_is_kept(models, pictures, tmp_path):
    models[0].say("First")
    models[0].say(gate := Gate())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(batch, "pics", "-m", A, "-o", "out.jsonl")
        gate.wait_until_reached()
        (tmp_path / "out.jsonl").write_text(json.dumps(rows()[0] | {"mark": "wrong"}))
        gate.open()
        assert running.result() == 0
    assert column("score") == [0, None, None]


def test_answers_are_scored_anew_and_a_spreadsheets_edits_are_kept(models, tmp_path):
    (tmp_path / "cases.csv").write_text("prompt,expected\n=1+1,no\nb,no\n")
    batch("cases.csv", "-m", A, "-o", "out.csv")
    first, second = rows("out.csv")
    assert first["prompt"] == "'=1+1"
    edited = [first | {"My note": "fine"}, second | {"mark": "Right", "seconds": "0,5"}]
    with (tmp_path / "out.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*first, "My note"], delimiter=";")
        writer.writeheader()
        writer.writerows(edited)
    (tmp_path / "cases.csv").write_text("prompt,expected\n=1+1,said\nb,no\n")
    assert batch("cases.csv", "-m", A, "-o", "out.csv") == 0
    assert [(row["score"], row["My note"]) for row in rows("out.csv")] == [("1.0", "fine"), ("1.0", "")]
    assert len(models[0].requests) == 2


def test_a_bad_case_or_candidate_costs_only_its_rows(models, pictures, capsys):
    (pictures / "cut.png").write_bytes((pictures / "cat.png").read_bytes()[:60])
    (pictures / "report.pdf").write_bytes(text_pdf("The total is 12."))
    assert batch("pics", "gone.png", "-m", "test/none", "-m", A, "-o", "out.jsonl") == 1
    assert set(column("error")[::2]) == {"There is no model named test/none."}
    assert [row["file"] for row in rows()[1::2] if row["error"]] == ["pics/cut.png", "gone.png"]
    assert "case 2, a: cut.png is cut off or damaged" in capsys.readouterr().err


def test_what_was_cut_is_in_the_row_and_said(models, pictures, capsys):
    models[0].say(Notice("No sound."), "one", " two")
    batch("pics/cat.png", "-m", A, "-n", 1, "-o", "out.jsonl")
    assert column("notes") == ["No sound. The answer is cut off at the token limit."]
    assert "See the notes column of 1 row" in capsys.readouterr().err


def test_a_schema_makes_a_spreadsheet_and_scores_each_field(models, tmp_path, capsys):
    schema = {"properties": {"total": {}, "model": {}, "shop": {"properties": {"name": {}}}}}
    (tmp_path / "schema.json").write_text(json.dumps(schema), "utf-8-sig")
    (tmp_path / "cases.jsonl").write_text('{"prompt": "Read", "expected": {"total": -3.5, "shop": {"name": "Inn"}}}')
    models[0].say('{"total": -3.5, "model": "X1", "shop": {"name": "=cmd"}}')
    assert batch("cases.jsonl", "-m", A, "--schema", "schema.json", "-o", "out.csv") == 0
    names = ("total", "model", "answer.model", "shop.name", "score", "wrong_fields")
    assert [column(name, "out.csv")[0] for name in names] == ["-3.5", A, "X1", "'=cmd", "0.5", "shop.name"]
    assert models[0].requests[0].schema == schema
    assert "a: total 100%, shop.name 0%" in capsys.readouterr().out


def test_captions_replace_none_unasked(models, pictures, capsys):
    (pictures / "cat.txt").write_text("Mine")
    sign("owl").save(pictures / "owl.jpg")
    command = ["pics", "-m", A, "-p", "Caption", "--captions", "-o", "out.jsonl"]
    assert batch(*command) == 0
    captions = {file.stem: file.read_text() for file in pictures.glob("*.txt")}
    assert captions == {"cat": "Mine", "dog": "You said: Caption [dog.png]\n", "owl": "You said: Caption [owl.jpg]\n"}
    said = capsys.readouterr().err
    assert "--overwrite replaces" in said
    assert "Case 4 would share owl.txt with case 3" in said
    assert batch(*command, "--overwrite") == 0
    assert (pictures / "cat.txt").read_text() == "You said: Caption [cat.png]\n"
    assert len(models[0].requests) == 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "out.txt"], "End its name with .jsonl, .csv"),
        (["-o", "mine.csv"], "mine.csv is no result of a batch"),
        (["--captions", "-m", B], "takes one model"),
        (["--temperature", "9"], "temperature must be between"),
        (["--schema", "{oops"], "The schema is not JSON"),
        (["--candidate", '{"precision": "4bit"}'], "takes texts for model, quant"),
        (["--candidate", '{"quant": "3bit"}'], "quant takes none, 8bit, 4bit"),
    ],
)
def test_a_bad_command_is_refused_before_any_work(models, pictures, tmp_path, capsys, arguments, cause):
    (tmp_path / "mine.csv").write_text(mine := "file,prompt\na,b\nc,d\n")
    assert batch("pics", "-m", A, "-o", "out.jsonl", *arguments) == 1
    assert cause in capsys.readouterr().err
    assert (models[0].loads, (tmp_path / "mine.csv").read_text()) == ([], mine)


def test_the_report_keeps_text_as_text_and_needs_no_other_file(models, pictures, tmp_path):
    assert batch("pics", "-m", A, "-p", "<script>x</script>", "-o", "out.jsonl", "--report", "report.html") == 0
    report = (tmp_path / "report.html").read_text()
    assert "You said: &lt;script&gt;x&lt;/script&gt; [owl.png]" in report
    assert "<script" not in report
    assert report.count("src=") == report.count('src="data:image/jpeg') == 3


def test_a_remote_engine_gets_cases_together(tmp_path):
    server, together = EngineServer(), asyncio.Barrier(4)

    async def app(scope, receive, send):
        if scope.get("path", "").endswith("completions"):
            await asyncio.wait_for(together.wait(), 60)
        await server.app(scope, receive, send)

    (tmp_path / "cases.csv").write_text("prompt,expected\n" + "Hello,hi\n" * 8)
    with listening(app) as url:
        candidate = json.dumps({"engine": f"{url}/v1"})
        options = ["--candidate", candidate, "--concurrency", 4, "-n", 9, "-o", tmp_path / "out.jsonl"]
        assert batch(tmp_path / "cases.csv", *options) == 0
    assert [(row["model"], row["score"]) for row in rows(tmp_path / "out.jsonl")] == [(MODEL, 1)] * 8


def test_a_shared_clock_splits_each_second_among_those_under_way():
    clock = SharedClock(iter([0, 0, 1, 5, 8]).__next__)
    first, second = clock.join(1), clock.join(1)
    assert (clock.join(-1) - first, clock.join(-1) - second) == (1 + 2, 2 + 3)


def test_two_runs_do_not_write_one_file(models, pictures, capsys):
    models[0].say(gate := Gate(), "Done")
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(batch, "pics", "-m", A, "-o", "out.jsonl")
        gate.wait_until_reached()
        second = batch("pics", "-m", B, "-o", "out.jsonl")
        gate.open()
        assert (first.result(), second) == (0, 1)
    assert "Another run is writing out.jsonl" in capsys.readouterr().err
    assert column("model") == [A] * 3


@pytest.mark.slow
def test_ten_thousand_answers_are_not_held_in_memory(models, tmp_path):
    def peak(count):
        models[0].requests = collections.deque(maxlen=1)
        for _ in range(count):
            models[0].say(answer)
        (tmp_path / "cases.csv").write_text("prompt,expected\n" + "".join(f"{n},x\n" for n in range(count)))
        tracemalloc.start()
        try:
            assert batch("cases.csv", "-m", A, "--concurrency", 4, "-o", f"{count}.jsonl") == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    answer = "x" * 5000
    assert peak(10_000) - peak(1000) < 9000 * len(answer) / 4
    assert len(rows("10000.jsonl")) == 10_000


@pytest.mark.slow
def test_a_real_model_loses_no_row_to_ctrl_c_or_a_kill(tmp_path):
    cities = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Germany": "Berlin"}
    lines = [f"What is the capital of {land}? ({n}),{city}\n" for n in range(15) for land, city in cities.items()]
    (tmp_path / "cases.csv").write_text("prompt,expected\n" + "".join(lines))
    out, kept = tmp_path / "out.jsonl", []
    command = [
        "-c",
        INTERRUPTIBLE,
        "batch",
        str(tmp_path / "cases.csv"),
        "-m",
        TEXT_MODEL,
        "-n",
        "24",
        "-o",
        str(out),
    ]
    for ending, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL), (None, 0)):
        with serving_process(*command) as process:
            if ending:
                wait_until(lambda kept=kept: out.exists() and out.read_text().count("\n") > len(kept), 300)
                process.popen.send_signal(ending)
            assert process.popen.wait(300) == status, process.output
        assert all(row in rows(out) for row in kept)
        assert len(kept) < len(rows(out))
        kept = rows(out)
    assert column("case", out) == list(range(1, 61))
    assert sum(column("score", out)) >= 45
