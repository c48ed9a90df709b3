"""One interface to a vocabulary, whichever files it came from."""

import threading
from collections.abc import Iterable, Mapping

import tokenizers

from hub.core.errors import InvalidRequest
from hub.core.token_bytes import BYTE_LEVEL_SPACE, token_bytes


class Tokenizer:
    """Turns text into token ids and back. Several threads may share one.

    *Special* tokens are matched whole, before the text is split. The *control* tokens among them mark a
    prompt's structure; they and the unknown token are the ones that `parse_special` and `skip_special` are about.

    Attributes:
        backend: The `tokenizers.Tokenizer` that does the work.
        names: The tokens that have a role, under `bos_token`, `eos_token`, `pad_token` and `unk_token`.
        chat_template: The model's Jinja template, if it has one.
    """

    def __init__(self, backend: tokenizers.Tokenizer, names: Mapping[str, str], chat_template: str | None) -> None:
        self.backend = backend
        self.names = names
        self.chat_template = chat_template
        self._added = backend.get_added_tokens_decoder()
        self._byte_level = backend.decoder is not None and backend.decoder.decode(["a", BYTE_LEVEL_SPACE]) == "a "
        self._lock = threading.Lock()  # Whether special tokens are parsed is a setting of the backend.

    def __len__(self) -> int:
        return int(self.backend.get_vocab_size())

    @property
    def bos_id(self) -> int | None:
        return self._role_id("bos_token")

    @property
    def eos_id(self) -> int | None:
        return self._role_id("eos_token")

    @property
    def pad_id(self) -> int | None:
        return self._role_id("pad_token")

    def encode(self, text: str, *, parse_special: bool = True) -> list[int]:
        """The ids of `text` alone, with no BOS. Without `parse_special`, a control token in it is plain text."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InvalidRequest(f"Character {error.start + 1} of the text is not valid Unicode. Remove it.") from error
        with self._lock:
            self.backend.encode_special_tokens = not parse_special
            return list(self.backend.encode(text, add_special_tokens=False).ids)

    def decode(self, ids: Iterable[int], *, skip_special: bool = False) -> str:
        shown = [token_id for token_id in ids if not (skip_special and self._is_reserved(token_id))]
        pieces = [self.piece(token_id) for token_id in shown]
        # The library's byte-level decoder would take the letters of an added token for bytes.
        if self._byte_level:
            return b"".join(pieces).decode(errors="replace")
        return str(self.backend.decode(shown, skip_special_tokens=False))

    def token_id(self, token: str) -> int | None:
        """The id of a token as the vocabulary writes it, such as `<|im_end|>` or `Ġthe`."""
        token_id: int | None = self.backend.token_to_id(token)
        return token_id

    def piece(self, token_id: int) -> bytes:
        """The bytes that a token stands for, which may be part of a character."""
        name = self.backend.id_to_token(token_id) if 0 <= token_id < 2**32 else None
        if name is None:
            raise InvalidRequest(f"No token has the id {token_id}; the vocabulary holds {len(self):,}.")
        added, special = self.is_special(token_id), self._is_reserved(token_id)
        return token_bytes(name, byte_level=self._byte_level, added=added, special=special)

    def is_special(self, token_id: int) -> bool:
        return token_id in self._added

    def is_control(self, token_id: int) -> bool:
        """The unknown token is one only where it has another role too, as GPT-2's end of text has."""
        roles = {role for role in self.names if self._role_id(role) == token_id}
        return self._is_reserved(token_id) and roles != {"unk_token"}

    def _is_reserved(self, token_id: int) -> bool:
        return token_id in self._added and self._added[token_id].special

    def _role_id(self, role: str) -> int | None:
        return self.token_id(self.names[role]) if role in self.names else None
