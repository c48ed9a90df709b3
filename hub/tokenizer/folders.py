"""The tokenizer in a model's folder: `tokenizer.json`, or `vocab.json` with `merges.txt`."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import AddedToken, normalizers

from hub.core.errors import ModelError
from hub.core.token_bytes import SENTENCEPIECE_SPACE
from hub.tokenizer.bpe import Merge, build_bpe, can_apply, parse_merge
from hub.tokenizer.rules import split_rule
from hub.tokenizer.tokenizer import Tokenizer

_ROLES = ("bos_token", "eos_token", "pad_token", "unk_token")
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def from_tokenizer_json(path: Path, pre_tokenizer: str | None) -> Tokenizer:
    """The file describes its own splitting, which `pre_tokenizer` replaces."""
    config = _config(path.parent)
    text = _text(path)
    try:
        backend = tokenizers.Tokenizer.from_str(text)
    except Exception as error:  # The library raises nothing narrower.
        raise ModelError(f"{path} is cut off or is not a tokenizer: {error}. Download or copy it again.") from error
    backend.no_padding()
    backend.no_truncation()
    if pre_tokenizer:
        backend = _with_rule(backend, pre_tokenizer)
    return _finish(backend, config, path.parent)


def from_vocab_and_merges(folder: Path, pre_tokenizer: str | None) -> Tokenizer:
    """These files do not say how text is split: it is as GPT-2 does, unless the config names Qwen2's class."""
    config = _config(folder)
    vocabulary = _ids(folder / "vocab.json")
    if (folder / "added_tokens.json").exists():
        added = _ids(folder / "added_tokens.json")
        listed = {str(token_id): {"content": token} for token, token_id in added.items()}
        config["added_tokens_decoder"] = listed | config.get("added_tokens_decoder", {})
    vocabulary |= {token.content: token_id for token_id, token in _added_tokens(config, folder).items()}
    is_qwen2 = not pre_tokenizer and str(config.get("tokenizer_class")).startswith("Qwen2")
    rule = split_rule(pre_tokenizer or ("qwen2" if is_qwen2 else "gpt-2"))
    rule = replace(rule, ignore_merges=bool(config.get("ignore_merges", rule.ignore_merges)))
    unknown = _content(config.get("unk_token"))
    backend = build_bpe(
        vocabulary,
        _merges(folder / "merges.txt", vocabulary),
        rule,
        unknown=unknown if unknown in vocabulary else None,
        space_prefix=bool(config.get("add_prefix_space")),
    )
    if is_qwen2:
        backend.normalizer = normalizers.Sequence([normalizers.NFC(), *(backend.normalizer or ())])
    return _finish(backend, config, folder)


def _with_rule(backend: tokenizers.Tokenizer, pre_tokenizer: str) -> tokenizers.Tokenizer:
    model = json.loads(backend.to_str())["model"]
    if model["type"] != "BPE":
        raise ModelError(f"A pre-tokenizer type applies to BPE, and this is a {model['type']} tokenizer. Leave it out.")
    rule = split_rule(pre_tokenizer)
    rule = replace(rule, ignore_merges=rule.ignore_merges or model["ignore_merges"])
    merges = [(left, right) for left, right in model["merges"]]
    rebuilt = build_bpe(backend.get_vocab(), merges, rule, unknown=model["unk_token"])
    rebuilt.add_tokens(list(backend.get_added_tokens_decoder().values()))
    return rebuilt


def _finish(backend: tokenizers.Tokenizer, config: Mapping[str, Any], folder: Path) -> Tokenizer:
    """Adds the tokens that the config lists, and makes those with a role special."""
    backend.add_tokens([token for _, token in sorted(_added_tokens(config, folder).items())])
    names = {role: name for role in _ROLES if (name := _content(config.get(role)))}
    others = config.get("additional_special_tokens") or config.get("extra_special_tokens") or []
    listed = [*(config[role] for role in names), *(others.values() if isinstance(others, dict) else others)]
    present = {token.content: token for token in backend.get_added_tokens_decoder().values()}
    backend.add_special_tokens([present.get(_content(entry)) or _added_token(entry) for entry in listed if entry])
    if backend.normalizer and backend.normalizer.normalize_str("a").startswith(SENTENCEPIECE_SPACE):
        _match_verbatim(backend)
    return Tokenizer(backend, names, _chat_template(folder, config))


def _match_verbatim(backend: tokenizers.Tokenizer) -> None:
    """Early Llama files normalize control tokens too, so that `</s>` would count only after a space."""
    controls = [token for token in backend.get_added_tokens_decoder().values() if token.special and token.normalized]
    backend.add_special_tokens(
        [AddedToken(token.content, lstrip=token.lstrip, rstrip=token.rstrip, normalized=False) for token in controls]
    )


def _config(folder: Path) -> dict[str, Any]:
    files = [folder / "special_tokens_map.json", folder / "tokenizer_config.json"]
    return {key: value for file in files if file.exists() for key, value in _json(file).items() if value is not None}


def _added_tokens(config: Mapping[str, Any], folder: Path) -> dict[int, AddedToken]:
    try:
        return {int(key): _added_token(entry) for key, entry in config.get("added_tokens_decoder", {}).items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise ModelError(
            f"added_tokens_decoder in {folder / 'tokenizer_config.json'} is malformed. Mend it."
        ) from error


def _added_token(entry: str | Mapping[str, Any]) -> AddedToken:
    flags = {} if isinstance(entry, str) else {flag: entry[flag] for flag in _FLAGS if flag in entry}
    return AddedToken(_content(entry), **{"normalized": False, **flags})


def _content(entry: Any) -> str:
    """A config writes a token as a string, or as an object with its flags."""
    content = entry.get("content") if isinstance(entry, dict) else entry
    return content if isinstance(content, str) else ""


def _chat_template(folder: Path, config: Mapping[str, Any]) -> str | None:
    if (folder / "chat_template.jinja").exists():
        return _text(folder / "chat_template.jinja")
    legacy = folder / "chat_template.json"
    template = (_json(legacy) if legacy.exists() else config).get("chat_template")
    if isinstance(template, list):
        return next((entry["template"] for entry in template if entry["name"] == "default"), None)
    return template if isinstance(template, str) else None


def _merges(path: Path, vocabulary: Mapping[str, int]) -> list[Merge]:
    text = _text(path)
    if not text.strip():
        raise ModelError(f"{path} is empty. Download or copy it again.")
    merges: list[Merge] = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or (not merges and line.startswith("#version")):
            continue
        merge = parse_merge(line.strip(" \t"))
        if not can_apply(merge, vocabulary):
            raise ModelError(
                f"Line {number} of {path} is not two tokens of vocab.json that make a third: {line[:60]!r}. "
                "Use the two files of one model, whole."
            )
        merges.append(merge)
    return merges


def _ids(path: Path) -> dict[str, int]:
    ids = _json(path)
    for token, token_id in ids.items():
        if type(token_id) is not int or not 0 <= token_id < 2**32:
            raise ModelError(f"{path} gives {token!r} the id {token_id!r}. It must map each token to a whole number.")
    return ids


def _json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(_text(path))
    except ValueError as error:
        raise ModelError(f"{path} is cut off or is not JSON: {error}. Download or copy it again.") from error
    if not isinstance(value, dict):
        raise ModelError(f"{path} must hold a JSON object. Download or copy it again.")
    return value


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ModelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
