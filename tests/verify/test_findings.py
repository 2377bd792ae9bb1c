"""The built-in claims against the two lists of them: the ledger, and docs/findings.md."""

from recurra.verify.ledger import built_in_claims, errata

CLAIMS = built_in_claims()
VERDICTS = {
    "HOLDS": "holds",
    "FALSE AS PRINTED": "refuted",
    "HOLDS ONLY IF": "conditional",
    "APPROXIMATION": "approximate",
}
DISAGREEMENTS = {}
"""By id: the verdict that the evidence gives in place of the ledger's, and why."""


def rows_of(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    return [[cell.strip() for cell in x.split("|")[1:-1]] for x in lines if x.startswith("|")]


def test_every_checkable_row_is_settled(shared):
    rows = [
        row for row in rows_of(shared / "ledger.md") if row[0].startswith(("sinha/", "review/"))
    ]
    ledger = {row[0]: VERDICTS[row[2]] for row in rows if row[2] != "NOT CHECKABLE"}
    assert all(ledger[name] != verdict and why for name, (verdict, why) in DISAGREEMENTS.items())
    settled = {erratum.id: "refuted" for erratum in errata()}
    settled |= {name: claim.expected for name, claim in CLAIMS.items()}
    ledger |= {name: verdict for name, (verdict, _) in DISAGREEMENTS.items()}
    assert {name: settled.get(name) for name in ledger} == ledger


def test_findings_list_every_claim_that_does_not_hold(examples):
    rows = [row for row in rows_of(examples.parent / "docs/findings.md") if row[0].startswith("`")]
    assert all(len(row) == 4 and all(row) for row in rows)
    assert sorted((row[0].strip("`"), row[1]) for row in rows) == sorted(
        (name, claim.expected + " †" * claim.typographical)
        for name, claim in CLAIMS.items()
        if claim.expected != "holds"
    )
