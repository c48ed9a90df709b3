"""A tokenizer of bytes for any architecture, and its real processor with the default settings."""

import inspect
import re

import transformers as tf
from transformers.models.auto.processing_auto import PROCESSOR_MAPPING_NAMES

from tests.census.shrinking import PATCHES_ACROSS
from tests.tiny.bytes_tokenizer import byte_tokenizer

_TOKEN_FIELD = re.compile(r"(im_\w+(?=_id)|image_patch|image_low_res|\w+(?=_token))(?:_token)?_(?:id|index)")
_NAMED_TOKEN = re.compile(r"""tokenizer(?:\.|, ")(\w+?)_token(?:_id)?\b""")
_LITERAL_TOKEN = re.compile(r"<[|/｜]?[A-Za-z][\w|▁｜-]*>|\[IMG\w*\]|\|[A-Z]+\||\]<\]\w[\w ]*\[>\[")
_SHARED = ("patch_size", "spatial_merge_size", "vision_feature_select_strategy")
_STANDARD = {"bos", "eos", "pad", "unk", "sep", "cls", "mask", "add_bos", "add_eos"}


def template(image="", video=""):
    slots = repr({"image": image, "video": video})
    parts = "{% for part in m.content %}{{ " + slots + ".get(part.type, part.text) }}{% endfor %}"
    return (
        "{{ bos_token }}{% for m in messages %}{{ m.role }}: {% if m.content is string %}{{ m.content }}{% else %}"
        + parts
        + "{% endif %}{{ eos_token }}{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
    )


def tokenizer_for(settings, source="", tokens=None, adds_bos=True):
    """It has each token that the config numbers, and each that the processor's `source` names or spells."""
    names = {*_token_fields(settings), *_NAMED_TOKEN.findall(source)} - _STANDARD
    named = {f"{name}_token": f"<|{name}|>" for name in sorted(names)} | (tokens or {})
    literals = sorted(set(_LITERAL_TOKEN.findall(source)))
    tokenizer = byte_tokenizer("</s>", "<pad>", literals, bos="<s>", adds_bos=adds_bos, **named)
    tokenizer.chat_template = template()
    return tokenizer


def processor_for(architecture, settings, recipe):
    like = recipe.get("like", architecture)
    kind = recipe.get("classes", {}).get("processor") or getattr(tf, PROCESSOR_MAPPING_NAMES[like])
    tokens = {f"{name}_token": token for name, token in recipe.get("tokens", {}).items()}
    tokenizer = tokenizer_for(settings, _code(kind), tokens, recipe.get("adds_bos", True))
    tokenizer.add_tokens([f"<spare_{i}>" for i in range(recipe.get("spare_tokens", 0))])
    fitting = _geometry(settings.get("vision_config") or {})
    parts = {name: _part(name, like, recipe, fitting) for name in kind.get_attributes() if name != "tokenizer"}
    taken = inspect.signature(kind).parameters
    options = {name: value for name, value in (settings | fitting).items() if name in taken and name in _SHARED}
    processor = kind(tokenizer=tokenizer, **parts, **options | recipe.get("processor", {}))

    def placeholder(kind):
        token = getattr(processor, f"{kind}_token", None)
        pairs = [(f"{kind}_start", f"{kind}_end"), ("vision_start", "vision_end")]
        pair = next((pair for pair in pairs if pair[0] in _token_fields(settings)), ())
        start, end = [_token(processor, name) or "" for name in pair] or ("", "")
        return (
            recipe.get(f"{kind}_placeholder", f"{start}{{}}{end}").format(token)
            if token or f"{kind}_placeholder" in recipe
            else ""
        )

    processor.chat_template = recipe.get("template", template(placeholder("image"), placeholder("video")))
    tokenizer.chat_template = processor.chat_template
    return processor


def with_vocabulary(settings, reader):
    """The settings, with the reader's numbers for the tokens that they name."""
    tokenizer = getattr(reader, "tokenizer", reader)

    def renumbered(name, value):
        if isinstance(value, dict) and name.endswith("_config") and name != "per_layer_config":
            return with_vocabulary(value, reader)
        if name in ("vocab_size", "vocab_size_per_layer_input", "unpadded_vocab_size"):
            return value and len(tokenizer)
        if field := _TOKEN_FIELD.fullmatch(name):
            return tokenizer.get_vocab().get(_token(reader, field[1]), tokenizer.eos_token_id)
        return value

    return {name: renumbered(name, value) for name, value in settings.items()}


def _token(reader, name):
    tokenizer = getattr(reader, "tokenizer", reader)
    token = getattr(reader, f"{name}_token", None) or getattr(tokenizer, f"{name}_token", None)
    return token and str(token)


def _token_fields(settings):
    own = {field[1] for name in settings if (field := _TOKEN_FIELD.fullmatch(str(name)))}
    return own.union(*(_token_fields(part) for part in settings.values() if isinstance(part, dict)))


def _code(kind):
    return re.sub(r'(?s)""".*?"""', "", inspect.getsource(inspect.getmodule(kind)))


def _geometry(vision):
    """What a processor must agree on with its tower."""
    patch = vision.get("patch_size")
    patch = patch[0] if isinstance(patch, list | tuple) else patch
    merged = vision.get("spatial_merge_size")
    known = {"patch_size": patch, "merge_size": merged, "temporal_patch_size": vision.get("temporal_patch_size")}
    return {name: value for name, value in known.items() if value}


def _part(name, architecture, recipe, geometry):
    mapping = {
        "image_processor": tf.IMAGE_PROCESSOR_MAPPING,
        "video_processor": tf.VIDEO_PROCESSOR_MAPPING,
        "feature_extractor": tf.FEATURE_EXTRACTOR_MAPPING,
    }[name]
    given = recipe.get("pixels", {}) | recipe.get(name, {}) if name != "feature_extractor" else {}
    kind = recipe.get("classes", {}).get(name) or mapping[tf.CONFIG_MAPPING[architecture]]
    if isinstance(kind, dict):
        kind = kind.get("torchvision") or kind["pil"]
    fitted = {name: value for name, value in geometry.items() if type(getattr(kind, name, None)) is int}
    side = PATCHES_ACROSS * geometry.get("patch_size", 16)
    square, size = {"height": side, "width": side}, dict(getattr(kind, "size", None) or {})
    if getattr(kind, "crop_size", None):
        fitted |= {"size": {"shortest_edge": side}, "crop_size": square}
    elif "height" in size:
        fitted["size"] = square
    elif "merge_size" in fitted and "shortest_edge" in size:
        fitted["size"] = {"shortest_edge": side**2, "longest_edge": 64 * side**2}
    return kind(**fitted | given)
