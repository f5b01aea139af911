"""A real client under `evlog session start`, and what a person at its pane can see and do."""

import subprocess
import time

from support import wait_for

NAME = "agent"
AUTO_MODE_OFFER = "Make auto mode your default"


class LiveAgent:
    def __init__(self, client):
        self.client, self.cli = client, client.cli
        self.socket = client.config.parent / "tmux"

    def start(self):
        self.cli("session", "start", NAME, "--client", self.client.name, "--tmux-socket", self.socket)
        if self.client.name == "claude":
            self.wait_to_see(AUTO_MODE_OFFER)
            self.press_until("Escape", lambda: AUTO_MODE_OFFER not in self.screen())
        self.wait_to_see(self.client.ready_sign)

    def tmux(self, *words, check=True):
        argv = ["tmux", "-u", "-S", self.socket, *words]
        return subprocess.run(argv, env=self.cli.env, capture_output=True, text=True, check=check).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_to_see(self, text):
        wait_for(lambda: text in self.screen() or time.sleep(0.2))

    def press_until(self, key, condition):
        """A client drops a key that comes just after a dialog opened or text was typed."""

        def pressed():
            self.tmux("send-keys", key)
            time.sleep(1)
            return condition()

        wait_for(pressed)

    def send(self, text, *options, **expectations):
        return self.cli.json("send", NAME, "-", *options, input=text, **expectations)

    def session(self):
        return self.cli.json("session", "show", NAME)["session"]

    def close(self):
        print(self.tmux("capture-pane", "-p", check=False))  # pytest shows it when the test failed.
        self.tmux("kill-server", check=False)
