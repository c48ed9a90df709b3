"""`lenshub batch`: cases through candidates, to a table of scored answers."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hub.cli.batch_flags import add_batch_flags, experiment_of
from hub.cli.flags import Commands
from hub.cli.outputs import check_output, write_output
from hub.cli.session import scheduled_service
from hub.cli.terminal import ProgressLine, print_rows, printable, remark
from hub.core.errors import InvalidRequest
from hub.core.settings import QueueLimits, Settings
from hub.core.units import counted

if TYPE_CHECKING:
    from hub.batch.captions import Captions
    from hub.batch.cases import Case
    from hub.batch.results import Results
    from hub.batch.rows import ResultRow
    from hub.batch.summary import Summary

MOST_FAILURES_SHOWN = 10


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser(
        "batch",
        help="run your cases through models, and score them",
        description="Answer every case with every candidate, and write one row for each as it ends. "
        "The summary goes to stdout. The exit status is 1 if a row failed.",
        conflict_handler="resolve",
    )
    add_batch_flags(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from hub.batch.captions import Captions
    from hub.batch.cases import counted_cases
    from hub.batch.keys import row_keys
    from hub.batch.remarks import remarks_on
    from hub.batch.results import Results, set_aside_path
    from hub.batch.summary import summarize

    check_output(args.output, args.inputs, (".jsonl", ".csv"))
    if args.report:
        check_output(args.report, args.inputs, (".html", ".htm"))
    if args.overwrite and not args.captions:
        raise InvalidRequest("--overwrite is for --captions. To start afresh, name another output.")
    experiment, remarks = experiment_of(args), list[str]()
    with ExitStack() as held, ProgressLine("Checking the files") as line:
        cases = counted_cases(case for given in args.inputs for case in _cases(given, args, held, remarks))
        captions = Captions(cases, experiment, overwrite=args.overwrite) if args.captions else None
        remarks += remarks_on(cases, experiment)

        def keys() -> Iterator[list[str]]:
            for done, own in enumerate(row_keys(cases, experiment)):
                line.say(f"{done:,} of {len(cases):,}")
                yield own

        results = held.enter_context(closing(Results(args.output, cases, experiment, keys())))
        line.clear()
        if results.set_aside:
            rows = counted(results.set_aside, "row")
            remarks.append(f"{rows} of other files or settings will move to {set_aside_path(args.output)}.")
        for text in remarks:
            remark(text)
        _answer(args, results, captions)
        summary = summarize(results)
        _print_summary(summary)
        if args.report:
            from hub.ui.batch_html import BatchViews

            write_output(args.report, BatchViews().report(args.output.stem, results, remarks))
    return int(bool(summary.failed or (captions and captions.failures)))


def _cases(given: Path | str, args: argparse.Namespace, held: ExitStack, remarks: list[str]) -> Iterator[Case]:
    from hub.batch.bundles import bundled_cases, unpack
    from hub.batch.captions import is_visual
    from hub.batch.cases import Case, beside, files_under, table_cases
    from hub.batch.results import set_aside_path
    from hub.batch.tables import TABLE_SUFFIXES

    if isinstance(given, str):
        yield Case.of_file(given)
    elif given.is_dir():
        own = {file.resolve() for file in (args.output, set_aside_path(args.output), args.report) if file}
        files = [file for file in files_under(given) if file.resolve() not in own]
        chosen = list(filter(is_visual, files)) if args.captions else files
        if others := sum(file.suffix != ".txt" and not is_visual(file) for file in files if args.captions):
            remarks.append(f"{counted(others, 'file')} in {given} left out: only pictures and clips get captions.")
        if tables := [file for file in chosen if file.suffix.lower() in TABLE_SUFFIXES]:
            remarks.append(f"{tables[0]} is a case like the other files. If it lists the cases, name it instead.")
        yield from map(Case.of_file, chosen)
    elif given.suffix.lower() == ".zip":
        if args.captions:
            raise InvalidRequest(f"Captions cannot be written into {given}. Unpack it, and name the folder.")
        folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="lenshub-")))
        unpack(given, folder)
        yield from bundled_cases(folder, remarks)
    elif given.suffix.lower() in TABLE_SUFFIXES:
        yield from table_cases(given, beside(given), remarks)
    elif given.exists():
        yield Case.of_file(given)
    else:
        yield replace(Case.of_file(given), files=(), problem=f"There is no file or folder {given}.")


def _answer(args: argparse.Namespace, results: Results, captions: Captions | None) -> None:
    from hub.batch.runner import BatchRunner
    from hub.service import OWNER

    experiment, line, failures = results.experiment, ProgressLine(), set[str]()

    def on_row(row: ResultRow) -> None:
        if row.error and row.error not in failures and len(failures) < MOST_FAILURES_SHOWN:
            failures.add(row.error)
            line.clear()
            remark(f"lenshub: case {row.case}, {row.candidate}: {row.error}")
        if captions:
            captions.write(row)

    queue = QueueLimits(active=max(QueueLimits.active, args.concurrency or 0))
    settings = Settings(options=experiment.options, speech_model=experiment.speech_model, queue=queue)
    with scheduled_service(settings) as service, line:
        runner = BatchRunner(service, OWNER, results, args.concurrency, on_row)
        try:
            with closing(runner.advance()) as advancing:
                for progress in advancing:
                    line.label = progress.label
                    if progress.loading:
                        line.show(progress.loading)
                    elif progress.total:
                        line.say(str(progress))
        except KeyboardInterrupt:
            line.clear()
            remark(f"The rows so far are in {args.output}. The same command does the rest.")
            raise
    if kept := len(results.cases) * len(experiment.candidates) - progress.total:
        remark(f"{counted(kept, 'row')} kept from an earlier run.")
    noted = 0
    for row in results.rows():
        noted += bool(row.notes)
        if captions:
            captions.write(row)
    notes = [f"See the notes column of {counted(noted, 'row')}: something was cut or left out."] if noted else []
    for text in (*runner.notices, *notes, *(captions.remarks() if captions else ())):
        remark(text)


def _print_summary(summary: Summary) -> None:
    table = [("candidate", "score", "95% interval", "scored", "failed", "seconds a case", "tokens a case")]
    for one in summary.standings:
        score = ("-", "-") if one.score is None else (f"{one.score:.0%}", "{:.0%} to {:.0%}".format(*one.interval))
        counts = f"{len(one.scores):,} of {summary.cases:,}", f"{one.failed:,}"
        table.append((one.label, *score, *counts, f"{one.seconds:.2f}", f"{one.tokens:.0f}"))
    print_rows(table)
    by_field = [
        f"{one.label}: " + ", ".join(f"{name} {share:.0%}" for name, share in one.fields.items())
        for one in summary.standings
        if one.fields
    ]
    for line in (*by_field, *summary.verdicts):
        print(printable(line))
