import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_each_input_works_or_is_refused_within_caps_on_time_and_memory():
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), "40"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
