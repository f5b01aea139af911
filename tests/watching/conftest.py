import shutil

import pytest
from watched import temporary_spools


@pytest.fixture(autouse=True)
def no_spool_is_left(cli):
    yield
    left = temporary_spools(cli)
    for folder in left:
        shutil.rmtree(folder)
    assert not left
