"""`job.py MODULE.FUNCTION ARGUMENT...` runs one function in a fresh process, and prints its result as JSON."""

import importlib
import json
import sys

if __name__ == "__main__":
    module, _, name = sys.argv[1].rpartition(".")
    print("\n" + json.dumps(getattr(importlib.import_module(module), name)(*sys.argv[2:])))
