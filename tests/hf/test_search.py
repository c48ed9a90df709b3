import pytest

from hub.core.errors import Busy
from hub.hf import parse_model
from hub.hf.search import Listing, Query, look_up, search

VISION = {"pipeline_tag": "image-text-to-text"}


@pytest.fixture
def stocked(stand_in):
    publish = stand_in.models.publish
    for size in range(1, 11):
        publish(f"acme/chat-{size}b", {}, parameters=size * 10**9, downloads=100 - size, likes=size)
    publish("acme/eyes", {}, parameters=2 * 10**9, downloads=500, readers={"x"}, tags=["license:mit"], **VISION)
    publish("acme/reader", {}, downloads=95, tags=["ocr"], trendingScore=9, **VISION)
    publish("acme/chat-GGUF", {}, tags=["gguf"], gguf={"total": 7, "architecture": "llama", "context_length": 8192})
    publish("acme/embedder", {}, downloads=999, pipeline_tag="sentence-similarity")
    return stand_in


@pytest.mark.parametrize(
    ("query", "names"),
    [
        (Query(limit=3), ["eyes", "chat-1b", "chat-2b"]),
        (Query(text=" CHAT-1 "), ["chat-1b", "chat-10b"]),
        (Query(kind="vision"), ["eyes", "reader"]),
        (Query(kind="ocr"), ["reader"]),
        (Query(kind="gguf"), ["chat-GGUF"]),
        (Query(kind="text", max_parameters=2 * 10**9), ["chat-1b", "chat-2b"]),
        (Query(order="trending", limit=1), ["reader"]),
        (Query(order="likes", limit=9), [f"chat-{size}b" for size in range(10, 1, -1)]),
        (Query(text="a&sort=likes"), []),
    ],
)
def test_queries_across_pages(stocked, query, names):
    assert [listing.name.removeprefix("acme/") for listing in search(query)] == names


def test_what_the_hub_says_of_a_model(stocked):
    assert look_up(parse_model("acme/eyes")) == Listing(
        name="acme/eyes", kind="vision", parameters=2 * 10**9, downloads=500, likes=0, gated=True, license="mit"
    )
    packed = look_up(parse_model("acme/chat-GGUF"))
    assert (packed.kind, packed.parameters, packed.context_length) == ("gguf", 7, 8192)


def test_a_rate_limit_is_reported_and_not_slept_through(stocked):
    stocked.limit_rate(300)
    with pytest.raises(Busy) as refusal:
        search(Query())
    assert refusal.value.retry_after == 300
    assert len(stocked.calls) == 1
