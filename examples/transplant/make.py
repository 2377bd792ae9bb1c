"""Write simulated.csv: 21 SIMULATED patients with one binary covariate. None is a real person.

python examples/transplant/make.py [FILE]
recurra fit examples/transplant/simulated.csv --formula group --method bayes --report fit.pdf
"""

import sys
from pathlib import Path

from recurra import events, sim

HERE = Path(__file__).parent

if __name__ == "__main__":
    table = sim.simulate(HERE / "model.toml", n=21, seed=1)
    events.write(table, sys.argv[1] if sys.argv[1:] else HERE / "simulated.csv")
    print(table)
