"""The forward equations from a given count, for a batch of parameters and frailties.

`theory.forward` solves them from time 0 to many digits, one model at a time, and checks this.
"""

import numpy as np

from ...model.compiled import compiled
from ...model.symbols import Floats

# exp(z) is close to (6 + 2z) / (6 - 4z + z**2) = 2 Re(_RESIDUE / (z - _POLE)), which vanishes
# as z falls, so that a step is stable however large the hazard grows.
_POLE = 2 + 2**0.5 * 1j
_RESIDUE = (3 + _POLE) / (_POLE - 2)
_NEGLIGIBLE = 1e-11


@compiled()
def follow(
    weights: Floats, events: Floats, deaths: Floats, births: Floats, risks: Floats
) -> Floats:
    """The chance of death and the mean number of events, as (2, batch, cell).

    `events` and `deaths` are cumulative rates over each (batch, node, cell), which the count
    multiplies by `births` and `risks`, each (batch, count). NaN if the counts run out.
    """
    size, nodes, cells = events.shape
    out, states = np.zeros((2, size, cells)), births.shape[1]
    for member in range(size):
        for node in range(nodes):
            if weights[member, node] < _NEGLIGIBLE or np.isnan(out[0, member, -1]):
                continue
            alive, top = np.zeros(states), 0
            alive[0] = weights[member, node]
            for cell in range(cells):
                inflow, n, last = 0j, 0, top
                while n <= last or abs(inflow.real) + abs(inflow.imag) > _NEGLIGIBLE:
                    if n == states:
                        out[:, member] = np.nan
                        break
                    birth = min(events[member, node, cell] * births[member, n], 1e100)
                    risk = min(deaths[member, node, cell] * risks[member, n], 1e100)
                    pivot = birth + risk + _POLE
                    solved = (inflow - alive[n]) * pivot.conjugate() * (1 / (pivot.real**2 + 2))
                    inflow, alive[n] = birth * solved, 2 * (_RESIDUE * solved).real
                    stay = 2 * (_RESIDUE / _POLE * solved).real
                    out[0, member, cell] += risk * stay
                    out[1, member, cell] += birth * stay
                    top = n if abs(alive[n]) > _NEGLIGIBLE / 100 or n == 0 else top
                    n += 1
    return out
