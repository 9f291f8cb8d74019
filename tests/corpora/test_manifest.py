import csv
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotune.corpora import tables
from emotune.corpora.manifest import read_manifest
from emotune.errors import UserError
from emotune.files import write_csv

CLEAN = 'path,text,label,speaker,stress,start\na/é.wav,"Café, it’s €5",anger,03,yes,1.5\na/b.wav,NA,none,None,no,0\n'
CELLS = list(csv.reader(CLEAN.splitlines()))
SEMICOLONS = "\n".join(";".join(row) for row in CELLS).replace("1.5", "1,5")
FORMS = {
    "semicolons": SEMICOLONS.encode(),
    "tabs": "\n".join("\t".join(row) for row in CELLS).encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "excel unicode": CLEAN.encode("utf-16"),
    "excel western": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n").encode(),
    "title": f"My study, 2026\n\n{SEMICOLONS}".encode(),
    "header case": CLEAN.replace("path,text,label", " Path,TEXT ,Label").encode(),
    "windows paths": CLEAN.replace("a/", "a\\").encode(),
    "label spelling": CLEAN.replace("anger", "Angry ").encode(),
    "stress as numbers": CLEAN.replace("yes", "1").replace(",no,", ",0,").encode(),
    "stress as words": CLEAN.replace("yes", "Stress").replace(",no,", ",non-stress,").encode(),
    "clock times": CLEAN.replace("1.5", "0:00:01.500").encode(),
}


def content(path):
    return [
        (str(i.path.relative_to(path.parent)), i.text, i.label, i.speaker, i.stress, i.start, i.problem)
        for i in read_manifest(path)
    ]


EXPECTED = [
    ("a/é.wav", "Café, it’s €5", "anger", "03", True, 1.5, None),
    ("a/b.wav", "NA", "none", "None", False, 0, None),
]


@pytest.mark.parametrize("form", FORMS)
def test_text_tables_as_people_save_them(tmp_path, form):
    (path := tmp_path / "list.csv").write_bytes(FORMS[form])
    assert content(path) == EXPECTED


def test_workbooks_and_json_lines(tmp_path):
    typed = [[*CELLS[1][:4], True, 1.5], [*CELLS[2][:4], False, 0]]
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    sheet = book.create_sheet()
    for row in (["Recordings"], [], CELLS[0], *typed):
        sheet.append(row)
    book.save(tmp_path / "list.xlsx")
    (tmp_path / "list.jsonl").write_text(
        "\n\n".join(json.dumps(dict(zip(CELLS[0], row, strict=True))) for row in typed)
    )
    assert content(tmp_path / "list.xlsx") == content(tmp_path / "list.jsonl") == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,emotion\na.wav,sad", "no column named path or text"),
        ("text,label\nwell, no,sad", "row 2 has more cells"),
        ('text,label\n"open,sad\nnext,sad', "quotation mark"),
        ("text,label,Label\na,b,c", "two columns named label"),
        ("text,label\n", "no rows"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "list.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_manifest(path)


def test_other_column_names_are_mapped_and_a_wrong_mapping_is_refused(tmp_path):
    (path := tmp_path / "list.csv").write_text("File Name,Emotion\na.wav,sad")
    assert read_manifest(path, {"path": "file name", "label": "emotion"})[0].label == "sad"
    with pytest.raises(UserError, match=r"data\.columns\.speaker"):
        read_manifest(path, {"path": "file name", "speaker": "actor"})


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_BYTES"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 1)
    (path := tmp_path / "list.csv").write_bytes(CLEAN.encode())
    with pytest.raises(UserError, match="limit"):
        read_manifest(path)


@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from("\n\"',;=@"), min_size=1)
        .map(str.strip)
        .filter(bool),
        min_size=1,
    )
)
def test_any_text_survives_being_written_and_read(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("table") / "list.csv"
    write_csv(path, ["text", "label"], [{"text": text, "label": "sad"} for text in texts])
    assert [item.text for item in read_manifest(path)] == texts
