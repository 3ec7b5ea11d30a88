"""Time every feature through every interface, beside its peers, and print a Markdown table.

python -m pip install ".[frameworks,bench]"
python tests/benchmarks/run.py [SECTION ...] [--seed N]
"""

import argparse
import importlib
import os
import platform
import secrets
import sys
from pathlib import Path

import numpy as np
from timing import HEADER

SECTIONS = {
    "arrays": "scoring",
    "records": "scoring",
    "batches": "scoring",
    "scale": "scoring",
    "files": "scoring",
    "awkward": "scoring",
    "bootstrap": "scoring",
    "analyses": "analyses",
    "explorer": "explorer",
    "commands": "commands",
    "evaluator": "training",
    "logging": "training",
    "server": "costs",
    "growth": "costs",
    "overhead": "overhead",
}


def main():
    sys.path.append(str(Path(__file__).parents[2]))  # For the tests' servers.
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: fresh")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown sections: {', '.join(unknown)}")
    versions = f"Python {platform.python_version()}, numpy {np.__version__}"
    print(f"Seed {arguments.seed}, {os.cpu_count()} cores, {versions}.\n\n{HEADER}")
    for section in arguments.sections or SECTIONS:
        for row in getattr(importlib.import_module(SECTIONS[section]), section)(arguments.seed):
            print(row, flush=True)


if __name__ == "__main__":
    main()
