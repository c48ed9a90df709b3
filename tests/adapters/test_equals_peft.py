"""In float32, an adapter gives the log-probabilities that peft gives with it."""

import copy

import pytest
import transformers as tf
from safetensors.torch import load_file, save_file

from hub.core.generators import drain
from hub.engine.fast_path import FUSED
from hub.hf import fetch, parse_model
from tests.adapters.training import ABOUT_A_PICTURE, QUESTION, Tuned, configured, fresh, train
from tests.families.harness import Answer, Subject, greedy
from tests.real_models import TEXT_COMMIT, TEXT_MODEL
from tests.tiny import TEXT_FAMILIES, VISION_FAMILIES, checkpoint

slow = pytest.mark.slow
KINDS = {
    "all-linear": {},
    "rslora": {
        "use_rslora": True,
        "r": 7,
        "lora_alpha": 3,
        "lora_dropout": 0.1,
        "target_modules": ["q_proj", "v_proj"],
    },
    "patterns": {"rank_pattern": {"k_proj": 1, "layers.1.mlp.up_proj": 70}, "alpha_pattern": {r".*\.0\..*proj": 20}},
    "regex": {"target_modules": r".*\.1\.(self_attn\.o|mlp\.(gate|down))_proj"},
    "some-layers": {"target_modules": ["q_proj"], "layers_to_transform": [1]},
    "dora": {"use_dora": True},
    "biases": {"target_modules": ["q_proj", "o_proj"], "bias": "all", "lora_bias": True},
    "dora-with-biases": {"target_modules": ["v_proj"], "bias": "lora_only", "use_dora": True},
    "tables": {"target_modules": ["embed_tokens", "lm_head", "v_proj"]},
    "saved-modules": {"modules_to_save": ["embed_tokens", "input_layernorm", "down_proj"]},
    "tied-tables": {"modules_to_save": ["embed_tokens", "lm_head"], "ensure_weight_tying": True},
    "some-tokens": {"trainable_token_indices": [ord(letter) for letter in "ehot"]},
    "pickled": {"saving": {"safe_serialization": False}},
}


def quick(cases, *chosen):
    """All the cases, of which the others are slow."""
    return [case if case in chosen else pytest.param(case, marks=slow) for case in cases]


def assert_equals_peft(tuned, message=QUESTION):
    tuned.assert_matches_stock(message)
    untuned = Subject(tuned.folder).answer(greedy(message))
    assert tuned.answer(greedy(message)).logprobs != pytest.approx(untuned.logprobs, abs=0.02)
    assert tuned.cold.info.base_model == str(tuned.folder)


@pytest.mark.parametrize("kind", quick(KINDS, "patterns", "dora", "saved-modules"))
def test_each_kind_of_lora_on_the_fused_kernels(kind, tmp_path):
    base = checkpoint("qwen2")  # It has biases, and its tables are tied.
    tuned = Tuned(base, train(base, tmp_path, **KINDS[kind]))
    assert_equals_peft(tuned)
    assert (tuned.cold.info.path, tuned.cold.info.notices) == (FUSED, ())


@pytest.mark.parametrize("kind", quick(["dora-with-biases", "biases", "tables"], "dora-with-biases"))
def test_through_transformers(kind, tmp_path):
    base = checkpoint("qwen2")
    assert_equals_peft(Tuned(base, train(base, tmp_path, **KINDS[kind]), fused=False))


@slow
@pytest.mark.parametrize("family", TEXT_FAMILIES)
def test_each_text_family(family, tmp_path):
    base = checkpoint(family)
    assert_equals_peft(Tuned(base, train(base, tmp_path)))


@pytest.mark.parametrize("family", quick(VISION_FAMILIES, "smolvlm"))
@pytest.mark.slow
def test_each_vision_family_with_its_tower_tuned(family, tmp_path):
    base = checkpoint(family)
    tuned = Tuned(base, train(base, tmp_path, message=ABOUT_A_PICTURE))
    assert_equals_peft(tuned, ABOUT_A_PICTURE)
    assert tuned.cold.info.notices == ()
    Tuned(base, tmp_path).stock_answer(QUESTION).assert_is(
        Answer(tuned.open(text_only=True).generate(greedy(QUESTION)))
    )


@slow
def test_a_saved_projector_and_an_adapted_convolution(tmp_path):
    base, settings = checkpoint("smolvlm"), {"target_modules": ["patch_embedding"], "modules_to_save": ["connector"]}
    assert_equals_peft(Tuned(base, train(base, tmp_path, message=ABOUT_A_PICTURE, **settings)), ABOUT_A_PICTURE)


@slow
def test_dora_on_the_tables(tmp_path):
    base = checkpoint("qwen3")
    assert_equals_peft(Tuned(base, train(base, tmp_path, target_modules=["embed_tokens", "lm_head"], use_dora=True)))


@slow
def test_experts(tmp_path):
    base, stacks = checkpoint("ernie4_5_moe"), ["experts.gate_up_proj", "experts.down_proj"]
    tuned = Tuned(base, train(base, tmp_path, target_modules=["q_proj"], target_parameters=stacks))
    assert_equals_peft(tuned)
    assert tuned.cold.info.path == FUSED


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        pytest.param("qwen2", {}, marks=slow),
        pytest.param("qwen2", {"target_modules": ["embed_tokens", "q_proj"]}, marks=slow),
        ("qwen3", {"modules_to_save": ["embed_tokens", "lm_head"]}),
        pytest.param("qwen3", {}, marks=slow),
        pytest.param("qwen2", {"trainable_token_indices": [300]}, marks=slow),
    ],
)
def test_new_tokens_with_their_tokenizer_and_template(family, settings, tmp_path):
    base = checkpoint(family)
    loaded = fresh(base)
    loaded.tokenizer.add_special_tokens({"extra_special_tokens": ["<|keeper|>"]})
    loaded.tokenizer.chat_template = "{% for m in messages %}<|keeper|>{{ m.content }}{% endfor %}<|keeper|>"
    loaded.tokenizer.save_pretrained(tmp_path)
    loaded.model.resize_token_embeddings(len(loaded.tokenizer) + 50, mean_resizing=False)
    tuned = Tuned(base, tmp_path, loaded=loaded)
    train(base, tmp_path, model=copy.deepcopy(loaded.model), **settings)

    tuned.assert_matches_stock(QUESTION)
    assert tuned.answer(greedy(QUESTION)).prompted.text == f"<|keeper|>{QUESTION.text}<|keeper|>"


@slow
def test_an_adapter_of_the_text_alone_runs_on_the_whole_vision_model(tmp_path):
    base = checkpoint("qwen3_5")
    text_alone = tf.AutoModelForCausalLM.from_pretrained(base)
    inputs = Subject(base)._stock_inputs([QUESTION])
    settings = {
        "target_modules": r"model\.layers\.\d\.mlp\..*_proj",
        "alpha_pattern": {"model.layers.0.mlp.up_proj": 30, r"^model\.layers\.1\..*": 20},
    }
    train(base, tmp_path, model=text_alone, modules_to_save=["model.norm"], **settings)
    expected = text_alone(inputs["input_ids"]).logits[0, -1].log_softmax(-1)

    first = Tuned(base, tmp_path).answer(greedy(QUESTION)).tokens[0]
    assert [t.logprob for t in first.alternatives] == pytest.approx(expected.topk(10).values.tolist(), abs=1e-3)


@pytest.mark.parametrize(
    ("family", "then"),
    [
        ("qwen2_5_vl", {"model.language_model.": "model.", "model.visual.": "visual."}),
        (
            "gemma3",
            {
                "model.language_model.": "language_model.model.",
                "model.vision_tower.": "vision_tower.vision_model.",
                "model.multi_modal_projector.": "multi_modal_projector.",
            },
        ),
    ],
)
@slow
def test_an_adapter_with_the_names_of_transformers_4(family, then, tmp_path):
    base = checkpoint(family)
    tuned = Tuned(base, train(base, tmp_path, message=ABOUT_A_PICTURE))
    expected = tuned.stock_answer(ABOUT_A_PICTURE)

    def old_name(key):
        return next(key.replace(f".model.{now}", f".model.{old}") for now, old in then.items() if now in key)

    file = tmp_path / "adapter_model.safetensors"
    save_file({old_name(key): tensor.clone() for key, tensor in load_file(file).items()}, file)
    configured(tmp_path, target_modules=["q_proj", "v_proj"], a_setting_of_another_release=True)
    expected.assert_is(tuned.answer(greedy(ABOUT_A_PICTURE)))


@slow
def test_on_real_weights(tmp_path):
    base = drain(fetch(parse_model(TEXT_MODEL)))
    tuned = Tuned(base, train(base, tmp_path, steps=1, rate=2e-3, use_rslora=True, revision=TEXT_COMMIT))
    tuned.assert_matches_stock(QUESTION)
    assert tuned.cold.info.base_model == TEXT_MODEL
    assert (tuned.cold.info.path, tuned.cold.info.notices) == (FUSED, ())
