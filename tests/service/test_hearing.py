"""What a model gets of sound and of a timeline, and what the user is told."""

from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from hub.chats import Conversation, Setup
from hub.chats.archive import from_json, to_json
from hub.chats.sqlite_store import SqliteChatStore
from hub.chats.transcript import to_markdown
from hub.core.errors import Busy, Forbidden, TooLarge
from hub.core.events import Notice
from hub.core.generators import drain
from hub.core.messages import Document, Image, Message, Scene, Segment, Text, Transcript, Video, with_transcript
from hub.core.request import Request
from hub.core.settings import VisitorLimits
from hub.media import ReadOptions, read_file
from hub.service import API_CLIENT, OWNER, Caller
from tests.real_models import SPEECH_MODEL
from tests.scripted import Gate, ScriptedBackend, scripted_service
from tests.speaking import ENGLISH, film, music, recording, sign, track

VISITOR = Caller("browser:a")
CLIP = film([(0, sign("ONE")), (4, sign("TWO"))], 8, [(3, ENGLISH[1])])
MEMO = recording(track(5, [(1, ENGLISH[1])]))


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def started(vision=True, **settings):
            backend = ScriptedBackend(vision=vision)
            return stack.enter_context(closing(scripted_service(backend, data_dir=tmp_path, **settings))), backend

        yield started


def ask(service, *parts, caller=OWNER, **options):
    """The answer's notices."""
    request = Request((Message.of("user", *parts),), **options)
    return [e.text for e in service.generate(caller, service.spec("test/scripted"), request) if isinstance(e, Notice)]


def saying(data, *segments, **options):
    (part,) = read_file(data, "a.mp4", **options)
    audio = part.audio if isinstance(part, Video) else part
    return with_transcript(part, {audio.digest: Transcript(tuple(Segment(*segment) for segment in segments))})


def got(backend):
    return backend.requests[-1].messages[-1].parts


def test_speech_goes_between_the_frames_and_is_saved_with_the_chat(start, tmp_path):
    service, backend = start(speech_model=SPEECH_MODEL)
    chat = Conversation()
    chat.add(Message.of("user", *read_file(CLIP, "a.mp4"), "What is said?"))
    list(service.chat(OWNER, chat, Setup(model="test/scripted")))
    kinds = ["picture" if isinstance(part, Image) else ENGLISH[1] in part.text for part in got(backend)]
    assert [kind for kind in kinds if kind] == ["picture", True, "picture", True]
    assert chat.path[1].answer.notices == ()

    (transcript,) = (audio.transcript for audio in chat.messages[0].sounds)
    store = SqliteChatStore(tmp_path / "chats.sqlite")
    for reopened in (store.open("", chat.id), from_json(to_json(chat).encode(), "a.json", 10**8)):
        assert reopened.messages[0].sounds[0].transcript == transcript
    assert [found.id for found in store.search("", "blue folder")] == [chat.id]
    assert f"[0:02] {ENGLISH[1]}" in to_markdown(chat)


def test_a_text_model_hears_a_clip_and_says_that_it_does_not_see_it(start):
    service, backend = start(vision=False)
    (notice,) = ask(service, saying(CLIP, (63, 65, "Hello."), vision=False), "What is said?")
    assert "without its picture" in notice
    assert got(backend) == (Document("a.mp4 (transcript)", "[1:03] Hello."), Text("What is said?"))


def test_a_short_recording_alone_is_the_message(start):
    service, backend = start()
    ask(service, saying(MEMO, (1, 2, "Hello."), (2, 3, "Who are you?")))
    assert got(backend) == (Text("Hello. Who are you?"),)


def test_speech_that_outgrows_the_context_is_cut_to_passages(start):
    service, backend = start()
    segments = [(i, i + 1, "The vault opens with a heron." if i == 700 else f"Filler number {i}.") for i in range(2000)]
    (notice,) = ask(service, saying(CLIP, *segments), "What opens the vault?", trim=True)
    assert "passages of a.mp4 (transcript)" in notice
    assert "[11:40] The vault opens" in got(backend)[0].text
    (video,) = backend.requests[-1].media
    assert (video.audio, video.footage) == (None, None)


def test_sound_that_is_not_heard_has_a_notice_and_a_recording_is_refused(start):
    service, backend = start(speech_model="none")
    assert ask(service, *read_file(CLIP, "a.mp4"), "?") == [
        "The sound of a.mp4 was not heard. Speech is not transcribed here: --speech-model is none."
    ]
    assert isinstance(got(backend)[0], Video)
    with pytest.raises(Forbidden, match="--speech-model is none"):
        ask(service, *read_file(MEMO), "?")


@pytest.mark.parametrize("caller", [VISITOR, API_CLIENT])
def test_neither_a_visitor_nor_the_api_starts_the_download(start, stand_in, caller):
    service, _ = start()
    (notice,) = ask(service, *read_file(CLIP, "a.mp4"), "?", caller=caller)
    assert "not heard" in notice
    assert f"lenshub pull {service.speech_model}" in notice
    assert "Music and other sounds" in ask(service, *read_file(recording(music(3))), "?", caller=caller)[0]
    assert "was not found on the Hub" in ask(service, *read_file(CLIP), "?")[0]


def test_a_visitor_has_a_limit_on_sound(start):
    service, _ = start(visitor=VisitorLimits(sound_minutes=1))
    long = recording(track(70))
    with pytest.raises(TooLarge, match=r"a\.wav has 1:10 of sound, past the limit for visitors of 1 minute"):
        service.files.read_file(VISITOR, long, "a.wav")
    assert service.files.read_file(VISITOR, long, options=ReadOptions(start=20))[0].end == 70
    (video,) = read_file(CLIP)
    assert "past the limit" in ask(service, replace(video, audio=read_file(long)[0]), "?", caller=VISITOR)[0]


def test_a_question_about_a_long_clip_gets_the_scenes_that_match_its_timeline(start):
    service, backend = start()
    video = saying(film([(0, sign("A"))], 100, [], fps=1), (5, 7, "Hello."), (42, 44, "Look out!"))
    scenes = [
        Scene(0, 40, "A video of a room.", "Hello."),
        Scene(40, 50, "Two lions.", "Look out!"),
        Scene(50, 100, "A bus."),
    ]
    service.timelines.keep(OWNER, video.footage, scenes)

    for question in ("When does a lion appear in the video?", "What happens at 0:44?", "And at 44 seconds?"):
        assert ask(service, video, question, detail="low")[0].endswith("matches what was asked: 0:40 to 0:50.")
        text = "".join(part.text for part in got(backend) if isinstance(part, Text))
        assert [part.name for part in backend.requests[-1].media] == [f"a.mp4 at 0:{s}" for s in (41, 45, 48)]
        assert ("Look out!" in text, "Hello." in text, "From 0:40 to 0:50: Two lions." in text) == (True, False, True)
    assert ask(service, video, "Summarize it.") == []
    assert "From 0:50 to 1:40: A bus." in got(backend)[-2].text
    assert ask(service, video, "When does a lion appear?", caller=VISITOR) == []


def test_a_timeline_is_held_to_the_time_range_and_one_of_a_part_is_not_the_whole(start):
    service, backend = start()
    data = film([(0, sign("A"))], 100, fps=1)
    whole, late = (read_file(data, "a.mp4", ReadOptions(start=second))[0] for second in (0, 45))
    service.timelines.keep(OWNER, late.footage, [Scene(45, 100, "A lion.")])
    assert ask(service, whole, "A lion?") == []

    service.timelines.keep(OWNER, whole.footage, [Scene(0, 50, "A lion."), Scene(50, 100, "A bus.")])
    service.timelines.keep(OWNER, late.footage, [Scene(45, 100, "A lion.")])
    assert ask(service, whole, "A lion?")[0].endswith("0:00 to 0:50.")
    assert ask(service, late, "A lion?")[0].endswith("0:45 to 0:50.")
    assert all(45 <= frame.seconds < 50 for frame in backend.requests[-1].media[0].frames)

    asked = (Message.of("user", whole, "A lion?"), Message.of("user", saying(MEMO, (1, 2, "Where is the bus?"))))
    events = service.generate(OWNER, service.spec("test/scripted"), Request(asked))
    assert next(event for event in events if isinstance(event, Notice)).text.endswith("0:50 to 1:40.")


def test_at_high_detail_a_clip_with_speech_stays_a_clip(start):
    service, backend = start()
    ask(service, saying(CLIP, (3, 5, "Hello.")), "?", detail="high")
    assert [type(part) for part in got(backend)[:2]] == [Video, Document]


def test_a_correction_holds_for_a_later_copy_of_the_file(start):
    service, backend = start()
    heard = saying(MEMO, (1, 2, "Lunch."))
    mended = replace(heard, transcript=Transcript((Segment(1, 2, "Launch."),), corrected=True))
    ask(service, mended, heard, "?")
    assert [part.text for part in got(backend)] == ["[0:01] Launch.", "[0:01] Launch.", "?"]


def test_each_new_transcription_is_one_of_a_visitors_requests(start):
    service, _ = start(visitor=VisitorLimits(per_minute=1))
    (first,), (second,) = (read_file(recording(track(seconds))) for seconds in (1, 2))
    assert drain(service.transcribe(VISITOR, first)) is drain(service.transcribe(VISITOR, first))
    with pytest.raises(Busy, match="limit of 1 a minute"):
        drain(service.transcribe(VISITOR, second))


def test_a_live_answer_gives_way_to_any_other(start):
    service, backend = start()
    spec, request = service.spec("test/scripted"), Request((Message.of("user", "Hi"),))
    backend.say("A", Gate())
    backend.say("B", gate := Gate())
    live, other = service.generate(OWNER, spec, request, yielding=True), service.generate(VISITOR, spec, request)
    for events in (live, other):
        next(event for event in events if hasattr(event, "tokens"))
    for paused in (live, service.generate(OWNER, spec, request, yielding=True)):
        with pytest.raises(Busy, match="Paused"):
            drain(paused)
    gate.open()
    drain(other)
    drain(service.generate(OWNER, spec, request, yielding=True))
    assert len(backend.requests) == 3
