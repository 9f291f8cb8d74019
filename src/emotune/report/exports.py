"""A page's figures and tables as files for a paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from emotune.files import write_csv, write_text
from emotune.report.figures import Plot

Table = Sequence[Sequence[str]]
"""A header and its rows."""

LATEX_TEXT = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": "{`}"}
    | dict.fromkeys(map(chr, range(32)), " ")
)


def write_figures(folder: Path, plots: Mapping[str, Plot]) -> None:
    folder.mkdir()
    for name, plot in plots.items():
        for suffix in ("pdf", "png"):
            plot.save(folder / f"{name}.{suffix}")


def write_tables(folder: Path, tables: Mapping[str, Table]) -> None:
    for name, (header, *rows) in tables.items():
        write_csv(folder / f"{name}.csv", header, (dict(zip(header, row, strict=True)) for row in rows))
        write_text(folder / f"{name}.tex", latex([header, *rows]))


def latex(table: Table) -> str:
    """A plain tabular, which needs no package."""
    header, *rows = (" & ".join(cell.translate(LATEX_TEXT) for cell in row) + r" \\" for row in table)
    columns = "l" + "r" * (len(table[0]) - 1)
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", "\\end{tabular}\n"]
    )
