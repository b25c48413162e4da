import re

from inglenook_build.closure import closure
from inglenook_build.pins import pins, pyproject
from inglenook_build.places import CONSTRAINTS


def test_every_dependency_direct_or_not_is_pinned():
    project = pyproject()["project"]
    needed = closure(project["dependencies"] + project["optional-dependencies"]["dev"])
    unpinned = [f"{name}=={found.version}" for name, found in needed.items() if name not in pins()]
    assert "markupsafe" in needed
    assert not unpinned, f"Add these lines to {CONSTRAINTS.name}: {unpinned}"


def test_a_pin_is_a_name_and_a_version_and_never_an_address():
    lines = [line for line in CONSTRAINTS.read_text().splitlines() if line and line[0] != "#"]
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.]+", line)] == []
    assert len(pins()) == len(lines)
