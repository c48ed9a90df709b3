"""Chat templates for GGUF files that carry none."""

from collections.abc import Collection

_LLAMA2_TOKENS = 32_000
_MINICPM_TOKENS = 122_753

LLAMA2 = r"""
{%- set has_system = messages[0].role == 'system' -%}
{%- set preamble = '<<SYS>>\n' ~ messages[0].content ~ '\n<</SYS>>\n\n' if has_system else '' -%}
{%- for turn in (messages[1:] if has_system else messages) -%}
    {%- if turn.role == 'assistant' -%}
        {{ ' ' ~ turn.content | trim ~ ' ' ~ eos_token }}
    {%- else -%}
        {{ bos_token ~ '[INST] ' ~ ((preamble if loop.first else '') ~ turn.content) | trim ~ ' [/INST]' }}
    {%- endif -%}
{%- endfor -%}
"""

LLAMA3 = r"""
{%- macro header(role) %}{{ '<|start_header_id|>' ~ role ~ '<|end_header_id|>\n\n' }}{% endmacro -%}
{{ bos_token }}
{%- for turn in messages %}{{ header(turn.role) ~ turn.content | trim ~ '<|eot_id|>' }}{% endfor -%}
{%- if add_generation_prompt %}{{ header('assistant') }}{% endif -%}
"""

CHATML = r"""
{%- for turn in messages %}{{ '<|im_start|>' ~ turn.role ~ '\n' ~ turn.content ~ '<|im_end|>\n' }}{% endfor -%}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif -%}
"""

QWEN2 = (
    r"""
{%- if messages[0].role != 'system' %}{{ '<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n' }}{% endif -%}
"""
    + CHATML
)

MINICPM = r"""
{%- for turn in messages -%}
    {{ '<用户>' ~ turn.content | trim ~ '<AI>' if turn.role == 'user' else turn.content | trim }}
{%- endfor -%}
"""


def family_template(model_names: str, tokens: Collection[str]) -> str | None:
    """The template of the family that a vocabulary belongs to; `model_names` is in lower case, architecture first."""
    if "<|start_header_id|>" in tokens and "<|eot_id|>" in tokens:
        return LLAMA3
    if "<|im_start|>" in tokens and "<|im_end|>" in tokens:
        return QWEN2 if model_names.startswith("qwen2") else CHATML
    if "minicpm" in model_names or len(tokens) == _MINICPM_TOKENS:
        return MINICPM
    named_llama2 = any(name in model_names for name in ("llama-2", "llama 2", "llama2", "llama v2"))
    return LLAMA2 if named_llama2 or (model_names.startswith("llama") and len(tokens) == _LLAMA2_TOKENS) else None
