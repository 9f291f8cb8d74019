"""`emotune auto`"""

from emotune.cli.sweep import run_search

USAGE = """\
emotune auto clips.csv
emotune auto downloads/emodb search.minutes=2

Finds the best features and model that the time allows, tests them on unseen speakers, and saves them.

PATH              read as by emotune train, whose keys for data, scenario and split all apply
search.minutes=N  default: 10. Downloads of pretrained encoders are not counted
also=CORPUS       train on another corpus too, at a weight that is searched
portfolio=exportable
                  only models that emotune export can put whole into one graph
output_dir=DIR    an interrupted search continues there. Ctrl-C keeps the best model so far"""


def run(arguments: list[str]) -> None:
    run_search("auto", arguments, USAGE)
