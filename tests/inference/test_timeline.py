import parselmouth
from parselmouth.praat import call

from emotune.inference.timeline import Timeline


def test_a_textgrid_keeps_any_text_and_marks_what_is_unfamiliar_or_no_speech(tmp_path):
    spans = [(0, 1.5, 'he said "no"'), (1.5, 2, "größer 怒"), (3, 4.25, "a\\b")]
    rows = [{"start": start, "end": end, "status": "ok", "predicted": text} for start, end, text in spans]
    rows[1]["unfamiliar"] = "noise"
    Timeline(rows, 0, 5).write_textgrid(tmp_path / "a.TextGrid")
    assert "größer 怒" in (tmp_path / "a.TextGrid").read_text("utf-8")
    grid = parselmouth.read(str(tmp_path / "a.TextGrid"))

    def asked(question, tier):
        return [call(grid, f"Get {question} of interval", tier, number) for number in range(1, 6)]

    assert [call(grid, "Get tier name", tier) for tier in (1, 2, 3)] == ["predicted", "status", "unfamiliar"]
    assert asked("end time", 1) == [1.5, 2, 3, 4.25, 5]
    assert asked("label", 1) == [spans[0][2], spans[1][2], "", spans[2][2], ""]
    assert asked("label", 2) == ["ok", "ok", "no_speech", "ok", "no_speech"]
    assert asked("label", 3) == ["", "noise", "", "", ""]
