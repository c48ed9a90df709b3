"""The forms in which models mark their reasoning."""

from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class ReasoningFormat:
    """The markers around reasoning. A plugin in `lenshub.reasoning_parsers` is an instance.

    Attributes:
        answer_tags: A pair that the model may put around the answer that follows.
        recurs: The markers count anywhere in an answer, and not only at its start.
        signs: Regular expressions that all match a chat template which uses this form.
    """

    opening: str
    closing: str
    answer_tags: tuple[str, str] | None = None
    _: KW_ONLY
    recurs: bool = False
    signs: tuple[str, ...] = ()

    @property
    def markers(self) -> tuple[str, ...]:
        return (self.opening, self.closing, *(self.answer_tags or ()))

    def is_open_in(self, prompt_text: str) -> bool:
        """Whether the template has begun the reasoning for the model."""
        return prompt_text.rstrip().endswith(self.opening)

    def is_closed_in(self, prompt_text: str) -> bool:
        """Whether the template has ended it, as most do when thinking is switched off."""
        return prompt_text.rstrip().endswith(self.closing)


THINK = ReasoningFormat("<think>", "</think>", signs=("</?think>",))
