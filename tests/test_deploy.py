"""The roles in deploy/ must fit the settings, one another and both engines' files."""

import pytest
import yaml

from panel.settings.configuration import Configuration
from tests.support.panel import ROOT

DEPLOY = ROOT / "deploy"
ROLES = ("world", "bots", "brain")


def role(name, **variables):
    return Configuration.load({"CRAFTDECK_CONFIG": str(DEPLOY / "roles" / f"{name}.yaml"), **variables})


def test_the_roles_fit_one_another():
    world, bots, brain = (role(name).settings for name in ROLES)
    assert bots.minecraft.address == f"world:{world.relays['bots-door'].port}"
    assert world.relays["relay"].reserved_names == list(bots.bots)
    assert bots.brain.remote.url.startswith(f"http://brain:{brain.panel.port}")
    assert (world.bots, bots.relays, brain.bots, brain.mode) == ({}, {}, {}, "local-brain")


@pytest.mark.parametrize("name", ROLES)
def test_each_engine_sets_the_same_variables_and_all_of_them_have_an_effect(name):
    in_compose = set(yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"][name]["environment"])
    sets = [next(yaml.safe_load_all((DEPLOY / "kubernetes" / f"{file}.yaml").read_text())) for file in ("panel", name)]
    in_kubernetes = {entry["name"] for one in sets for entry in one["spec"]["template"]["spec"]["containers"][0]["env"]}
    assert in_compose == in_kubernetes
    variables = dict.fromkeys(in_compose - {"CRAFTDECK_CONFIG"}, "true")
    assert set(role(name, **variables).variables.values()) == set(variables)


def test_a_space_builds_llama_cpp_for_every_cpu_and_keeps_the_node_of_its_image():
    lines = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if line.startswith("llama-cpp")]
    assert [line for line in lines if "-DGGML_NATIVE=OFF" not in line] == []
    assert any('== "x86_64"' in line and "-DGGML_CPU_ALL_VARIANTS=ON" in line for line in lines)
    # The image has NodeSource's Node, which conflicts with Debian's npm.
    assert not {"nodejs", "npm"} & set((ROOT / "packages.txt").read_text().split())


def test_the_image_takes_our_code_and_nothing_else_that_lies_beside_it():
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    taken = {rule[1:] for rule in rules if rule.startswith("!")}
    packages = {file.parent.name for file in ROOT.glob("*/__init__.py")} - {"tests", "benchmarks"}
    assert rules[0] == "*"
    assert taken == {*packages, "app.py", "pyproject.toml", "requirements.txt"}
