"""The split rule of each of llama.cpp's BPE pre-tokenizer types, under all of its names.

A GGUF file names its type and holds no pattern, so these rules cut where llama.cpp does. The one exception is
upper and lower case outside ASCII, which llama.cpp approximates and `_cased_words` takes from Unicode.
"""

from collections.abc import Mapping

from hub.core.errors import ModelError
from hub.core.plugins import load_plugin, plugin_names
from hub.tokenizer.splitting import SplitRule

_CONTRACTION = r"'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])"
_LEAD = r"[^\r\n\p{L}\p{N}]?"  # The space or sign that a word takes with it.
_WORD = _LEAD + r"\p{L}+"
_DIGIT = r"\p{N}"
_THREE_DIGITS = r"\p{N}{1,3}"
_NUMBER = r"\p{N}+"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_SIGNS_AND_BREAKS = _SIGNS + r"[\r\n]*"
_SIGNS_AND_SLASHES = _SIGNS + r"[\r\n/]*"
_BREAKS = r"\s*[\r\n]+"
_BLANKS = r"\s+(?!\S)|\s+"
_LINES = r"\n+"
# Cuts after each group of digits, counted from the right: `x1234567y` is `x1`, `234`, `567` and `y`.
_THOUSANDS = (r"\P{N}*\p{N}*", r"\A\P{N}*\p{N}{1,3}(?=(?:\p{N}{3})*\z)", r"(?<!\P{N})\p{N}{3}")

_HAN_AND_KANA = r"[\u4e00-\u9fa5\u3040-\u30ff]+"
_HAN = r"\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\x{20000}-\x{2a6df}\x{2a700}-\x{2ebef}\x{2f800}-\x{2fa1f}"
_DEEPSEEK_SCRIPTS = r"[\u0800-\u9fa5\uac00-\ud7ff&&\S]+"
_DEEPSEEK_LETTERS = (  # The cased letters, less the blocks that DeepSeek's list leaves out.
    r"[\p{Lu}\p{Ll}\p{Lt}&&[^\u0560-\u0588\u10c7-\u10ff\u1c80-\u1c8f\u2d00-\u2d2d\ua790-\ua7ff\uab30-\uab68"
    r"\x{10570}-\x{105bc}\x{10d40}-\x{10d8f}\x{16e40}-\x{1dfff}]]"
)
_AFMOE_SCRIPTS = (
    r"[\u0e40-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2f00-\u2fdf\u3040-\u30ff\u3400-\u4dbf"
    r"\u4e00-\ud7ff\ue000-\ufaff\uff65-\uff9f]+"
)
_YOUTU_SCRIPTS = (
    r"[\uac00-\ud7a3\u3131-\u318e]+|[\u3105-\u312f]+|"
    r"[\u2014\u2018\u2019\u201c\u201d\u2026\u3001-\u303f\ufe30-\ufe4f\uff01\uff0c\uff1a\uff1b]+|" + _HAN_AND_KANA
)


def _any_of(*choices: str) -> str:
    return "|".join(choices)


def _gpt4_like(
    *, words: str = f"{_CONTRACTION}|{_WORD}", digits: str = _DIGIT, signs: str = _SIGNS_AND_BREAKS, blanks: str = ""
) -> str:
    """Most types since GPT-4's are these four choices, and differ in one or two of them."""
    return _any_of(words, digits, signs, blanks or _any_of(_BREAKS, _BLANKS))


def _cased_words(suffix: str = "") -> str:
    """Words that end where lower case turns to upper: `parseHTTPResponse` is `parse` and `HTTPResponse`."""
    upper, lower = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
    return _any_of(f"{_LEAD}{upper}*{lower}+{suffix}", f"{_LEAD}{upper}+{lower}*{suffix}")


_SUFFIX = f"(?:{_CONTRACTION})?"
_MARKED_WORD = _LEAD + r"[\p{L}\p{M}]+"
_GPT2 = _any_of("'(?:[stmd]|[rv]e|ll)", r" ?\p{L}+", r" ?\p{N}+", _SIGNS, _BLANKS)
_LLAMA3 = _gpt4_like(digits=_THREE_DIGITS)
_QWEN2 = _gpt4_like()
_GPT4O = _gpt4_like(words=_cased_words(_SUFFIX), digits=_THREE_DIGITS, signs=_SIGNS_AND_SLASHES)
_BLOOM = r" ?[^\s()|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c]+"
_DEEPSEEK3_WORDS = r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"
_DEEPSEEK3 = _any_of(_DEEPSEEK3_WORDS, r" ?[\p{P}\p{S}]+[\r\n]*", _BREAKS, _BLANKS)
_HALVING_BLANKS = _any_of(*(rf"\s{{{2**power}}}(?!\S)" for power in range(9, -1, -1)), r"\s")

_TYPES: Mapping[str, SplitRule] = {
    "default": SplitRule((r"[\p{P}$+<=>^~|]+", _GPT2, _NUMBER, "[0-9]{3}")),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum modern-bert roberta-bpe "
    "jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code": SplitRule((_GPT2,)),
    "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2": SplitRule((_DIGIT, _GPT2)),
    "falcon": SplitRule((r"[\p{P}$+<=>^~|`]+", _GPT2, "[0-9]{3}")),
    "chameleon": SplitRule(
        ("<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", r"[\t\n]| {4}| {2}", _DIGIT, r"[\p{P}!-/:-@\[-`{-~]", _GPT2)
    ),
    "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano glm4 glm5": SplitRule(
        (_LLAMA3,), ignore_merges=True
    ),
    "dbrx smaug-bpe chatglm-bpe": SplitRule((_LLAMA3,)),
    "jais-2": SplitRule((_gpt4_like(digits=_THREE_DIGITS, blanks=_any_of(_BREAKS, _HALVING_BLANKS)),)),
    "minicpm5": SplitRule((_THREE_DIGITS, _gpt4_like(digits=_NUMBER)), ignore_merges=True),
    "k2-horizon": SplitRule(
        (_gpt4_like(words=_any_of(_CONTRACTION, _LEAD + r"[\p{L}\p{M}\u200c\u200d]+"), digits=_THREE_DIGITS),)
    ),
    "qwen2 deepseek-r1-qwen stablelm2 hunyuan solar-open grok-2 megrez kormo f2llmv2 domyn-edge "
    "bailingmoe bailingmoe2 llada-moe": SplitRule((_QWEN2,)),
    "qwen35": SplitRule(
        (_gpt4_like(words=_any_of(_CONTRACTION, _MARKED_WORD), signs=r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"),)
    ),
    "laguna": SplitRule((_LINES, _QWEN2)),
    "ufakzeka": SplitRule((_gpt4_like(words=_WORD),)),
    "seed-coder": SplitRule((_gpt4_like(signs=_SIGNS),)),
    "exaone-moe": SplitRule(
        (_gpt4_like(words=_any_of(_CONTRACTION, _LEAD + r"\p{L}(?:\p{M}| ?\p{L})*"), signs=_SIGNS + r"[\r\n/]?"),)
    ),
    "gpt-4o llama4 minimax-m2 kanana2 talkie": SplitRule((_GPT4O,)),
    "inkling2 granite-embed-multi-97m": SplitRule((_GPT4O,), ignore_merges=True),
    "tekken pixtral": SplitRule((_gpt4_like(words=_cased_words(), signs=_SIGNS_AND_SLASHES),), ignore_merges=True),
    "tekken-num3": SplitRule(
        (_gpt4_like(words=_cased_words(), digits=_NUMBER, signs=_SIGNS_AND_SLASHES), *_THOUSANDS), ignore_merges=True
    ),
    "tiny_aya cohere2moe": SplitRule(
        (*_THOUSANDS, _gpt4_like(words=_MARKED_WORD + _SUFFIX, digits=_THREE_DIGITS, signs=_SIGNS_AND_SLASHES))
    ),
    "youtu": SplitRule(
        (_YOUTU_SCRIPTS, _gpt4_like(words=_MARKED_WORD + _SUFFIX, signs=_SIGNS_AND_SLASHES)), ignore_merges=True
    ),
    "kimi-k2": SplitRule(
        (_gpt4_like(words=rf"[{_HAN}]+|{_LEAD}[\p{{L}}&&[^{_HAN}]]+{_SUFFIX}", digits=_THREE_DIGITS),)
    ),
    "deepseek-coder": SplitRule((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_SCRIPTS, _DIGIT)),
    "deepseek-llm": SplitRule(
        (
            r"[\r\n]",
            rf"\s?{_DEEPSEEK_LETTERS}+",
            r"\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3001\u3002]+",
            r"\s+\z",
            _DEEPSEEK_SCRIPTS,
            _NUMBER,
        )
    ),
    "deepseek-v3 hunyuan-dense joyai-llm hy_v4": SplitRule((_THREE_DIGITS, _HAN_AND_KANA, _DEEPSEEK3)),
    "spark2_5": SplitRule(
        (_THREE_DIGITS, _HAN_AND_KANA, _any_of(_DEEPSEEK3_WORDS, r" ?[\p{P}\p{S}]+", r"[\r\n]", _BLANKS), _DIGIT)
    ),
    "afmoe": SplitRule((*_THOUSANDS, _AFMOE_SCRIPTS, _DEEPSEEK3)),
    "bloom poro-chat gpt3-finnish": SplitRule((_BLOOM,)),
    "viking": SplitRule((_BLOOM, _DIGIT)),
    "superbpe": SplitRule((_NUMBER, "(?=(?:[0-9]{3})+(?![0-9]))")),
    "gemma4 granite-embed-multi-311m sarvam-moe domyn-small": SplitRule((_LINES,), byte_level=False),
}

RULES: Mapping[str, SplitRule] = {name: rule for names, rule in _TYPES.items() for name in names.split()}


def split_rule(name: str) -> SplitRule:
    """Our rule of that name, or else a plugin's."""
    if rule := RULES.get(name) or load_plugin("pre_tokenizers", name, SplitRule):
        return rule
    raise ModelError(
        f"The pre-tokenizer type {name!r} is unknown. Install a plugin that adds it, or name one of these with "
        f"--pre-tokenizer: {', '.join(rule_names())}."
    )


def rule_names() -> list[str]:
    return sorted({*RULES, *plugin_names("pre_tokenizers")})
