"""The same as `emotune sweep`."""

from emotune.cli.main import run

if __name__ == "__main__":
    run("sweep")
