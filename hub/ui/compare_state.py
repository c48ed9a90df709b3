"""All that the server holds for one page's Compare tab."""

from dataclasses import dataclass, field

from markupsafe import Markup

from hub.core.errors import InvalidRequest
from hub.ui.blind import masked
from hub.ui.comparison import Round
from hub.ui.saved_comparisons import Pair, comparison_id, new_pair
from hub.ui.views import message_html, render


@dataclass
class Comparison:
    """What one page has said so far. `shown` is its `rounds`, as HTML."""

    chats: Pair = field(default_factory=new_pair)
    rounds: list[Round] = field(default_factory=list)
    shown: Markup = field(default_factory=Markup)
    running: Round | None = None

    @property
    def id(self) -> str:
        return comparison_id(self.chats[0].id)

    @property
    def blind(self) -> bool:
        return any(chat.sealed for chat in self.chats)

    @property
    def marker(self) -> Markup:
        """Tells the browser what to ask for after a reload."""
        return Markup('<span data-comparison="{}" hidden></span>').format(self.id)

    def answers(self, turn: Round) -> Markup:
        if self.blind:
            return render("compare/blind.html", answers=masked(turn))
        return render("compare/turn.html", turn=turn)

    def redraw(self) -> None:
        turns = Markup().join(message_html(turn.question) + self.answers(turn) for turn in self.rounds)
        self.shown = turns and self.marker + turns

    def require_quiet(self) -> None:
        if self.running:
            raise InvalidRequest("The models are still answering. Wait for them, or press Stop.")

    def continued(self, *, blind: bool) -> "Comparison":
        """The comparison that a message goes to. Names that have been seen cannot be hidden again."""
        self.require_quiet()
        if self.blind and self.rounds:
            if not blind:
                raise InvalidRequest("This comparison is blind. Vote, or show the names, first.")
            return self
        return Comparison(new_pair(sealed=blind)) if blind or self.blind else self
