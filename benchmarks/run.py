"""Print the speed table of docs/measurements.md, with biasbook and its peers side by side in one run.

pip install ".[benchmark]"
python benchmarks/run.py [GROUP]...
"""

import sys

import commands
import corpora
import networks
from timing import HEADER, machine

GROUPS = {
    "scoring": networks.scoring,
    "overhead": networks.overhead,
    "perplexity": networks.perplexity,
    "embedding": networks.vectors,
    "training": networks.training,
    "corpora": corpora.speed,
    "commands": commands.commands,
    "sentences": commands.sentences,
    "widget": commands.widget,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(GROUPS):
        sys.exit(f"There is no group {unknown.pop()}. Choose from: {', '.join(GROUPS)}.")
    print(f"On {machine()}\n\n{HEADER}")
    for name in sys.argv[1:] or GROUPS:
        for row in GROUPS[name]():
            print(row, flush=True)
