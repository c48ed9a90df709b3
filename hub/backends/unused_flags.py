"""The load flags that were given and mean nothing to an engine."""

from dataclasses import fields

from hub.core.options import LoadOptions

_FOR_ANY_ENGINE = ("engine", "limit_media", "quant", "text_only")
_SPELLINGS = {"fused": "no-fused", "cache_bytes": "cache-size"}


def unused_flag_notices(engine: str, options: LoadOptions, *used: str) -> tuple[str, ...]:
    """`used` names the fields of `options` that the engine acts on."""
    defaults = LoadOptions()
    names = [field.name for field in fields(options) if field.name not in (*_FOR_ANY_ENGINE, *used)]
    given = [name for name in names if getattr(options, name) != getattr(defaults, name)]
    flags = ", ".join(f"--{_SPELLINGS.get(name, name.replace('_', '-'))}" for name in given)
    return (f"{engine} ignores {flags}.",) if flags else ()
