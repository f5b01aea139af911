"""The public surface is a promise: a change here is a change for users."""

import ast
import subprocess
import sys

import api_facts
import pytest

import evlog
from support import ROOT


def modules_loaded_by(code):
    script = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    return set(subprocess.check_output([sys.executable, "-I", "-c", script], text=True).split())


def test_the_public_surface_is_the_pinned_one():
    pinned, current = set(api_facts.PINNED.read_text().splitlines()), set(api_facts.facts())
    assert sorted(pinned - current) == [], "This breaks users."
    assert sorted(current - pinned) == [], "This is a new promise. If it is meant: python tests/api_facts.py"


def test_every_type_that_a_user_meets_has_a_public_name():
    assert [fact for fact in api_facts.facts() if "UNEXPORTED" in fact] == []


def test_other_names_are_not_reachable():
    assert dir(evlog) == evlog.__all__
    with pytest.raises(AttributeError, match="Store"):
        _ = evlog.Store


def test_type_checkers_see_the_same_names():
    nodes = ast.walk(ast.parse((ROOT / "__init__.py").read_text()))
    seen = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
    assert seen | {"open", "replay"} == set(evlog.__all__)


def test_importing_evlog_loads_nothing_else():
    assert modules_loaded_by("import evlog") == {"evlog"}


def test_appending_to_an_existing_log_loads_no_heavy_library(log):
    loaded = modules_loaded_by("import evlog; evlog.open().append('note/1', 'written', {})")
    assert log.revision("note/1") == 1
    assert not loaded & {"msgspec", "rich", "sqlite_utils", "typer", "zstandard"}
