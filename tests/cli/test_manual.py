"""The manual's commands and Python, run as they are written, with a few keys added to keep them short."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, RATE, ROOT, emotune, encode, read_rows, train, write_rows

from emotune.audio.reader import read

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"(?:python (\w+)\.py|emotune (\w+)) ?(.*)")
# Setting up is CI's own work. The other commands need a download, a cluster or extending.md's files, and have tests.
ELSEWHERE = re.compile(
    r"^(make|pip|export|python3 -m venv|python benchmarks/)|submitit_slurm|=best_|-cd mine|^emotune auto|model=finetune"
)
SHORTER = {
    "check": ["model=linear", "workers=1"],
    "train": QUICK,
    "sweep": [*QUICK, "search.trials=2", "search.folds=2"],
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands():
    for page in PAGES:
        for line in "".join(blocks(page, "bash")).replace("\\\n", "").splitlines():
            if not ELSEWHERE.search(line):
                yield pytest.param(line, id=f"{page.stem}: {line[:60]}")


@pytest.fixture
def project(tmp_path, monkeypatch, demo, trained):
    """A folder with the files that the manual speaks of. Ten speakers' files named as in EmoDB stand in for it."""
    monkeypatch.chdir(tmp_path)
    write_rows("clips.csv", rows := demo[::3])
    for number, row in enumerate(rows):
        letter = {"anger": "W", "fear": "A", "sad": "T", "happy": "F"}.get(row["label"], "N")
        names = (
            f"clips/{row['label']}/{row['speaker']}_{number}.wav",
            f"emodb/{number % 10:02}a{number // 10:02}{letter}a.wav",
        )
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(row["path"], name)
    for name in ("RUN", "outputs/emodb"):
        shutil.copytree(trained, name)
    for name in ("PATH", "a.wav"):
        shutil.copy(rows[0]["path"], name)
    encode("interview.mp4", read(Path("a.wav"), RATE), "mp4", "aac", video=True)
    return tmp_path


@pytest.mark.parametrize("line", list(commands()))
def test_a_command_works_as_written(request, project, line):
    script, command, rest = COMMAND.fullmatch(line).groups()
    name, arguments = script or command, shlex.split(rest, comments=True)
    given = dict(argument.partition("=")[::2] for argument in arguments)
    extra = [*SHORTER.get(name, ()), *["data.path=emodb"] * (given.get("data") == "emodb")]
    if name == "transcribe":
        extra.append(f"transcriber.weights.name={request.getfixturevalue('whisper_tiny')}")
        for path in sorted(project.glob("clips/*/*"))[3:]:
            path.unlink()
    if "output" in given:
        Path(given["output"]).unlink(missing_ok=True)
    if name in SHORTER:
        shutil.rmtree("outputs")
    emotune(name, *arguments, *extra)
    if "output" not in given:
        assert len(list(project.glob("outputs/*/*.html"))) == 1
    elif given["output"].endswith(".csv"):
        assert read_rows(given["output"])
    else:
        assert Path(given["output"]).stat().st_size


def test_the_python_examples_work_as_written(project):
    names = {"samples": read(Path("a.wav"), RATE)}
    usage, features = blocks(ROOT / "docs/prediction.md", "python")
    *on_speech, on_text = usage.strip().splitlines()
    exec("\n".join([*on_speech[:-1], f"table = {on_speech[-1]}", features]), names)
    assert list(names["table"].status) == ["ok", "ok"] and np.shape(names["windows"]) == (1, 1, 204)
    train(project / "text", "scenario=2")
    assert list(eval(on_text, {"model": names["emotune"].load("text")}).status) == ["ok"]


def test_the_python_api_s_example_works_as_written(project):
    (example,) = blocks(ROOT / "docs/python.md", "python")
    exec(example.replace('"model=svm"', f'"model=svm", *{QUICK}'), names := {})
    assert names["run"].folder == project / "outputs/svm" and names["run"].metrics["test"]["uar"] > 0.4


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in linked.read_text().lower(), (page.name, anchor)
