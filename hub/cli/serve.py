"""`lenshub serve`: the page and the API on one port."""

import argparse
import os
from functools import partial

from hub.cli.environment import EnvironmentFlags
from hub.cli.flags import Commands
from hub.cli.serve_flags import add_serve_flags, read_settings
from hub.deploy.shadowing import hide_spaces_folder


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser(
        "serve",
        help="serve the page and the API",
        description="Serve the page and the API on one port.",
        epilog="Each flag can also be set in the environment as LENSHUB_<FLAG>, such as LENSHUB_API_KEY. "
        "LENSHUB_MODEL and LENSHUB_AUTH take several values parted by commas, and LENSHUB_EXAMPLE one a line.",
    )
    add_serve_flags(parser)
    parser.set_defaults(run=partial(_run, EnvironmentFlags(parser)))


def _run(flags: EnvironmentFlags, args: argparse.Namespace) -> None:
    flags.fill(args, os.environ)
    settings = read_settings(args, os.environ)
    hide_spaces_folder()
    from hub.cli.serving import serve_until_stopped

    serve_until_stopped(settings)
