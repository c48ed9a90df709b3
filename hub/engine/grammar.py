"""Enforces a JSON schema or a tool call while decoding, with llguidance."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from hub.core.errors import InvalidRequest
from hub.core.request import Request, Tool
from hub.output import Dialect
from hub.output.schemas import json_rule, literal, loosened


class Grammar:
    """The tokens that keep one answer in its form. When the form is complete, only an end token does."""

    def __init__(self, matcher: LLMatcher, vocabulary: LLTokenizer, end_ids: Sequence[int]) -> None:
        self._matcher = matcher
        self._vocabulary = vocabulary
        self._end_ids = list(end_ids)

    def restrict(self, scores: Tensor, also: Sequence[int] = ()) -> None:
        """Rules out every token that would break the form, except those in `also`."""
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        self._check()
        allowed = np.unpackbits(bits, count=len(scores), bitorder="little").view(bool)
        allowed[list(also)] = True
        scores.masked_fill_(torch.from_numpy(~allowed).to(scores.device), -np.inf)

    def forced(self) -> list[int]:
        return self._matcher.compute_ff_tokens()

    @property
    def complete(self) -> bool:
        return self._matcher.is_accepting()

    def after(self, text: bytes) -> "Grammar | None":
        """A copy that has read `text`, or `None` if that breaks the form."""
        matcher = self._matcher.deep_copy()
        tokens = self._vocabulary.tokenize_bytes(text)
        fits = matcher.try_consume_tokens(tokens) == len(tokens)
        return Grammar(matcher, self._vocabulary, self._end_ids) if fits else None

    def forbid_ending(self, scores: Tensor) -> None:
        """For the reasoning, which is free but must be followed by the answer."""
        scores[self._end_ids] = -np.inf

    def take(self, token_id: int) -> None:
        if token_id not in self._end_ids:
            self._matcher.consume_token(token_id)
            self._check()

    def _check(self) -> None:
        if self._matcher.is_error():
            raise InvalidRequest(f"The schema is too complex to enforce: {_cause(self._matcher)}. Simplify it.")


class Grammars:
    """Makes the grammars of one model."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, vocab_size: int, end_ids: Collection[int], dialect: Dialect
    ) -> None:
        self._tokenizer = tokenizer
        self._vocab_size = vocab_size
        self._end_ids = sorted(token_id for token_id in end_ids if token_id < vocab_size)
        self._dialect = dialect
        self._calls = dialect.call_format

    def start(self, request: Request) -> Grammar | None:
        """The grammar that `request` asks for, if any. With a schema and optional tools, either form will do."""
        if not request.enforced:
            return None
        bodies = {f"tool_{index}": self._body(tool) for index, tool in enumerate(request.callable_tools)}
        before, after = self._calls.brackets
        opening = self._marker(self._dialect.call_header + self._calls.opening + before)
        closing = self._marker(after + self._calls.closing)
        forms = [f"{opening} @{name} {closing}" for name in bodies]
        if request.schema is not None:
            bodies["answer"] = f"start: {json_rule(request.schema)}"
            forms.append(f"{self._marker(self._dialect.answer_header)} @answer")
        subject = "The response schema" if request.schema is not None else "A tool's parameter schema"
        return self._compile(f"start: {' | '.join(forms)}", bodies, subject)

    def open_call(self, tools: Sequence[Tool]) -> Grammar:
        """What may follow a call's opening marker. A tool that is not strict takes any values."""
        held = [tool if tool.strict else replace(tool, parameters=loosened(tool.parameters)) for tool in tools]
        bodies = {f"tool_{index}": self._body(tool) for index, tool in enumerate(held)}
        separator, (before, after) = self._calls.separator, self._calls.brackets
        more = "" if separator is None else f"({self._marker(separator)} call)*"
        calls = " | ".join(f"@{name}" for name in bodies)
        rules = f"start: {self._marker(before)} call {more} {self._marker(after + self._calls.closing)}\ncall: {calls}"
        return self._compile(rules, bodies, "A strict tool's parameter schema")

    def _compile(self, rules: str, bodies: dict[str, str], subject: str) -> Grammar:
        grammars = [{"name": name, "lark_grammar": lark} for name, lark in bodies.items()]
        whole = json.dumps({"grammars": [{"lark_grammar": rules}, *grammars]})
        matcher = LLMatcher(self._vocabulary, whole, log_level=0)
        if matcher.is_error():
            raise InvalidRequest(f"{subject} cannot be enforced: {_cause(matcher)}. Mend or simplify it.")
        return Grammar(matcher, self._vocabulary, self._end_ids)

    @cached_property
    def _vocabulary(self) -> LLTokenizer:
        """Built at the first request that needs it, since that takes up to a second."""
        if not self._end_ids:
            raise InvalidRequest("This model declares no end token, so the form of its answers cannot be enforced.")
        try:
            return from_tokenizer(self._tokenizer, max(self._vocab_size, len(self._tokenizer)), self._end_ids)
        except ValueError as error:
            raise InvalidRequest(f"A schema cannot be enforced with this model's tokenizer: {error}.") from error

    def _body(self, tool: Tool) -> str:
        if self._calls.grammar is None:
            raise InvalidRequest("This model's tool parser has no grammar to enforce. Make no tool required or strict.")
        rules = [self._calls.grammar(tool)]
        for name, marker in self._calls.inner_markers.items():
            rules.append(f"{name}: {self._marker(marker)}")
            # No expression matches a special token, so only text has to stop at the first marker by being lazy.
            is_special = marker in self._special_ids
            rules.append(
                f"until_{name}: /(?s:.+)/? {name}" if is_special else f"until_{name}[lazy]: /(?s:.*)/ {literal(marker)}"
            )
        return "\n".join(rules)

    @cached_property
    def _special_ids(self) -> dict[str, int]:
        """The tokens in this model's markers that llguidance takes for special, and never for their text."""
        markers = (*self._calls.markers, self._dialect.call_header, self._dialect.answer_header)
        added = self._tokenizer.get_added_vocab().items()
        used = ((name, token_id) for name, token_id in added if any(name in marker for marker in markers))
        return {name: token_id for name, token_id in used if self._vocabulary.is_special_token(token_id)}

    def _marker(self, text: str) -> str:
        """A marker in Lark, where a special token has to be named by its id."""
        ids = self._special_ids
        parts = re.split(f"({'|'.join(map(re.escape, sorted(ids, key=len, reverse=True))) or '(?!)'})", text)
        return " ".join(f"<[{ids[part]}]>" if part in ids else literal(part) for part in parts if part)


def _cause(matcher: LLMatcher) -> str:
    """llguidance's message, less its places in a grammar that the caller never saw."""
    lines = matcher.get_error().strip().splitlines()
    cause = next((line for line in lines if line.startswith("error: ")), lines[0])
    return re.sub(r"^(error: |at \d+\(\d+\): |failed to compile JSON schema: )+", "", cause).split(". ")[0].rstrip(".")
