"""`emotune compare`"""

from pathlib import Path

from emotune.errors import UserError

USAGE = "emotune compare RUN RUN ...\n\nEach run's scores, and its paired difference from the first."


def run(arguments: list[str]) -> None:
    if {"-h", "--help"} & {*arguments}:
        print(USAGE)
        return
    if not arguments:
        raise UserError(f"Name the runs' output folders.\n\n{USAGE}")
    from emotune.report.comparison import compare
    from emotune.report.summary import print_table

    print_table(compare([Path(argument).expanduser() for argument in arguments]))
