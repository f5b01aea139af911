"""Reading completes any unique prefix. Writing completes only an id that evlog generated."""

import shutil

import pytest

import evlog
from support import ROOT

HELLO = [{"role": "user", "content": "Hello"}]
SAID = {"method": "Read", "observed": "Fine", "evidence": ["a"]}
WRITES = {
    "erase": ("id.unknown", lambda log: log.erase("chat-1", reason="test")),
    "erase a stream": ("id.unknown", lambda log: log.erase("archive/chat-1", reason="test")),
    "erase an objective": ("id.unknown", lambda log: log.erase("abcd", reason="test")),
    "compact": ("archive.unknown", lambda log: log.compact("chat-1", "So far")),
    "measure": ("archive.unknown", lambda log: log.context("chat-1", window=99, reserve=0, input_tokens=5)),
    "verify": ("objective.unknown", lambda log: log.verify("abcd")),
    "assess": ("objective.unknown", lambda log: log.assess("abcd", "a", passed=True, **SAID)),
    "pursue": ("objective.unknown", lambda log: log.pursue("abcd", ["true"])),
    "resolve": ("id.unknown", lambda log: log.resolve("abcd", "abandoned")),
}
OBJECTIVE = "abcd" * 4  # A name that looks generated.


def plan(folder, name):
    recipe = 'criterion_id = "a"\nstatement = "It is there"\nkind = "file"\npath = "a"'
    (folder / "plan.toml").write_text(f'name = "{name}"\ngoal = "A file"\n[[recipes]]\n{recipe}')
    return folder / "plan.toml"


@pytest.fixture
def named(cli, log):
    log.capture("chat-10", HELLO)
    log.freeze(plan(cli.cwd, OBJECTIVE), workspace=cli.cwd)
    return log


@pytest.mark.parametrize(("code", "write"), WRITES.values(), ids=WRITES)
def test_a_write_takes_a_chosen_name_only_in_full(named, code, write):
    before = list(named.read())
    with pytest.raises(evlog.BadInput) as caught:
        write(named)
    assert (caught.value.code, list(named.read())) == (code, before)


def test_an_amendment_is_of_the_name_in_its_plan(cli, named):
    with pytest.raises(evlog.BadInput, match="no objective 'abcd'"):
        named.amend(plan(cli.cwd, "abcd"), reason="test", workspace=cli.cwd)


def test_reading_completes_a_chosen_name(named):
    assert named.archive("chat-1").id == named.context("chat-1", window=99, reserve=0).id == "chat-10"
    assert named.progress("abcd").objective == OBJECTIVE


def test_a_write_completes_a_generated_id_unless_a_name_starts_the_same(cli, log):
    (imported,) = log.import_paths(shutil.copy(ROOT / "examples" / "session.jsonl", cli.cwd))
    assert log.compact(imported.id[:4], "So far").id == imported.id
    log.freeze(plan(cli.cwd, f"{imported.id[:4]}-fix"), workspace=cli.cwd)
    with pytest.raises(evlog.BadInput, match="could be"):
        log.erase(imported.id[:4], reason="test")
    assert [erasure.stream for erasure in log.erase(imported.id[:5], reason="test")] == [f"archive/{imported.id}"]
