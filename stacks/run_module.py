"""`python -P run_module.py MODULE ...` is `python -m MODULE ...` for a confined child.

Python finds a package by listing the folder above it. In a checkout that folder also holds the data folder, and
the right to list a folder covers all beneath it.
"""

import importlib.util
import runpy
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]


class OurPackages:
    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> ModuleSpec | None:
        package = _ROOT / name / "__init__.py"
        return importlib.util.spec_from_file_location(name, package) if package.is_file() else None


if __name__ == "__main__":
    sys.meta_path.insert(0, OurPackages)
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
