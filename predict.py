"""The same as `emotune predict`."""

from emotune.cli.main import run

if __name__ == "__main__":
    run("predict")
