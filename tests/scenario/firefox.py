"""Drives headless Firefox by Marionette, its own remote protocol."""

import json
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from browser import PATIENCE, SETTLE, Browser

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}
KEYS = {"Enter": "\ue006", "Escape": "\ue00c", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}


class Firefox:
    """Like Browser, as far as the tests need it."""

    each, rows = Browser.each, Browser.rows

    def __init__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        folder = Path(self.profile.name)
        lines = (f'user_pref("{key}", {json.dumps(it)});\n' for key, it in PREFERENCES.items())
        (folder / "user.js").write_text("".join(lines))
        self.process = subprocess.Popen(
            [
                FIREFOX,
                "--headless",
                "--marionette",
                "--offline",
                "--no-remote",
                "--profile",
                folder,
            ],
            env={"HOME": str(folder), "PATH": "/usr/bin:/bin"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        port, deadline = folder / "MarionetteActivePort", time.monotonic() + PATIENCE
        while not (port.exists() and port.read_text()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError("Firefox does not start")
            time.sleep(0.05)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE) as connection:
            self.stream = connection.makefile("rwb")
        self.count = 0
        self.receive()
        self.call("NewSession")

    def close(self):
        self.stream.close()
        self.process.terminate()
        self.process.wait(PATIENCE)
        self.profile.cleanup()

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)).isdigit():
            length += byte
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **parameters):
        self.count += 1
        message = json.dumps([0, self.count, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        if error:
            raise RuntimeError(f"{command}: {error['message']}")
        return result.get("value")

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])

    def open(self, path, selection=""):
        self.call("Navigate", url=f"{path.as_uri()}?{self.count}#{selection}")
        self.evaluate(SETTLE)

    def click(self, selector, text=""):
        found = self.evaluate(f"""[...document.querySelectorAll({json.dumps(selector)})]
            .find(it => it.textContent.startsWith({json.dumps(text)}))""")
        self.call("ElementClick", id=next(iter(found.values())))
        self.evaluate(SETTLE)

    def press(self, *keys):
        strokes = [
            {"type": kind, "value": KEYS.get(key, key)}
            for key in keys
            for kind in ("keyDown", "keyUp")
        ]
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])
        self.evaluate(SETTLE)
