import pytest
from PIL import Image

from hub.media import picture
from tests.families.harness import Subject, greedy, user
from tests.tiny import checkpoint


@pytest.mark.parametrize("size", [(1, 300_000), (300_000, 2)])
def test_a_thread_of_a_picture_reaches_the_processor_small(size, monkeypatch):
    subject, given = Subject(checkpoint("qwen3_vl")), []
    images = subject.stock.processor.image_processor
    preprocess = images.preprocess
    monkeypatch.setattr(images, "preprocess", lambda each, **how: given.append(each) or preprocess(each, **how))
    assert subject.answer(greedy(user(picture(Image.new("RGB", size), "thread.png"), "What?"), detail="auto")).ids
    (((padded,),),) = given
    assert padded.width * padded.height < 10**6
