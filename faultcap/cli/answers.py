"""`--fixtures` and `--approve`, for every command that runs a recipe."""

import argparse


def add_answer_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fixtures",
        action="append",
        default=[],
        metavar="[DEPENDENCY=]FILE",
        help="answers for dependencies: a fixtures file, a HAR, a cassette, Keploy mocks or a journal; may be repeated",
    )
    parser.add_argument(
        "--approve",
        action="append",
        default=[],
        metavar="DEPENDENCY",
        help="let this live_explicit dependency be called for real, writes included",
    )
