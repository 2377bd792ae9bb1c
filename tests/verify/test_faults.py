from dataclasses import replace

import pytest

from recurra.verify.faults import FAULTS, check_fault
from recurra.verify.faults.planting import deciding
from recurra.verify.levels import LEVELS


def test_there_are_at_least_thirty():
    assert len({fault.id for fault in FAULTS}) == len(FAULTS) >= 30


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.id)
def test_a_standard_check_refutes_the_fault_and_a_quick_one_spares_its_twin(fault):
    assert check_fault(fault, LEVELS["standard"], 1).verdict == "refuted"
    assert deciding(fault.twin, fault.id, LEVELS["quick"], 1).verdict != "refuted"


def test_a_check_that_refutes_everything_has_caught_nothing():
    indiscriminate = replace(FAULTS[0], twin=FAULTS[0].check)
    assert not check_fault(indiscriminate, LEVELS["deep"], 1).passed
