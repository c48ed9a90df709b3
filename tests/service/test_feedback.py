import io
from dataclasses import replace

import pytest
from PIL import Image as Pillow

from hub.batch.bundles import bundled_cases, unpack
from hub.chats import Setup
from hub.chats.archive import from_json, to_json
from hub.chats.feedback.files import as_files
from hub.chats.feedback.tally import tally_ratings, tally_votes
from hub.core.errors import Forbidden, InvalidRequest, StorageError, TooLarge
from hub.core.messages import Audio, Document, Frame, Message, Segment, Transcript
from hub.core.request import Sampling
from hub.core.settings import Defaults, Login
from hub.media import clip, picture, read_file
from hub.service import OWNER, Caller, feedback
from tests.chats.examples import answer, asked, noise, stream
from tests.judging import answered, rated, unzipped
from tests.scripted import ScriptedBackend
from tests.service.asking import OTHER_VISITOR, VISITOR


@pytest.fixture
def service(make_service):
    return make_service(ScriptedBackend(), feedback=True)


@pytest.fixture
def download(service, tmp_path):
    def rows_and_files():
        service.feedback.write_zip(OWNER, tmp_path / "feedback.zip")
        return unzipped(tmp_path / "feedback.zip")

    return rows_and_files


def vote(service, verdict, *models):
    chats = [answered("Which?", reply=f"{model} says", model=model) for model in models]
    service.feedback.vote(VISITOR, chats[0].id, [replace(chat, sealed=True) for chat in chats], verdict)


def test_it_is_off_unless_the_owner_turns_it_on(make_service, tmp_path):
    service = make_service(ScriptedBackend(), feedback_dataset="acme/feedback")
    with pytest.raises(Forbidden, match="takes no feedback"):
        rated(service, VISITOR)
    assert service.feedback.backup is None
    assert list(tmp_path.iterdir()) == []


def test_a_row_is_a_case_with_its_picture_and_says_nothing_of_who_sent_it(service, download):
    ada = Caller("user:ada", user="ada")
    rated(service, ada, text="One\u2028line\nor two? 東京")
    (row,), files = download()
    assert (row["prompt"], row["expected"], row["verdict"]) == ("One\u2028line\nor two? 東京", "A cat.", "good")
    assert Pillow.open(io.BytesIO(files[row["file"][0]])).tobytes() == noise(1).tobytes()
    assert '"ada"' not in str(row).replace("'", '"')
    assert rated(service, ada).visitor == row["visitor"] != rated(service, VISITOR).visitor


def test_a_batch_takes_the_download_as_cases(service, download, tmp_path):
    rated(service, VISITOR, "bad", text="One\u2028question")
    vote(service, "b", "x", "y")
    download()
    unpack(tmp_path / "feedback.zip", tmp_path / "cases")
    cases = bundled_cases(tmp_path / "cases", [])
    assert [(len(case.files), case.prompt, case.expected, case.problem) for case in cases] == [
        (1, "One\u2028question", "", ""),
        (0, "Which?", "y says", ""),
    ]


def test_a_change_of_mind_keeps_one_row_and_its_comment(service, download):
    chat = answered(picture(noise(1), "cat.png"), "What is it?")
    service.feedback.rate(VISITOR, chat, chat.current, "good")
    service.feedback.comment(VISITOR, chat.current, " Too short ")
    service.feedback.rate(VISITOR, chat, chat.current, "bad")
    (row,), files = download()
    assert (row["verdict"], row["comment"], row["expected"], list(files)) == ("bad", "Too short", None, row["file"])
    service.feedback.comment(VISITOR, chat.current, "", "A lynx.")
    assert download()[0][0]["expected"] == "A lynx."


def test_an_answer_that_is_cut_short_or_leans_on_earlier_turns_is_not_expected_of_others(service, download):
    follow_up, stopped = answered("What is it?"), asked("Go on")
    follow_up.add(Message.of("user", "Why?"))
    answer(follow_up, "Whiskers.")
    list(stopped.answer(Setup(model="m"), stream("Half")))
    for chat in (follow_up, stopped):
        service.feedback.rate(VISITOR, chat, chat.current, "good")
    rows, _ = download()
    assert [(row["prompt"], row["expected"]) for row in rows] == [("Why?", None), ("Go on", None)]
    assert [turn["text"] for turn in rows[0]["answers"][0]["history"]] == ["What is it?", "A cat.", "Why?"]


def test_every_kind_of_attachment_can_be_attached_again(service, download):
    frames = [Frame(0, Pillow.new("RGB", (32, 24), "red")), Frame(1.5, Pillow.new("RGB", (16, 12), "blue"))]
    memo = Audio("memo.wav", "memo", 0, 9, transcript=Transcript((Segment(4, 6, "Hello"),)))
    chat = answered(picture(noise(1), "cat.png"), clip(frames, "walk.mp4", 2), Document("notes.md", "Größe"), memo)
    service.feedback.rate(VISITOR, chat, chat.current, "good")
    (row,), files = download()
    photo, walk, notes, speech = (read_file(files[path], path)[0] for path in row["file"])
    assert photo.digest == chat.messages[0].parts[0].digest
    assert ([frame.seconds for frame in walk.frames], walk.duration) == ([0, 1.5], 2)
    assert (notes.text, speech.text.strip()) == ("Größe", "[0:04] Hello")


@pytest.mark.parametrize("size", [(8, 6), (2000, 1100)])
def test_a_picture_loses_its_metadata(size):
    pixels = Pillow.new("RGB", size)
    pixels.info = {"comment": b"at home", "icc_profile": b"at home"}
    ((_, content),) = as_files(picture(pixels, "photo.jpg"))
    stored = Pillow.open(io.BytesIO(content))
    assert (stored.size, stored.info.keys() & pixels.info.keys()) == (size, set())


def test_a_shared_picture_goes_with_the_last_entry_that_has_it(service, download, tmp_path):
    mine, theirs = rated(service, VISITOR, text="My secret"), rated(service, OTHER_VISITOR)
    service.feedback.remove(VISITOR, theirs.id)
    service.feedback.remove(VISITOR, mine.id)
    rows, files = download()
    assert ([row["id"] for row in rows], list(files)) == ([theirs.id], theirs.file)
    service.feedback.remove(OWNER, theirs.id)
    stored = (tmp_path / "feedback.sqlite").read_bytes()
    assert b"My secret" not in stored
    assert b"PNG" not in stored


def test_only_the_owner_reads_it(service, tmp_path):
    entry = rated(service, OTHER_VISITOR)
    assert service.feedback.entries(VISITOR, [entry.id]) == service.feedback.own(VISITOR) == []
    for read in (
        lambda: service.feedback.everyones(VISITOR),
        lambda: service.feedback.file(VISITOR, entry.file[0]),
        lambda: service.feedback.write_zip(VISITOR, tmp_path / "feedback.zip"),
    ):
        with pytest.raises(Forbidden, match="Only the owner"):
            read()


def test_bad_input_is_refused_and_keeps_nothing(service):
    chat = answered("Hi")
    with pytest.raises(InvalidRequest, match="good, bad"):
        service.feedback.rate(VISITOR, chat, chat.current, "tie")
    with pytest.raises(InvalidRequest, match="no answer to judge"):
        service.feedback.rate(VISITOR, chat, chat.path[0].id, "good")
    with pytest.raises(InvalidRequest, match="Rate the answer first"):
        service.feedback.comment(VISITOR, chat.current, "Hm")
    with pytest.raises(InvalidRequest, match="names are hidden"):
        service.feedback.vote(VISITOR, "pair", [chat, chat], "a")
    assert service.feedback.everyones(OWNER) == []


@pytest.mark.parametrize(
    ("limit", "words", "others_may"),
    [({"own_count": 1}, "Take one back", True), ({"total_count": 1}, "no room", False)],
)
def test_visitors_cannot_fill_the_disk(service, download, monkeypatch, limit, words, others_may):
    monkeypatch.setattr(feedback, "QUOTA", replace(feedback.QUOTA, **limit))
    rated(service, VISITOR)
    with pytest.raises(TooLarge, match=words):
        rated(service, VISITOR, seed=2)
    assert [len(kept) for kept in download()] == [1, 1]
    assert rated(service, OTHER_VISITOR if others_may else OWNER)


def test_tallies_join_a_models_names_and_a_pairs_orders(make_service, tmp_path):
    folder = str(tmp_path / "tuned")
    service = make_service(ScriptedBackend(folder), feedback=True)
    for caller, name, rating in ((OWNER, folder, "good"), (VISITOR, "tuned", "bad")):
        chat = answered("Hi", model=name)
        service.feedback.rate(caller, chat, chat.current, rating)
    vote(service, "a", "x", "y")
    vote(service, "b", "y", "x")
    vote(service, "tie", "y", "x")
    summaries = service.feedback.everyones(OWNER)
    assert tally_ratings(summaries) == {"tuned": {"good": 1, "bad": 1}}
    assert tally_votes(summaries) == {("x", "y"): {"a": 2, "tie": 1}}
    entries = service.feedback.entries(OWNER, [summary.id for summary in summaries[:3]])
    assert [entry.expected for entry in entries] == [None, "x says", "x says"]


def test_a_row_has_the_settings_that_the_demo_imposed(make_service):
    locks = {"defaults": Defaults(sampling=Sampling(temperature=0.2)), "locked": frozenset({"system_prompt"})}
    service = make_service(ScriptedBackend(), feedback=True, system_prompt="Be kind.", **locks)
    setup = rated(service, VISITOR).answers[0].setup
    assert (setup.system, setup.sampling.temperature) == ("Be kind.", 0.2)


def test_a_row_has_the_reasoning_that_a_previewed_demo_imposed(make_service):
    service = make_service(ScriptedBackend(thinking_switch=True), feedback=True)
    list(service.load(OWNER, service.spec("test/scripted")))
    service.demo.preview(OWNER, replace(service.settings, defaults=Defaults(thinking=False)))
    assert rated(service, service.demo.playing(OWNER)).answers[0].setup.thinking is False
    assert rated(service, VISITOR).answers[0].setup.thinking is None


def test_a_rating_takes_a_login_where_the_app_has_them(make_service):
    service = make_service(ScriptedBackend(), feedback=True, auth=(Login("ada", "secret"),))
    with pytest.raises(Forbidden, match="log in"):
        rated(service, VISITOR)
    assert rated(service, Caller("user:ada", user="ada")).verdict == "good"


def test_a_picture_past_jpegs_width_is_kept_whole():
    ((_, content),) = as_files(picture(Pillow.new("RGB", (70_000, 31)), "strip.png"))
    assert Pillow.open(io.BytesIO(content)).size == (70_000, 31)


@pytest.mark.parametrize(("width", "gap", "count"), [(17_000, 1, 2), (8, 20_000, 2), (8, 1e9, 256)])
def test_a_clip_past_webps_width_or_length_keeps_its_frames(width, gap, count):
    colours = ("red", "blue")
    frames = [Frame(gap * place, Pillow.new("RGB", (width, 4), colours[place % 2])) for place in range(count)]
    ((_, content),) = as_files(clip(frames, "camera.mp4", gap * count))
    assert Pillow.open(io.BytesIO(content)).n_frames == count


def test_an_imported_chat_is_marked_since_anyone_can_write_one(service):
    chat = from_json(to_json(answered("Hi")).encode(), "chat.json", 0)
    service.feedback.rate(VISITOR, chat, chat.current, "bad")
    assert service.feedback.given(VISITOR, chat.current).imported
    assert not rated(service, VISITOR).imported


def test_a_damaged_file_is_named_to_the_owner_alone(service, tmp_path):
    (tmp_path / "feedback.sqlite").write_text("not a database" * 20)
    with pytest.raises(StorageError, match=r"feedback\.sqlite"):
        rated(service, OWNER)
    with pytest.raises(StorageError, match=r"read\. Tell the owner\.$"):
        rated(service, VISITOR)
