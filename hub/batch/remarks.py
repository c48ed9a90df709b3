"""What will not go as its author may think, said before a run."""

from collections.abc import Iterator, Sequence

from hub.batch.cases import Case
from hub.batch.experiment import CASE_PROMPT, DEFAULT_PROMPT, Experiment
from hub.batch.scoring import alternatives, grade, is_by_field
from hub.core.units import counted


def remarks_on(cases: Sequence[Case], experiment: Experiment) -> Iterator[str]:
    prompts = {candidate.prompt for candidate in experiment.candidates}
    own = sum(bool(case.prompt) for case in cases)
    if own and any(prompt and CASE_PROMPT not in prompt for prompt in prompts):
        yield (
            f"The table's own prompt is used for {counted(own, 'case')}. "
            f"To add to it, write {CASE_PROMPT} in yours where it should stand."
        )
    if "" in prompts and (without := sum(bool(case.name and not case.prompt) for case in cases)):
        yield f"No prompt is given for {counted(without, 'case')}, so it is {DEFAULT_PROMPT!r}"
    if 0 < (unscored := sum(not (case.expected or case.problem) for case in cases)) < len(cases):
        yield f"No answer is expected for {counted(unscored, 'case')}, so there is no score there."
    if lists := sum(bool(alternatives(case.expected)) and not is_by_field(case.expected, experiment) for case in cases):
        yield f"A list is expected for {counted(lists, 'case')}. Any one of its texts counts as right."
    unusable = [
        n for n, case in enumerate(cases, 1) if case.expected and grade("", case.expected, experiment).score is None
    ]
    if unusable:
        yield (
            f"The expected answer is not JSON in {counted(len(unusable), 'case')}, such as number {unusable[0]}, "
            "so there is no score there."
        )
