"""pyproject.toml declares the libraries that the source imports, and no others."""

import ast
import sys
import tomllib
from functools import cache
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_DEVELOPERS = ("test", "benchmarks")

# Internals whose names do not show it, or that are reached through an object and not imported.
INTERNALS = {"lark": "state_stack", "minorminer": "_fetch_cache", "numba": "numba.core"}
OCEAN_SDK_9_5 = {
    "dimod": "0.12.22",
    "dwave-cloud-client": "0.14.8",
    "dwave-graphs": "1.1.0",
    "dwave-samplers": "1.8.0",
    "dwave-system": "1.36.0",
    "minorminer": "0.2.22",
}


def declared(*lists):
    requirements = [Requirement(line) for lines in lists for line in lines]
    return {canonicalize_name(each.name): each.specifier for each in requirements}


REQUIRED = declared(PROJECT["dependencies"])
OPTIONAL = declared(*(lines for name, lines in EXTRAS.items() if name not in FOR_DEVELOPERS))


@cache
def sources(folder):
    return [path.read_text(encoding="utf-8") for path in (ROOT / folder).rglob("*.py")]


@cache
def imported(folder):
    """Dotted names from other libraries, in import statements and in calls of `require`."""
    names = set()
    for node in (node for text in sources(folder) for node in ast.walk(ast.parse(text))):
        match node:
            case ast.Import():
                names |= {alias.name for alias in node.names}
            case ast.ImportFrom(level=0):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
            case ast.Call(ast.Name("require"), [ast.Constant(str(name)), ast.Constant()]):
                names.add(name)
    known = {*sys.stdlib_module_names, "qkanc", "tests", "benchmarks"}
    return {name for name in names if name.partition(".")[0] not in known}


@cache
def installed():
    """The distribution of each top-level module, and of each package in the `dwave` namespace."""
    found = {}
    for each in metadata.distributions():
        name = canonicalize_name(each.name)
        for file in each.files or ():
            depth = 2 if file.parts[0] == "dwave" else 1
            found[".".join(file.parts[:depth]).removesuffix(".py")] = name
    return found


def distribution(name):
    parts = name.split(".")
    module = ".".join(parts[: 2 if parts[0] == "dwave" else 1])
    return installed().get(module, module)


def libraries(folder):
    return set(map(distribution, imported(folder)))


def test_the_package_declares_exactly_what_it_imports():
    assert libraries("qkanc") == {*REQUIRED, *OPTIONAL}


def test_the_tests_declare_what_they_import():
    assert libraries("tests") <= {*REQUIRED, *OPTIONAL, *declared(EXTRAS["test"])}


def test_a_library_whose_internals_are_used_has_an_upper_bound():
    private = {distribution(name) for name in imported("qkanc") if "._" in name}
    for library, name in INTERNALS.items():
        assert any(name in text for text in sources("qkanc")), f"{library} may need no bound now"
    for library in private | set(INTERNALS):
        assert any(bound.operator == "<" for bound in (REQUIRED | OPTIONAL)[library]), library


@pytest.mark.parametrize(("library", "version"), OCEAN_SDK_9_5.items())
def test_the_bounds_admit_what_the_ocean_sdk_pins(library, version):
    assert version in (REQUIRED | declared(EXTRAS["test"]))[library]
