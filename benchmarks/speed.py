"""Time and memory beside the peers. Run it on an idle machine."""

from common import Bench
from timed.encoders import encoders, rounding
from timed.features import extraction, shared_cores
from timed.step import step
from timed.sweeps import long_sweep, raced_sweep, unraced_sweep
from timed.training import autoencoder, cold_runs, fit, recipes, scale, solve
from timed.use import prediction, start_up, transcription

if __name__ == "__main__":
    Bench(
        __doc__,
        [
            *(start_up, extraction, encoders, rounding, shared_cores),
            *(fit, solve, step, autoencoder, cold_runs, recipes, scale),
            *(unraced_sweep, raced_sweep, long_sweep, prediction, transcription),
        ],
        header="| work | s | peak MB | peer or (baseline) | its s | ratio |",
    )
