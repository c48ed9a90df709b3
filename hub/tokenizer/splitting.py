"""What a pre-tokenizer type is: where text is cut before BPE sees it."""

from collections.abc import Container
from dataclasses import KW_ONLY, dataclass

from tokenizers import Regex, pre_tokenizers


@dataclass(frozen=True)
class SplitRule:
    """One pre-tokenizer type. A plugin in `lenshub.pre_tokenizers` is an instance.

    Attributes:
        patterns: Oniguruma expressions. Each in turn cuts every piece before and after its matches.
        byte_level: The vocabulary is written in GPT-2's byte alphabet. If not, it has `▁` for a space and
            `<0xNN>` for the bytes of a character that it lacks.
        ignore_merges: A piece that is in the vocabulary is one token, whatever the merges would make of it.
    """

    patterns: tuple[str, ...]
    _: KW_ONLY
    byte_level: bool = True
    ignore_merges: bool = False

    def pre_tokenizer(self, vocabulary: Container[str]) -> pre_tokenizers.PreTokenizer:
        steps: list[pre_tokenizers.PreTokenizer] = [
            pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in self.patterns
        ]
        if self.byte_level:
            steps.append(pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False))
            # BPE drops a byte that has no token, and would then merge its neighbours across the gap.
            lacking = [letter for letter in pre_tokenizers.ByteLevel.alphabet() if letter not in vocabulary]
            if lacking:
                letters = "".join(rf"\x{{{ord(letter):x}}}" for letter in sorted(lacking))
                steps.append(pre_tokenizers.Split(Regex(f"[{letters}]"), "removed"))
        return pre_tokenizers.Sequence(steps)
