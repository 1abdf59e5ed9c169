import argparse
import tempfile
from pathlib import Path

from tools.bench import commands, decoders, doors, kernels, serving

ROWS = {
    name.removesuffix("_row"): row
    for module in (serving, doors, decoders, commands, kernels)
    for name, row in vars(module).items()
    if name.endswith("_row")
}

parser = argparse.ArgumentParser(prog="scripts/bench")
parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; by default all")
parser.add_argument("--rounds", type=int, default=7)
options = parser.parse_args()
for name in options.rows or ROWS:
    with tempfile.TemporaryDirectory() as folder:
        ROWS[name](Path(folder), options.rounds)
