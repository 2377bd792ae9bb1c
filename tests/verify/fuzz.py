"""Feed our parsers seeded nonsense: `python fuzz.py ROUNDS [SEED]` prints each input that fails.

An input must work or raise InputError, within a cap on CPU time and on memory. The caps are a
process's own, so test_fuzz.py runs this as a script. The default seed also tries `LARGE`.
"""

import copy
import random
import resource
import signal
import sys
import tempfile
import tomllib
import traceback
import warnings
from pathlib import Path

import pandas as pd
import tomli_w

from recurra import events, model, theory, verify
from recurra.verify.study.files import load_study

EXAMPLES = Path(__file__).parents[2] / "examples"
SECONDS, BYTES = 20, 4 * 2**30
NUMBERS = ["0", "1", "2", "0.5", "-1", "9", "999", "1e300", "1e-300", "9" * 200]
FUNCTIONS = ["exp", "log", "sqrt", "gamma", "sin", "-"]
QUANTITIES = ["hazard({}, {})", "survival({})", "mu({})", "psi({})", "count_pmf({}, {})"]
STRAY = [*"()[],.'\"\\\0*=<é", "**", " if ", "lambda:", "1j", "1e999", "None", "\ud800"]
TERMS = ["x", "g", "`a b`", "earlier_events", "1", "0", "-1", "50", "9" * 200, "'u'", "."]
DESIGNS = [f"({{}} {x} {{}})" for x in ("+", "-", "*", ":", "/", "**", "^", "%in%", "==")]
DESIGNS += ["I({} ** {})", "log({})", "C({})", "poly({}, {})", "bs({}, df={})", "cr({}, {})"]
DESIGNS += ["scale({})", "C({}, contr.treatment({}))", "{{{} * {}}}", "bs({}, degree={})"]
VALUES = [0, -1, 2, 0.5, 1e308, 1e-320, 2**62, float("nan"), float("inf"), True, "", "a\0", "t"]
VALUES += [[], [1], [2, 1], [[0]], ["x"], [{}], {}, {"family": "custom"}, {"family": []}, {"": 1}]
LARGE = [
    "9**9**9**9",
    "1e300**exp(1)",
    "{x}*gamma(gamma(1e200))",
    "log(sin(exp(1e200**1e17) + 2))",
    "((((9**999)**999)**999)**999)*{x}",
    "(((({x} + 1)**999 + 1)**999 + 1)**999 + 1)**999",
    "(({x} + 1)**30 + 1)**30",
    "{x}*({x} + 1)**999*({x} + 2)**999*({x} + 3)**999",
    "{x}*exp(exp(exp(exp(exp(9)))))",
    "{x}*gamma(gamma(gamma(9)))",
    "{x}*sin(exp(exp(99)))",
    "{x}*2**exp(exp(99))",
    "{x}*exp(999*log(9)*999*999)",
    "{x}*sqrt(" + "7" * 300 + ")",
    "(({x}**999 + {x})**((" + "9" * 200 + "**-1)**{x}))**{x}",
    "(({x}**100 + {x})**(9**-{x}))**{x}",
    "(2*{x})**gamma(mu(1e150))",
    "{x}**" * 55 + "{x}",
    "(" * 900 + "{x}" + ")" * 900,
    "-" * 1900 + "{x}",
    "{x}" + ".a" * 900,
]


class TooSlow(BaseException):
    pass


def formula(rng, names, calls=(), depth=4):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(rng.choice([NUMBERS, names]))
    form = rng.choice([f"({{}} {x} {{}})" for x in ("+", "-", "*", "/", "**", "**")])
    form = rng.choice([form, form, rng.choice([*(f"{x}({{}})" for x in FUNCTIONS), *calls])])
    return form.format(*(formula(rng, names, calls, depth - 1) for _ in range(2)))


def design(rng, depth=3):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(rng.choice([TERMS, TERMS[:4]]))
    return rng.choice(DESIGNS).format(design(rng, depth - 1), design(rng, depth - 1))


def garbled(rng, text):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(STRAY) + text[at + rng.randrange(3) :]


def places(item):
    for key, value in item.items() if isinstance(item, dict) else enumerate(item):
        yield item, key
        if isinstance(value, dict | list):
            yield from places(value)


def spoilt(rng, path):
    """A file with one value replaced, one key dropped, or one character changed."""
    content = tomllib.loads(path.read_text(encoding="utf-8"))
    table, key = rng.choice(list(places(content)))
    way = rng.random()
    if way < 0.15:
        return garbled(rng, tomli_w.dumps(content))
    if way < 0.25:
        del table[key]
    else:
        table[key] = copy.deepcopy(rng.choice(VALUES))
    return tomli_w.dumps(content)


def cases(rng, rounds, folder, large):
    gmpp = model.load(EXAMPLES / "gmpp.toml")
    model.save(gmpp, folder / "gmpp.toml")
    files = {load_study: [], verify.load_claims: [], model.load: []}
    for path in sorted(EXAMPLES.glob("*.toml")):
        keys = tomllib.loads(path.read_text(encoding="utf-8"))
        reader = model.load if "kind" in keys else load_study
        files[verify.load_claims if "claim" in keys else reader].append(path)

    def reading(reader):
        def read(text):
            (folder / "file.toml").write_bytes(text.encode(errors="replace"))
            reader(folder / "file.toml")

        return read

    def evaluate(text):
        theory.evaluate(gmpp, text, t=1.5, m=2)

    def derive(text):
        theory.derive(gmpp, text)

    def claim(text):
        verify.claim("fuzz", gmpp, f"{text} >= 0", {"t": [0, 2], "m": [0, 3]})

    def cumulative(text):
        gmpp.replace(recurrent={"baseline": {"family": "custom", "cumulative": text}})

    def rate(text):
        gmpp.replace(recurrent={"baseline": {"family": "custom", "rate": text}})

    def density(text):
        gmpp.replace(frailty={"family": "custom", "density": text})

    columns = {"time": range(1, 13), "status": 0, "x": range(12), "g": [*"uvw"] * 4}
    table = events.read(pd.DataFrame(columns | {"a b": [0.5, 2] * 6}))

    def covariates(text):
        events.covariates(table, text)

    variables = dict.fromkeys([evaluate, derive, claim, cumulative, rate], "t") | {density: "w"}
    for use, name in variables.items() if large else ():
        yield from ((use, text.format(x=name)) for text in LARGE)
    for _ in range(rounds):
        for use, name in variables.items():
            whole = use in (evaluate, derive, claim)
            text = formula(rng, [name, *["m", "alpha", "x"] * whole], QUANTITIES * whole)
            yield use, garbled(rng, text) if rng.random() < 0.2 else text
        for text in (design(rng), garbled(rng, design(rng))):
            yield covariates, text
        for reader, paths in files.items():
            yield reading(reader), spoilt(rng, rng.choice(paths))


def stop(*_):
    raise TooSlow


def main(rounds, seed=1):
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    signal.signal(signal.SIGVTALRM, stop)
    warnings.simplefilter("error")
    outcomes = {"worked": 0, "refused": 0, "failed": 0}
    with tempfile.TemporaryDirectory() as folder:
        for use, text in cases(random.Random(seed), rounds, Path(folder), large=seed == 1):
            signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
            try:
                use(text)
                outcomes["worked"] += 1
            except model.InputError:
                outcomes["refused"] += 1
            except (Exception, TooSlow) as error:
                outcomes["failed"] += 1
                frames = traceback.extract_tb(error.__traceback__)
                ours = [x for x in frames if "site-packages" not in x.filename and x.name != "stop"]
                place = f"{Path(ours[-1].filename).name}:{ours[-1].lineno}"
                print(use.__name__, ascii(text)[:400], ascii(error)[:120], place, flush=True)
    print(outcomes)
    return outcomes["failed"] or not (outcomes["worked"] and outcomes["refused"])


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
