"""Where each client keeps its settings and its transcripts."""

import os
import shutil
from collections.abc import Mapping
from typing import NamedTuple


class ClientFolder(NamedTuple):
    name: str
    variable: str | None
    settings_file: str
    transcript_folders: tuple[str, ...]
    hook_timeout: int
    """In the client's own unit."""

    def path_in(self, env: Mapping[str, str], home: str) -> str:
        return env.get(self.variable or "") or f"{home}/.{self.name}"

    @property
    def path(self) -> str:
        return os.path.abspath(os.path.expanduser(self.path_in(os.environ, "~")))

    @property
    def settings(self) -> str:
        return os.path.join(self.path, self.settings_file)

    @property
    def transcripts(self) -> list[str]:
        return [os.path.realpath(os.path.join(self.path, name)) for name in self.transcript_folders]

    def sign_of_use(self) -> str | None:
        """The client is never run to find out."""
        if os.path.isdir(self.path):
            return f"{self.path} exists"
        return f"{program} is on PATH" if (program := shutil.which(self.name)) else None


FOLDERS = [
    ClientFolder("claude", "CLAUDE_CONFIG_DIR", "settings.json", ("projects",), 3),
    ClientFolder("codex", "CODEX_HOME", "hooks.json", ("sessions", "archived_sessions"), 3),
    ClientFolder("gemini", None, "settings.json", ("tmp",), 3000),
]
FOLDER_OF = {folder.name: folder for folder in FOLDERS}
