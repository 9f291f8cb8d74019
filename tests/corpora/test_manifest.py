import csv
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotune.corpora import tables
from emotune.corpora.decoding import decode
from emotune.corpora.manifest import read_frame, read_manifest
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
    "pandas times": CLEAN.replace("1.5", "0 days 00:00:01.500000").encode(),
    "iso times": CLEAN.replace("1.5", "P0DT0H0M1.5S").encode(),
    "milliseconds": CLEAN.replace("start", "Start (ms)").replace("1.5", "1500").encode(),
    "other names": CLEAN.replace("path,text,label,speaker", "File Name,transcript,Emotion,speakerID").encode(),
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
        ("id,emotion\n7,sad", "no column named path or text.*id, emotion"),
        ("path,actor,participant\na.wav,1,1\nb.wav,1,2", "data.columns.speaker=actor or"),
        ("path,start_sample,end_sample\na.wav,0,800", "samples"),
        ("path,offset\na.wav,1", "the start or the end"),
        ("path,start_ms,start_time\na.wav,0,0", "could be the start"),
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


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("start_time,end_time", "0.5,2"),
        ("startMs,endMs", "500,2000"),
        ("start (ms),end (ms)", '\uff15\uff10\uff10,"2,000.0"'),
        ("onset,offset", "0.5,2"),
        ("offset,duration", "0.5,1.5"),
        ("start,duration_ms", "500 ms,1500"),
    ],
)
def test_spans_under_other_names_and_units(tmp_path, header, cells):
    (path := tmp_path / "list.csv").write_text(f"path,{header}\na.wav,{cells}")
    assert [(item.start, item.end, item.columns) for item in read_manifest(path)] == [(0.5, 2, ())]


def test_a_column_that_only_sounds_like_a_field_is_kept_as_it_is(tmp_path):
    (path := tmp_path / "list.csv").write_text("path,label,Emotion,sentence,set,duration\na.wav,sad,x,a01,B,2")
    (item,) = read_manifest(path)
    assert (item.label, item.text, item.split, item.end, item.problem) == ("sad", None, None, None, None)
    assert dict(item.columns) == {"Emotion": "x", "sentence": "a01", "set": "B", "duration": "2"}


def test_a_data_frame_is_read_as_a_table_is(tmp_path):
    ends = pd.to_timedelta([1.2, None], "s")
    items = read_frame(pd.DataFrame({"file": [tmp_path / "a.wav", None], "speaker": [3, None], "end": ends}))
    assert [(i.path, i.speaker, i.end) for i in items] == [(tmp_path / "a.wav", "3", 1.2), (None, None, None)]


WESTERN = [
    "é",
    "colère, «\xa0créée\xa0» à l’été",
    "„groß“ Ärger Größe",
    "¿É? ¡Él! AÇÃO emoções 1ª n° 5 m²",
    "hääyö",
    "it\xb4s £5 ± ½… Café®",
    "gleði þú",
]
FOREIGN = {
    "cp1251": ["гнев", "да", "Г"],
    "gbk": ["愤怒", "喜,怒,哀", "悲", "乐", "惊"],
    "shift_jis": ["怒り", "悲しみ"],
    "euc_kr": ["분노"],
    "cp1253": ["θυμός"],
    "cp1250": ["złość", "hněv"],
    "cp1254": ["k\u0131zg\u0131n"],
    "mac_roman": ["colère", "wütend"],
    "utf-16-le": ["sad"],
}


def test_a_table_s_text_is_right_or_refused(tmp_path):
    path, padding = tmp_path / "list.csv", "path,label\n" + "clips/a.wav,sad\n" * 200 + "b.wav,"
    for encoding, texts in (("cp1252", WESTERN), ("utf-8", [*WESTERN, "Ã©", "😡😡", "怒"]), ("utf-16", ["гнев"])):
        for text in (*texts, *(padding + text for text in texts)):
            path.write_bytes(text.encode(encoding))
            assert decode(path) == text
    foreign = [(padding + text).encode(encoding) for encoding, texts in FOREIGN.items() for text in texts]
    stray = [
        (padding + text).encode() + b"\nc.wav,caf\xe9" for text in ("colère", "гнев", "it’s", "愤怒", "złe", "k\u0131z")
    ]
    for content in foreign + stray:
        path.write_bytes(content)
        with pytest.raises(UserError, match="Save it as UTF-8"):
            pytest.fail(decode(path)[-20:])
