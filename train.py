"""The same as `emotune train`."""

from emotune.cli.main import run

if __name__ == "__main__":
    run("train")
