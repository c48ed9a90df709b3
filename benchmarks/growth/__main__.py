"""Prints the table. Usage: python -m benchmarks.growth [AREA...] [-k WORDS]"""

import argparse
import importlib
import pkgutil
import sys

from benchmarks.growth import areas
from benchmarks.growth.cases import HEADER, Case, table_row
from benchmarks.growth.measuring import Unmeasured, measure

AREAS = [module.name for module in pkgutil.iter_modules(areas.__path__)]


def cases_of(area: str) -> list[Case]:
    return importlib.import_module(f"{areas.__name__}.{area}").CASES


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth")
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"{', '.join(AREAS)}; all by default")
    parser.add_argument("-k", default="", metavar="WORDS", help="only the rows whose name holds these words")
    given = parser.parse_args()
    if unknown := set(given.areas) - set(AREAS):
        parser.error(f"there is no area {min(unknown)}; choose from {', '.join(AREAS)}")
    print(HEADER, flush=True)
    status = 0
    for case in (case for area in given.areas or AREAS for case in cases_of(area) if given.k in case.name):
        try:
            print(table_row(case, *(measure(case, size) for size in case.sizes)), flush=True)
        except Unmeasured as error:
            print(f"| {case.name} | | | | | **failed**: {error} |", flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
