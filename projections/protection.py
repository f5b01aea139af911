"""What an agent could edit to turn a check green without doing the work, for each kind of runner.

A pattern is a relative path in which `*` stands for part of a name and `**/` for any folders.
`file#key` protects only that part of a TOML or JSON file.
"""

import posixpath
import re
import sys
from collections.abc import Collection

import msgspec

from ..eventstore.errors import BadInput
from .plan import CommandRecipe, Recipe

_TESTS = "tests test spec __tests__ **/test_*.py **/*_test.py **/*_test.go **/*.test.* **/*.spec.*"
_PYTHON = """**/conftest.py **/pytest.ini **/.pytest.ini **/pytest.toml **/.pytest.toml tox.ini tox.toml setup.cfg
    noxfile.py pyproject.toml#tool.pytest pyproject.toml#tool.tox *.dist-info *.egg-info/entry_points.txt
    pytest.py pytest"""
_NODE = """package.json#scripts package.json#jest package.json#mocha package.json#ava .npmrc .yarnrc .yarnrc.yml
    jest.config.* vitest.config.* vitest.workspace.* vite.config.* .mocharc.*"""
_RUST = "Cargo.toml .cargo build.rs rust-toolchain rust-toolchain.toml"
_GO = "go.mod go.work"
_MAKE = "Makefile makefile GNUmakefile *.mk justfile"
_CONFIGURATION = {
    r"(python|pypy)[\d.]*|py\.?test|tox|nox": _PYTHON,
    r"node|npm|npx|pnpm|yarn|bun|jest|vitest|mocha": _NODE,
    r"cargo": _RUST,
    r"go": _GO,
}
# A script or a Makefile may start any runner. Manifests are left out: honest work edits them.
_ANY_RUNNER = f"{_MAKE} {_PYTHON} {_NODE} .cargo"
_RUNNER_MODULES = """pytest _pytest py pluggy iniconfig packaging pygments exceptiongroup tomli colorama xdist execnet
    pytest_cov coverage hypothesis anyio tox nox mypy ruff sitecustomize usercustomize"""


class Protection(msgspec.Struct, frozen=True):
    patterns: tuple[str, ...]
    modules_in: str | None = None
    """A folder that Python searches first, where none of `modules` may appear."""
    modules: tuple[str, ...] = ()


def protection_for(recipe: Recipe, present: Collection[str]) -> Protection:
    """`present` names what is in the recipe's folder now: a module of the project's own may be worked on."""
    if not isinstance(recipe, CommandRecipe) or not recipe.protect_runner:
        return Protection(recipe.protected_paths)
    _refuse_ignored_environment(recipe)
    program = recipe.argv[0]
    name = posixpath.basename(program).lower().removesuffix(".exe")
    own = next((paths for runner, paths in _CONFIGURATION.items() if re.fullmatch(runner, name)), _ANY_RUNNER)
    local = [*own.split(), *([] if recipe.protected_paths else _TESTS.split())]
    if "/" in program and posixpath.normpath(program).split("/")[0] in present and not re.search(r"[#*]", program):
        local.append(program)
    # Runners also look for their configuration in the folders above.
    above = [recipe.cwd.rsplit("/", up)[0] for up in range(1, recipe.cwd.count("/") + 1)] + ["."]
    patterns = [posixpath.normpath(f"{recipe.cwd}/{pattern}") for pattern in local]
    patterns += [posixpath.normpath(f"{up}/{p.removeprefix('**/')}") for up in above for p in own.split()] * (
        recipe.cwd != "."
    )
    everything = tuple(dict.fromkeys([*recipe.protected_paths, *patterns]))
    if _PYTHON not in own:
        return Protection(everything)
    taken = {entry.partition(".")[0] for entry in present if entry.endswith(".py") or "." not in entry}
    modules = sorted({*sys.stdlib_module_names, *_RUNNER_MODULES.split()} - taken)
    return Protection(everything, recipe.cwd, tuple(modules))


def _refuse_ignored_environment(recipe: CommandRecipe) -> None:
    if re.fullmatch(r"(.*/)?python[\d.]*", recipe.argv[0]) and re.match(
        r"(-[bBdOqsSuv]+ )*-[bBdOqsSuv]*[IE]", " ".join(recipe.argv[1:])
    ):
        raise BadInput(
            "plan.invalid",
            f"The `argv` of {recipe.criterion_id} has -I or -E, with which Python would trust planted .pyc files.",
            "Leave it out: checks get a clean environment anyway. Or accept that, with protect_runner = false.",
        )
