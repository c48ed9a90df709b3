"""Short chat templates with the control tokens and the quirks of each family's own."""

import re


def _jinja(*pieces):
    """Joins the pieces without their layout: a line break in the output is written `{{ '\\n' }}`."""
    return re.sub(r"\n *", "", "".join(pieces))


def _body(*, image="", video="", strings=True, media_first=False):
    """Defines `body(message)`. Without `strings`, content that is a string is silently dropped."""
    marks = {"image": image, "video": video}
    media = "".join(f"{{% if p.type == '{kind}' %}}{mark}{{% endif %}}" for kind, mark in marks.items() if mark)
    words = "{% if p.type == 'text' %}{{ p.text }}{% endif %}"
    passes = [media, words] if media_first else [media + words]
    parts = "".join(f"{{% for p in m.content or [] %}}{one}{{% endfor %}}" for one in passes)
    if strings:
        parts = "{% if m.content is string %}{{ m.content }}{% else %}" + parts + "{% endif %}"
    return "{% macro body(m) %}" + parts + "{% endmacro %}"


_STRINGS_ONLY = "{% macro body(m) %}{{ '' + m.content }}{% endmacro %}"
_QWEN_BODY = _body(
    image="<|vision_start|><|image_pad|><|vision_end|>", video="<|vision_start|><|video_pad|><|vision_end|>"
)
_DEFAULT_SYSTEM = r"""
{% if messages[0].role != 'system' %}{{ '<|im_start|>system\nBe helpful.<|im_end|>\n' }}{% endif %}"""
_TAKE_SYSTEM = """
{% set has_system = messages[0].role == 'system' %}
{% set turns = messages[1:] if has_system else messages %}"""
_ALTERNATE = """
{% if (m.role == 'user') != (loop.index0 is even) %}{{ raise_exception('Roles must alternate.') }}{% endif %}"""

_JSON_CALL = r"""
{{ '<tool_call>\n{"name": "' + call.name + '", "arguments": ' }}
{{ call.arguments if call.arguments is string else call.arguments | tojson }}{{ '}\n</tool_call>' }}"""
_XML_CALL = r"""
{{ '<tool_call>\n<function=' + call.name + '>\n' }}
{% for key, value in call.arguments | items %}
    {{ '<parameter=' + key + '>\n' }}{{ value if value is string else value | tojson }}{{ '\n</parameter>\n' }}
{% endfor %}
{{ '</function>\n</tool_call>' }}"""
_TOOL_LIST = r"""
{% if tools %}{{ '<|im_start|>system\n<tools>' }}{{ tools | tojson }}{{ '</tools><|im_end|>\n' }}{% endif %}"""

# Reasoning is kept only after the last question, so an answer renders differently once the chat goes on.
_RECENT_REASONING = r"""
{% if m.role == 'assistant' and not messages[loop.index:] | selectattr('role', 'eq', 'user') | list %}
    {{ '<think>\n' + (m.reasoning_content or '') | trim + '\n</think>\n\n' }}
{% endif %}"""
_MAY_THINK = r"{% if enable_thinking is false %}{{ '<think>\n\n</think>\n\n' }}{% endif %}"
_THINKS = r"{{ '<think>\n\n</think>\n\n' if enable_thinking is false else '<think>\n' }}"
_THINKS_IF_ASKED = r"{{ '<think>\n' if enable_thinking is true else '<think>\n\n</think>\n\n' }}"


def _chatml(head, *, call="", thinking=""):
    calls = "{% for c in m.tool_calls or [] %}{% set call = c.function %}" + call + "{% endfor %}"
    results = r"{{ 'user\n<tool_response>\n' + body(m) + '\n</tool_response>' }}"
    turn = r"{{ m.role + '\n' }}" + (_RECENT_REASONING if thinking else "") + "{{ body(m) }}"
    if call:
        head += _TOOL_LIST
        turn = "{% if m.role == 'tool' %}" + results + "{% else %}" + turn + calls + "{% endif %}"
    return _jinja(
        head + "{% for m in messages %}<|im_start|>" + turn + r"{{ '<|im_end|>\n' }}{% endfor %}",
        r"{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}" + thinking + "{% endif %}",
    )


QWEN2 = _chatml(_STRINGS_ONLY + _DEFAULT_SYSTEM, call=_JSON_CALL)
QWEN3 = _chatml(_STRINGS_ONLY, call=_JSON_CALL, thinking=_MAY_THINK)
QWEN2_5_VL = _chatml(_QWEN_BODY + _DEFAULT_SYSTEM)
QWEN3_VL = _chatml(_QWEN_BODY, call=_JSON_CALL)
QWEN3_5 = _chatml(_QWEN_BODY, call=_XML_CALL, thinking=_THINKS)
MINICPMV = _chatml(_body(image="<|image_pad|>", video="<|video_pad|>"), call=_XML_CALL, thinking=_THINKS_IF_ASKED)

ERNIE = _jinja(r"""
<|begin_of_sentence|>
{% for m in messages %}
    {% if m.role == 'assistant' %}{{ 'Assistant: ' + m.content }}<|end_of_sentence|>
    {% else %}{{ ('User: ' if m.role == 'user' else '') + m.content + '\n' }}{% endif %}
{% endfor %}
{% if add_generation_prompt %}{{ 'Assistant: ' }}{% endif %}""")

ERNIE_VL = _jinja(
    _body(
        image="Picture:<|IMAGE_START|><|IMAGE_PLACEHOLDER|><|IMAGE_END|>",
        video="Video:<|VIDEO_START|><|VIDEO_PLACEHOLDER|><|VIDEO_END|>",
    ),
    r"""
    <|begin_of_sentence|>
    {% for m in messages %}
        {% if m.role == 'assistant' %}{{ '\nAssistant: ' + body(m) }}<|end_of_sentence|>
        {% elif m.role == 'user' %}{{ 'User: ' + body(m) }}
        {% else %}{{ body(m) + '\n' }}{% endif %}
    {% endfor %}
    {% if add_generation_prompt %}
        {{ '\nAssistant: ' }}{{ '<think>' if enable_thinking is true else '<think>\n\n</think>\n\n' }}
    {% endif %}""",
)

PADDLEOCR = _jinja(
    _body(image="<|IMAGE_START|><|IMAGE_PLACEHOLDER|><|IMAGE_END|>", strings=False, media_first=True),
    r"""
    <|begin_of_sentence|>
    {% for m in messages %}
        {% if m.role == 'assistant' %}{{ 'Assistant:\n' + body(m) + eos_token }}
        {% else %}{{ ('User: ' if m.role == 'user' else '') + body(m) + '\n' }}{% endif %}
    {% endfor %}
    {% if add_generation_prompt %}{{ 'Assistant:\n' }}{% endif %}""",
)

# Like the published one it has no mark for a clip: the processor swaps in a template of its own for those.
SMOLVLM = _jinja(
    _body(image="<image>"),
    r"""
    <|im_start|>
    {% for m in messages %}
        {% set picture_first = m.content is not string and m.content[0].type == 'image' %}
        {{ m.role | capitalize + (':' if picture_first else ': ') + body(m) + '<end_of_utterance>\n' }}
    {% endfor %}
    {% if add_generation_prompt %}Assistant:{% endif %}""",
)

GEMMA3 = _jinja(
    _body(image="<start_of_image>"),
    _TAKE_SYSTEM,
    "{{ bos_token }}{% for m in turns %}",
    _ALTERNATE,
    r"""
        {{ '<start_of_turn>' + ('user' if m.role == 'user' else 'model') + '\n' }}
        {% if loop.first and has_system %}{{ body(messages[0]) + '\n\n' }}{% endif %}
        {{ body(m) | trim + '<end_of_turn>\n' }}
    {% endfor %}
    {% if add_generation_prompt %}{{ '<start_of_turn>model\n' }}{% endif %}""",
)

# It writes no BOS, and leaves that to the tokenizer.
LLAVA = _jinja(
    _body(image=r"{{ '<image>\n' }}", strings=False, media_first=True),
    """
    {% for m in messages %}{{ ('' if m.role == 'system' else m.role | upper + ': ') + body(m) + ' ' }}{% endfor %}
    {% if add_generation_prompt %}ASSISTANT:{% endif %}""",
)

LLAMA2 = _jinja(
    _TAKE_SYSTEM,
    "{% for m in turns %}",
    _ALTERNATE,
    r"""
        {% if m.role == 'user' %}
            {{ bos_token + '[INST] ' }}
            {% if loop.first and has_system %}{{ '<<SYS>>\n' + messages[0].content + '\n<</SYS>>\n\n' }}{% endif %}
            {{ m.content.strip() + ' [/INST]' }}
        {% else %}{{ ' ' + m.content.strip() + ' ' + eos_token }}{% endif %}
    {% endfor %}""",
)

# Content that is a list comes out as its repr.
LLAMA3 = _jinja(r"""
{% macro header(role) %}{{ '<|start_header_id|>' + role + '<|end_header_id|>\n\n' }}{% endmacro %}
{{ bos_token }}
{% if tools %}{{ header('system') + 'Environment: ipython\n' }}{{ tools | tojson }}<|eot_id|>{% endif %}
{% for m in messages %}
    {{ header('ipython' if m.role == 'tool' else m.role) }}
    {% if m.tool_calls %}
        {% if m.tool_calls | length > 1 %}{{ raise_exception('One tool call at a time.') }}{% endif %}
        {% set call = m.tool_calls[0].function %}
        {{ '{"name": "' + call.name + '", "parameters": ' }}{{ call.arguments | tojson }}{{ '}' }}
    {% else %}{{ m.content | trim }}{% endif %}
    <|eot_id|>
{% endfor %}
{% if add_generation_prompt %}{{ header('assistant') }}{% endif %}""")

# It refuses a system turn.
MISTRAL = _jinja(
    "{{ bos_token }}{% for m in messages %}",
    _ALTERNATE,
    "{{ '[INST] ' + m.content + ' [/INST]' if m.role == 'user' else m.content + eos_token }}{% endfor %}",
)

# It writes no BOS, and no end to an answer.
MINICPM = _jinja("""
{% for m in messages %}
    {{ '<用户>' + m.content.strip() + '<AI>' if m.role == 'user' else m.content.strip() }}
{% endfor %}""")


# The families below have their own forms of reasoning and calls.
_CALLS = "{% for c in m.tool_calls or [] %}{% set call = c.function %}"
_IS_RECENT = "not messages[loop.index:] | selectattr('role', 'eq', 'user') | list"

# Its system prompt must be a string, and words beside a call come only after the results.
GEMMA4 = _jinja(
    _body(image="<|image|>"),
    """{% macro value(v) %}
    {% if v is string %}<|"|>{{ v }}<|"|>
    {% elif v is mapping %}{{ '{' }}
        {% for key, item in v | dictsort %}{{ key }}:{{ value(item) }}{{ ',' if not loop.last }}{% endfor %}{{ '}' }}
    {% elif v is sequence %}[{% for item in v %}{{ value(item) }}{{ ',' if not loop.last }}{% endfor %}]
    {% else %}{{ v | lower if v is boolean else v }}{% endif %}{% endmacro %}""",
    _TAKE_SYSTEM,
    r"""{{ '<|turn>system\n' }}{{ '<|think|>' if enable_thinking }}{{ messages[0].content | trim if has_system }}
    {{ tools | tojson if tools }}<turn|>
    {% for m in turns %}
    {% if m.role == 'tool' %}
        {{ '<|tool_response>' + body(m) + '<tool_response|>' }}
    {% else %}
        {% if loop.first or m.role == 'user' or loop.previtem.role != 'tool' %}
            <|turn>{{ 'model' if m.role == 'assistant' else m.role }}{{ '\n' }}
        {% endif %}
        {% if m.reasoning_content and m.tool_calls %}
            <|channel>thought{{ '\n' + m.reasoning_content }}<channel|>
        {% endif %}""",
    _CALLS,
    r"""<|tool_call>call:{{ call.name }}{{ value(call.arguments) }}<tool_call|>{% endfor %}
        {% if not m.tool_calls %}{{ body(m) }}<turn|>{% endif %}
    {% endif %}{% endfor %}
    {% if add_generation_prompt and turns[-1].role != 'tool' %}
        {{ '<|turn>model\n' }}{{ '<|channel>thought\n<channel|>' if not enable_thinking }}
    {% endif %}""",
)

# It writes one call a turn, and refuses words and reasoning together beside it.
GPT_OSS = _jinja(
    """<|start|>system<|message|>{{ tools | tojson if tools }}<|end|>
    {% for m in messages %}
    {% if m.role != 'assistant' %}<|start|>{{ m.role }}<|message|>{{ '' + m.content }}<|end|>
    {% else %}
        {% if m.tool_calls and m.content and m.thinking %}{{ raise_exception('Not both.') }}{% endif %}
        {% if m.thinking and """,
    _IS_RECENT,
    """ %}<|start|>assistant<|channel|>analysis<|message|>{{ m.thinking }}<|end|>{% endif %}
        {% if m.tool_calls %}{% set call = m.tool_calls[0].function %}
            <|start|>assistant to=functions.{{ call.name }}<|channel|>commentary json<|message|>
            {{ call.arguments | tojson }}<|call|>
        {% else %}<|start|>assistant<|channel|>final<|message|>{{ m.content }}
            {{ '<|return|>' if loop.last else '<|end|>' }}
        {% endif %}
    {% endif %}{% endfor %}
    {% if add_generation_prompt %}<|start|>assistant{% endif %}""",
)

# A result must be a string.
GLM = _jinja(
    _body(),
    """{{ tools | tojson if tools }}{% for m in messages %}
    {% if m.role == 'tool' %}<|observation|>{{ m.content }}
    {% else %}<|{{ m.role }}|>
        {% if m.role == 'assistant' %}<think>{{ m.reasoning_content or '' }}</think>{% endif %}{{ body(m) }}""",
    _CALLS,
    """<tool_call>{{ call.name }}{% for key, value in call.arguments | items %}
        <arg_key>{{ key }}</arg_key><arg_value>{{ value if value is string else value | tojson }}</arg_value>
    {% endfor %}</tool_call>{% endfor %}
    {% endif %}{% endfor %}
    {% if add_generation_prompt %}
        <|assistant|>{{ '</think>' if enable_thinking is false else '<think>' }}
    {% endif %}""",
)

# Ids have nine characters, reasoning is a part of the content, and roles alternate around the calls.
MISTRAL3 = _jinja(
    """{% for m in messages if m.role in ('user', 'assistant') and not m.tool_calls %}""",
    _ALTERNATE,
    """{% endfor %}{{ tools | tojson if tools }}{% for m in messages %}
    {% if m.role == 'tool' %}[TOOL_RESULTS]{{ m.tool_call_id }}{{ m.content | string }}[/TOOL_RESULTS]
    {% else %}{{ '[INST]' if m.role != 'assistant' }}
        {% if m.content is string %}{{ m.content }}{% else %}
            {% for p in m.content %}
                {{ p.text if p.type == 'text' else '[THINK]' + p.thinking + '[/THINK]' }}
            {% endfor %}
        {% endif %}""",
    _CALLS,
    """{% if c.id | length != 9 %}{{ raise_exception('An id has nine characters.') }}{% endif %}
        [TOOL_CALLS]{{ call.name }}[CALL_ID]{{ c.id }}[ARGS]{{ call.arguments | tojson }}{% endfor %}
        {{ eos_token if m.role == 'assistant' else '[/INST]' }}
    {% endif %}{% endfor %}""",
)

# It lists tools, and writes no calls.
LFM2 = _jinja(
    "{% if tools %}<|im_start|>List of tools: {{ tools | tojson }}<|im_end|>{% endif %}", _chatml(_STRINGS_ONLY)
)

# It writes calls, whose arguments must be text, and lists no tools. Its switch is `thinking`.
DEEPSEEK = _jinja(
    """{% if not thinking is defined %}{% set thinking = false %}{% endif %}{% for m in messages %}
    {% if m.role == 'assistant' %}{{ '<｜Assistant｜></think>' if loop.previtem.role == 'user' }}{{ m.content }}
        {{ '<｜tool▁calls▁begin｜>' if m.tool_calls }}""",
    _CALLS,
    """{{ '<｜tool▁call▁begin｜>' + call.name + '<｜tool▁sep｜>' + call.arguments + '<｜tool▁call▁end｜>' }}{% endfor %}
        {{ '<｜tool▁calls▁end｜>' if m.tool_calls }}{{ eos_token }}
    {% else %}{{ '<｜User｜>' + m.content }}{% endif %}{% endfor %}
    {% if add_generation_prompt and messages[-1].role == 'user' %}
        <｜Assistant｜>{{ '<think>' if thinking else '</think>' }}
    {% endif %}""",
)
