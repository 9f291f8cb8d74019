"""`emotune compare`"""

from pathlib import Path

from emotune.errors import UserError

USAGE = """\
Examples:
  emotune compare outputs/                  rank every run below a folder
  emotune compare outputs/old outputs/new   set each run against the first

Runs that were tested on the same items share a table. It gives each run's date,
scores and 95% interval, its paired difference from the table's first run, whether
its test speakers were unseen, and the settings in which the runs differ.
A difference whose interval holds 0 may be chance.

Runs that share speakers with their training data rank last. Unfinished runs are
named and left out."""


def run(arguments: list[str]) -> None:
    if {"-h", "--help"} & {*arguments}:
        print(USAGE)
        return
    if not arguments:
        raise UserError(f"Name the runs' folders, or a folder that holds them.\n\n{USAGE}")
    from emotune.report.comparison import compare

    tables, notes = compare([Path(argument).expanduser() for argument in arguments])
    for title, rows in tables:
        # Plain lines, since a table that is fitted to the terminal would cut the runs' names short.
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print(title, *(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows), "", sep="\n")
    for note in notes:
        print(note)
