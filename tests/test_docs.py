"""The manual's examples run, and its links lead somewhere. Fragments are fenced as `py`."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from recurra import sim

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
EXAMPLES = {
    page.name: "\n".join(blocks)
    for page, text in PAGES.items()
    if (blocks := re.findall(r"^```python\n(.*?)^```", text, re.M | re.S))
}


def write_trial(gmpp, path):
    frame = sim.simulate(gmpp, 300).to_frame()
    subject = frame.id.astype(int)
    frame["trt"], frame["age"] = frame.x, 40 + subject % 31
    frame["chemo"] = np.where(frame.x == 1, "Treated", "NonTreated")
    frame["sex"] = np.where(subject % 2 == 0, "Female", "Male")
    frame.to_csv(path, index=False)


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_run(name, gmpp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    write_trial(gmpp, "trial.csv")
    Path("page.py").write_text(EXAMPLES[name], encoding="utf-8")
    if name == "extending.md":  # its classes register themselves, which other tests must not see
        subprocess.run([sys.executable, "-W", "error", "page.py"], check=True, timeout=300)
    else:
        assert runpy.run_path("page.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", PAGES[page])
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[ROOT / "README.md"]))
    assert listed == {page.name for page in PAGES} - {"README.md"}
