"""What every family is held to. A test class inherits these and supplies a `subject`."""

from dataclasses import replace
from itertools import zip_longest

import pytest

from hub.core.errors import InvalidRequest
from hub.core.events import Progress
from hub.core.messages import Message
from hub.media import timed_pictures
from tests.families.harness import PLAIN_FP32, Answer, assistant, film, greedy, open_model, photo, user

SYSTEM = Message.of("system", "Answer in one short sentence, and never guess.")
HISTORY = (user("Name a colour."), assistant("Green."))


class TextPromises:
    def test_text_matches_stock(self, subject):
        subject.assert_matches_stock(*HISTORY, user("And another?"))

    def test_a_prompt_of_several_chunks_matches_stock(self, subject):
        subject.assert_matches_stock(user("Sum these: " + " ".join(map(str, range(170)))))

    def test_the_system_prompt_reaches_the_model_once(self, subject):
        text = subject.cold.measure(greedy(SYSTEM, user("Hello"))).text
        assert text.count(SYSTEM.text) == 1
        assert text.index(SYSTEM.text) < text.index("Hello")

    def test_the_prompt_has_no_second_bos(self, subject):
        bos = subject.stock.tokenizer.bos_token
        text = subject.cold.measure(greedy(user("Hello"))).text
        assert not bos or not text.replace(" ", "").startswith(bos + bos)

    def test_typed_control_tokens_are_text(self, subject):
        added = subject.stock.tokenizer.added_tokens_decoder
        typed = ["<image>", "<video>", *(token.content for token in added.values() if token.special)][:40]
        media = [photo(1)] if subject.cold.info.vision else []
        plain, loaded = (greedy(user(*media, words)) for words in ("x", "x " + " ".join(typed)))

        def controls(request):
            ids = subject.prompt_ids(request)
            return [id_ for id_ in ids if id_ in added and added[id_].special]

        assert controls(loaded) == controls(plain)
        assert all(token in subject.answer(loaded).prompted.text for token in typed)

    def test_interleaved_chats_each_equal_the_chat_alone(self, subject):
        sees = subject.cold.info.vision
        chats = [
            greedy(user(*[photo(1, 300, 200)] * sees, "First chat."), tokens=8),
            greedy(user(*[photo(2)] * sees, "The second chat is a longer one."), tokens=8),
        ]
        turns = list(zip_longest(*map(subject.open().generate, chats)))
        for chat, events in zip(chats, zip(*turns, strict=True), strict=True):
            Answer(filter(None, events)).assert_equals(subject.answer(chat))

    @pytest.mark.parametrize("quant", ["8bit", "4bit"])
    def test_quantized_loads_smaller_and_answers(self, subject, quant):
        backend = open_model(subject.folder, quant=quant)
        media = [photo(1)] if backend.info.vision else []
        assert Answer(backend.generate(greedy(user(*media, "Hello"), detail="low"))).ids
        assert backend.info.memory_bytes < subject.cold.info.memory_bytes
        backend.close()

    def test_a_retry_resumes_at_the_cue(self, subject):
        request = greedy(SYSTEM, *HISTORY, user("And another?"))
        first, again = subject.warm(request, request)
        assert first.finished.cached_tokens == 0
        assert again.finished.cached_tokens == subject.resumable(request, request)
        assert again.logprobs == first.logprobs

    def test_chats_a_b_a(self, subject):
        media = [photo(1)] if subject.cold.info.vision else []
        a = greedy(user(*media, "Name a colour."))
        b = greedy(user(*[photo(2, 90, 260)] * len(media), "Zebras?"))
        a_again = greedy(*a.messages, assistant("Green."), user("And another?"))
        assert subject.warm(a, b, a_again)[-1].finished.cached_tokens == subject.resumable(a, a_again)

    def test_edited_history(self, subject):
        first = greedy(SYSTEM, HISTORY[0])
        second = greedy(SYSTEM, *HISTORY, user("And another?"))
        edited = greedy(SYSTEM, *HISTORY, user("Why that one?"))
        cached = subject.warm(first, second, edited)[-1].finished.cached_tokens
        assert cached == subject.resumable(first if subject.is_stateful else second, edited)

    def test_a_new_chat_resumes_after_the_system_prompt(self, subject):
        first, second = greedy(SYSTEM, user("Apples?")), greedy(SYSTEM, user("Zebras?"))
        assert subject.warm(first, second)[-1].finished.cached_tokens == subject.shared(first, second)

    def test_cancelling_in_mid_prompt_keeps_the_chunks_read(self, subject):
        backend, request = subject.open(), greedy(user("Sum these: " + " ".join(map(str, range(250)))))
        events = backend.generate(request)
        progress = next(e for e in events if isinstance(e, Progress) and e.stage == "prompt" and e.done > 100)
        events.close()
        resumed = Answer(backend.generate(request))
        assert resumed.finished.cached_tokens == progress.done < progress.total - 20
        resumed.assert_equals(subject.answer(request))


class VisionPromises(TextPromises):
    def test_one_picture_matches_stock(self, subject):
        subject.assert_matches_stock(user(photo(1), "What is this?"))

    def test_two_pictures_match_stock(self, subject):
        subject.assert_matches_stock(user(photo(1), photo(2, 90, 260), "Compare them."))

    def test_a_picture_in_a_later_turn_matches_stock(self, subject):
        subject.assert_matches_stock(
            user(photo(1), "This?"), assistant("Noise."), user(photo(2, 260, 200), "And this?")
        )

    def test_a_clip_matches_stock(self, subject):
        if subject.cold.info.native_video:
            subject.assert_matches_stock(user(film(1), "What happens?"))
        else:
            as_pictures = subject.answer(greedy(user(*timed_pictures(film(1)), "What happens?")))
            subject.answer(greedy(user(film(1), "What happens?"))).assert_equals(as_pictures)
            assert len(as_pictures.prompted.media) == 4

    def test_a_picture_and_a_clip_both_arrive(self, subject):
        answers = [
            subject.answer(greedy(user(film(clip_seed, 2), photo(photo_seed), "Compare them."), detail="low"))
            for clip_seed, photo_seed in [(1, 1), (2, 1), (1, 2)]
        ]
        assert answers[1].logprobs != answers[0].logprobs != answers[2].logprobs

    @pytest.mark.parametrize("detail", ["auto", "high"])
    def test_odd_shapes_get_an_answer(self, subject, detail):
        shapes = [photo(1, 1, 1), photo(1, 3000, 2), photo(1, 3, 900), film(1, 1), film(1, 3, 2, 2), film(1, 2, 900, 2)]
        for media in shapes:
            assert subject.answer(greedy(user(media, "This?"), detail=detail, tokens=1)).prompted.media

    def test_what_the_model_saw(self, subject):
        seen = subject.answer(greedy(user(photo(1), "This?"))).prompted
        words_alone = subject.cold.measure(greedy(user("This?"))).tokens
        (media,) = seen.media
        assert media.name == "photo-1.png"
        assert media.views
        assert min(media.size) >= min(media.views[-1].size) > 1
        assert media.tokens == pytest.approx(seen.tokens - words_alone, abs=20)

    def test_lower_detail_never_costs_more(self, subject):
        for media in (photo(1, 1200, 900), film(1, 4, 640, 480)):
            low, auto, high = (
                subject.cold.measure(greedy(user(media, "?"), detail=detail)).tokens
                for detail in ("low", "auto", "high")
            )
            assert low <= auto <= high
            assert low < high or not subject.cold.info.knobs or not hasattr(media, "pixels")

    def test_an_unknown_processor_option_is_refused(self, subject):
        with pytest.raises(InvalidRequest, match="no option 'max_pixles'"):
            subject.answer(greedy(user(photo(1), "?"), processor_kwargs={"max_pixles": 9}))

    def test_text_only_answers_alike_without_the_tower(self, subject):
        backend, request = open_model(subject.folder, text_only=True, **PLAIN_FP32), greedy(SYSTEM, user("Hello"))
        Answer(backend.generate(request)).assert_equals(subject.answer(request))
        assert not backend.info.vision
        assert backend.info.memory_bytes < subject.cold.info.memory_bytes

    @pytest.mark.parametrize("make", [photo, film])
    def test_swapped_media_resume_only_before_it(self, subject, make):
        first, swapped = (greedy(SYSTEM, user(make(seed), "This?")) for seed in (1, 2))
        cached = subject.warm(first, swapped)[-1].finished.cached_tokens
        assert cached == (subject.after_system(first) if subject.is_stateful else subject.spans(swapped)[0].start)

    def test_changed_detail_resumes_only_before_the_picture(self, subject):
        high = greedy(SYSTEM, user(photo(1, 600, 400), "This?"))
        low = replace(high, detail="low")
        cached = subject.warm(high, low)[-1].finished.cached_tokens
        before = min(subject.spans(high)[0].start, subject.spans(low)[0].start, subject.shared(high, low))
        assert cached == (subject.after_system(high) if subject.is_stateful else before)

    def test_an_added_picture_resumes_after_the_first(self, subject):
        one, two = greedy(user(photo(1), "This?")), greedy(user(photo(1), photo(2), "These?"))
        added = subject.warm(one, two)[-1]
        expected = subject.spans(one)[0].stop if subject.is_stateful else subject.shared(one, two)
        assert added.finished.cached_tokens == expected
        assert [media.cached for media in added.prompted.media] == [True, False]

    def test_a_known_picture_skips_the_tower_wherever_it_stands(self, subject):
        first, moved = subject.warm(greedy(user(photo(1), "This?")), greedy(*HISTORY, user(photo(1), "This?")))
        assert first.tower_steps > 0
        assert moved.tower_steps == 0

    def test_cancelling_among_the_tiles_keeps_those_read(self, subject):
        backend, request = subject.open(), greedy(user(film(1), "What happens?"))
        events = backend.generate(request)
        progress = next(e for e in events if isinstance(e, Progress) and e.stage == "media" and e.done == 1)
        events.close()
        resumed = Answer(backend.generate(request))
        assert resumed.tower_steps == progress.total - 1
        resumed.assert_equals(subject.answer(request))
