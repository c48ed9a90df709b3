"""The published configs, processor settings and templates together, at the sizes of picture that people send."""

from dataclasses import replace

import pytest

from hub.core.request import Sampling
from tests.conformance.published import MODEL_FILES, TEXT, VISION, shrunk
from tests.families.harness import Answer, Subject, film, greedy, open_model, photo, user

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not MODEL_FILES.is_dir(), reason="../shared/model-files is not here"),
]


@pytest.fixture(scope="module", params=VISION + TEXT)
def subject(request, tmp_path_factory):
    return Subject(shrunk(request.param, tmp_path_factory.mktemp("published") / request.param))


def test_it_matches_stock(subject):
    for media in ([photo(1, 320, 240)], [film(1, 2, 160, 120)]) if subject.cold.info.vision else ([],):
        subject.assert_matches_stock(user(*media, "What is this?"), tokens=2)


def test_it_answers_in_4_bits_with_its_own_sampling_and_an_exact_head(subject):
    backend = open_model(subject.folder, quant="4bit")
    media = [photo(1, 640, 480)] if backend.info.vision else []
    request = replace(greedy(user(*media, "Hello"), detail="low"), sampling=Sampling(max_tokens=2, seed=0))
    assert Answer(backend.generate(request)).ids
    assert backend.info.precision == "4-bit"
    assert backend.info.memory_bytes > subject.stock.model.get_output_embeddings().weight.numel() * 2
    backend.close()


def test_low_detail_leaves_a_picture_to_see_and_auto_keeps_its_budget(subject):
    if not subject.cold.info.vision:
        pytest.skip("a text model")
    low, auto = (subject.cold.measure(greedy(user(photo(1, 1024, 768), "?"), detail=d)) for d in ("low", "auto"))
    assert min(low.media[0].size) >= 160
    assert low.tokens < auto.tokens
    assert auto.media[0].tokens <= 256
