"""The isolation that can be asked for, and what a run got. Options import this, so it stays light."""

from typing import Literal

Isolation = Literal["required", "preferred", "off"]
Place = Literal["bubblewrap", "host, not isolated"]
