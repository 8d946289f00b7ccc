"""Imports modules before it runs a script, so that the script's clock leaves them out.

Usage: preloaded.py MODULE[,MODULE...] SCRIPT ARGUMENT...
"""

import importlib
import os
import runpy
import sys
import time


def main() -> None:
    _, modules, *sys.argv = sys.argv
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    for name in modules.split(","):
        importlib.import_module(name)
    print(f"imports took {time.process_time():.2f} s of CPU time", flush=True)
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
