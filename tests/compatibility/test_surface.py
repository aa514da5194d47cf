"""The variables, YAML keys, commands and Python names of the released commit are still there."""

import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.compatibility import surface
from tests.support.panel import ROOT

RELEASED = Path(__file__).parent / "36f061f"


def released(title):
    return (RELEASED / f"{title}.txt").read_text().splitlines()


@pytest.mark.parametrize("title", ["variables", "yaml_keys", "command_line"])
def test_nothing_is_gone_from(title):
    assert set(released(title)) - set(surface.LISTS[title]()) == set()


def test_every_python_name_imports_and_takes_its_parameters():
    faults = []
    for name, *parameters in map(str.split, released("python_names")):
        try:
            taken = surface.parameters_of(pkgutil.resolve_name(name))
        except (ImportError, AttributeError) as error:
            faults.append(f"{name}: {error}")
        else:
            faults += [f"{name} does not take {parameter}" for parameter in parameters if parameter not in taken]
    assert faults == []


def test_the_modules_that_the_manual_offers_exist():
    assert "supervisor.core:Supervisor.probe name seconds stacks" in list(surface.python_names())


def test_an_old_name_is_the_new_thing_in_every_form_of_import():
    program = """
import supervisor.files
from supervisor import backoff
from stacks.options import Port
import common.backoff, common.files, common.settings
assert supervisor.files.save_json is common.files.save_json
assert backoff.Backoff is common.backoff.Backoff
assert Port is common.settings.Port
assert not hasattr(supervisor.files, "never_released")
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
