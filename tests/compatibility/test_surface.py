"""The variables, YAML keys, commands and Python names of the released commit are still there."""

import pkgutil
from pathlib import Path

import pytest

from tests.compatibility import surface

RELEASED = Path(__file__).parent / "c8cfcb0"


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
