import parselmouth
from parselmouth.praat import call

from emotune.inference.timeline import write_textgrid


def test_a_textgrid_keeps_any_text_and_is_utf8(tmp_path):
    spans = [(0, 1.5, 'he said "no"'), (1.5, 2, "größer 怒"), (3, 4.25, "a\\b")]
    rows = [{"start": start, "end": end, "status": "ok", "predicted": text} for start, end, text in spans]
    write_textgrid(tmp_path / "a.TextGrid", rows)
    assert "größer 怒" in (tmp_path / "a.TextGrid").read_text("utf-8")
    grid = parselmouth.read(str(tmp_path / "a.TextGrid"))
    asked = ("Get start time of interval", "Get end time of interval", "Get label of interval")
    found = [tuple(call(grid, question, 1, number) for question in asked) for number in (1, 2, 3, 4)]
    assert found == [*spans[:2], (2, 3, ""), spans[2]]
