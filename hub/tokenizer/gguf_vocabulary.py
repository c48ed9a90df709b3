"""The tokenizer that a GGUF file's metadata describes."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import tokenizers
from tokenizers import AddedToken, normalizers, processors

from hub.core.errors import ModelError
from hub.tokenizer.bpe import Merge, build_bpe, can_apply, merges_by_score, parse_merge
from hub.tokenizer.chat_templates import family_template
from hub.tokenizer.gguf_header import GgufHeader
from hub.tokenizer.rules import split_rule
from hub.tokenizer.splitting import SplitRule
from hub.tokenizer.tokenizer import Tokenizer


class TokenType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4


# Tokens that end a turn. Older files give them the wrong type, and most declare only one of them.
_TURN_ENDS = frozenset(
    {"<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<end_of_turn>", "<|end|>"}
    | {"<end_of_utterance>", "<turn|>", "<EOT>", "<｜end▁of▁sentence｜>"}
)
_ROLE_KEYS = {"bos_token": "bos", "eos_token": "eos", "pad_token": "padding", "unk_token": "unknown"}
_SENTENCEPIECE_ROLES = {"unknown": 0, "bos": 1, "eos": 2}
_BOS_BY_DEFAULT = frozenset({"llama-bpe", "llama3", "llama-v3", "tekken", "pixtral", "chameleon", "lfm2", "gemma4"})


class GgufVocabulary:
    """The `tokenizer.*` keys of one file. Only `tokenizer()` takes any time."""

    def __init__(self, header: GgufHeader) -> None:
        self._file = header.path.name
        self._metadata: Mapping[str, Any] = header.metadata
        self._kind = self._get("model")
        tokens = self._list("tokens", str)
        if not tokens:
            raise ModelError(f"{self._file} holds no vocabulary. Name the model's own file, or its first shard.")
        if self._kind not in ("gpt2", "gemma4", "llama"):
            raise ModelError(
                f"{self._file} has a {self._kind!r} tokenizer, and only BPE and SentencePiece ones are read. "
                "Run it with --engine llama.cpp."
            )
        self.tokens: list[str] = [token or f"[EMPTY_{index}]" for index, token in enumerate(tokens)]
        self._ids = {token: index for index, token in enumerate(self.tokens)}
        self._types = self._per_token("token_type", TokenType.NORMAL)
        for token in _TURN_ENDS & self._ids.keys():
            self._types[self._ids[token]] = TokenType.CONTROL

    @property
    def end_ids(self) -> list[int]:
        declared = [self.role_id(role) for role in ("eos", "eot", "eom")]
        named = sorted(self._ids[token] for token in _TURN_ENDS & self._ids.keys())
        return [token_id for token_id in dict.fromkeys(declared + named) if token_id is not None]

    @property
    def chat_template(self) -> str | None:
        return self._metadata.get("tokenizer.chat_template") or family_template(self._model_names, self._ids)

    def role_id(self, role: str) -> int | None:
        token_id = self._get(f"{role}_token_id", _SENTENCEPIECE_ROLES.get(role) if self._kind == "llama" else None)
        return token_id if isinstance(token_id, int) and 0 <= token_id < len(self.tokens) else None

    def tokenizer(self, pre_tokenizer: str | None = None) -> Tokenizer:
        ids = {role: self.role_id(key) for role, key in _ROLE_KEYS.items()}
        names = {role: self.tokens[token_id] for role, token_id in ids.items() if token_id is not None}
        backend = (
            self._sentencepiece(pre_tokenizer, names) if self._kind == "llama" else self._bpe(pre_tokenizer, names)
        )
        if self._get("normalizer.nfc"):
            backend.normalizer = normalizers.Sequence([normalizers.NFC(), *(backend.normalizer or ())])
        added = (TokenType.UNKNOWN, TokenType.CONTROL, TokenType.USER_DEFINED)
        backend.add_tokens([self._added(self.tokens[i], kind) for i, kind in enumerate(self._types) if kind in added])
        adds_bos = self._get("add_bos_token", self._kind != "gpt2" or self._get("pre") in _BOS_BY_DEFAULT)
        if adds_bos and ids["bos_token"] is not None:
            bos = {"id": "bos", "ids": [ids["bos_token"]], "tokens": [names["bos_token"]]}
            backend.post_processor = processors.TemplateProcessing(single="bos $A", special_tokens=[bos])
        return Tokenizer(backend, names, self.chat_template)

    def _bpe(self, pre_tokenizer: str | None, names: Mapping[str, str]) -> tokenizers.Tokenizer:
        rule = split_rule(pre_tokenizer or ("gemma4" if self._kind == "gemma4" else self._get("pre") or "default"))
        if "tokenizer.ggml.merges" not in self._metadata:
            raise ModelError(f"{self._file} has a BPE vocabulary and no merges. Convert the model again.")
        # llama.cpp tolerates merges of tokens that are not in the vocabulary, so published files have some.
        merges = [merge for merge in map(parse_merge, self._list("merges", str)) if can_apply(merge, self._ids)]
        if self._kind == "gemma4":
            merges += self._line_break_merges(set(merges))
        return build_bpe(self._ids, merges, rule, unknown=names.get("unk_token"))

    def _line_break_merges(self, present: set[Merge]) -> list[Merge]:
        """In Gemma 4 a run of line breaks that has a token is that token, with or without merges that lead to it."""
        runs = {token: 0.0 for token in self.tokens if not token.strip("\n")}
        return [merge for merge in merges_by_score(runs, self._ids) if merge not in present]

    def _sentencepiece(self, pre_tokenizer: str | None, names: Mapping[str, str]) -> tokenizers.Tokenizer:
        rule = split_rule(pre_tokenizer) if pre_tokenizer else SplitRule((), byte_level=False)
        entries = zip(self.tokens, self._per_token("scores", 0.0), self._types, strict=True)
        scores = {token: score for token, score, kind in entries if kind in (TokenType.NORMAL, TokenType.USER_DEFINED)}
        merges = merges_by_score(scores, self._ids)
        space_prefix = self._get("add_space_prefix", True)
        return build_bpe(self._ids, merges, rule, unknown=names.get("unk_token"), space_prefix=space_prefix)

    def _added(self, token: str, kind: int) -> AddedToken:
        """GGUF does not record which tokens swallow the white space beside them; these are the models known to."""
        model = self._model_names
        lstrip = (token == "<mask>" and "jina-v2" in model) or (token == "[MASK]" and "modern-bert" in model)
        rstrip = ("phi-3" in model or "phi3" in model) and token not in ("<unk>", "<s>", "<|endoftext|>")
        return AddedToken(token, special=kind != TokenType.USER_DEFINED, normalized=False, lstrip=lstrip, rstrip=rstrip)

    @property
    def _model_names(self) -> str:
        keys = ("general.architecture", "general.name", "tokenizer.ggml.pre")
        return " ".join(str(self._metadata.get(key, "")) for key in keys).lower()

    def _per_token(self, key: str, default: float) -> list[Any]:
        values = self._list(key, int | float) or [default] * len(self.tokens)
        if len(values) < len(self.tokens):
            raise self._damaged(key)
        return values[: len(self.tokens)]

    def _list(self, key: str, kind: Any) -> list[Any]:
        values = self._get(key, [])
        if not isinstance(values, list) or (values and not isinstance(values[0], kind)):
            raise self._damaged(key)
        return values

    def _get(self, key: str, default: Any = None) -> Any:
        return self._metadata.get(f"tokenizer.ggml.{key}", default)

    def _damaged(self, key: str) -> ModelError:
        return ModelError(f"{self._file} is damaged: tokenizer.ggml.{key} is malformed. Convert the model again.")
