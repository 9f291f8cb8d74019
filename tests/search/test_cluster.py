import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from helpers import ROOT, read_rows, refusal

from emotune.api.cluster import LaunchedWorkers

PASSWORD = "hunter2swordfish"
# Set this to submitit_slurm on a machine that is its own one-node cluster.
LAUNCHER = os.environ.get("EMOTUNE_TEST_LAUNCHER", "submitit_local")


@pytest.fixture
def postgres():
    initdb = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        folder, user = Path(name), "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        folder.chmod(0o777)
        (folder / "password").write_text(PASSWORD)
        options = {"user": user, "cwd": folder, "check": True, "stdout": subprocess.DEVNULL}
        control = [Path(initdb).with_name("pg_ctl"), "-D", "data"]
        subprocess.run(
            [initdb, "-D", "data", "-U", "tuner", "-A", "scram-sha-256", "--pwfile=password", "--no-sync"], **options
        )
        subprocess.run([*control, "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "-w", "start"], **options)
        try:
            yield f"postgresql://tuner:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], **options)


def test_jobs_on_several_machines_are_refused_sqlite(tmp_path):
    assert "search.storage" in refusal("sweep", "hydra/launcher=submitit_slurm", f"output_dir={tmp_path}")


def test_a_queued_job_counts_when_another_has_failed(tmp_path):
    def launch(number):
        if number == 0:
            raise RuntimeError("node failure")
        queue.wait()
        return []

    queue, space = (
        threading.Event(),
        SimpleNamespace(queue=[], passes=[], ranges={}, defaults={}, pinned={}, configurator=SimpleNamespace()),
    )
    plan = SimpleNamespace(settings=SimpleNamespace(workers=2), folder=tmp_path, name="sweep")
    workers = LaunchedWorkers(launch, {}, space, plan)
    workers.start("launch")
    workers.start("launch")
    workers.threads[0].join()
    assert workers.alive() == 1
    queue.set()


def test_launched_workers_share_a_study_and_outlive_one_of_them(tmp_path, postgres):
    space = (
        "space=none",
        "model.lstm_units=4",
        "optimizer.lr=interval(0.001,0.01)",
        "trainer.max_epochs=8",
        "trainer.members=1",
        "augment=[]",
        "robustness_clips=0",
        "report_figures=false",
    )
    search = (
        "hparams_search=random",
        "search.trials=12",
        "search.workers=2",
        "search.racing=false",
        f"search.storage={postgres}",
    )
    command = [
        sys.executable,
        ROOT / "sweep.py",
        "-m",
        f"hydra/launcher={LAUNCHER}",
        *space,
        *search,
        f"output_dir={tmp_path}",
    ]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    while not (tmp_path / "trials.csv").exists() or len(read_rows(tmp_path / "trials.csv")) < 4:
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.05)
    named = (p for p in psutil.process_iter(["cmdline"]) if str(tmp_path) in " ".join(p.info["cmdline"] or ()))
    jobs = [job for job in named if "submitit.core._submit" in job.info["cmdline"] and "python" in job.name()]
    jobs = [job for job in jobs if not job.children()]
    assert len(jobs) == 2
    jobs[0].kill()
    output = process.communicate(timeout=240)[0]
    assert process.returncode == 0, output
    assert [(int(row["number"]), row["state"]) for row in read_rows(tmp_path / "trials.csv")] == [
        (n, "complete") for n in range(12)
    ]
    assert PASSWORD not in output and not (tmp_path / "study.db").exists()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]
