"""Drives headless Chromium over its DevTools pipe."""

import json
import os
import select
import shutil
import subprocess
import tempfile

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
PATIENCE = 120  # seconds

# A change of address is drawn in a task of its own.
SETTLE = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


class Browser:
    """One tab. `complaints` gathers console messages, exceptions and requests."""

    def __init__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        its_input, self.commands = os.pipe()
        self.replies, its_output = os.pipe()

        def connect_pipes():
            for source, target in zip([os.dup(its_input), os.dup(its_output)], [3, 4]):
                os.dup2(source, target)

        self.process = subprocess.Popen(
            [CHROMIUM, *FLAGS, f"--user-data-dir={self.profile.name}"],
            preexec_fn=connect_pipes,
            close_fds=False,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        os.close(its_input)
        os.close(its_output)
        self.unread, self.count, self.session, self.loads = b"", 0, {}, 0
        self.complaints = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.resize(1280, 800)

    def close(self):
        os.close(self.commands)  # which ends it
        self.process.wait(PATIENCE)
        os.close(self.replies)
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            ready = select.select([self.replies], [], [], PATIENCE)[0]
            more = ready and os.read(self.replies, 1 << 20)
            if not more:
                raise RuntimeError("Chromium does not answer")
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        method, details = message.get("method"), message.get("params")
        self.loads += method == "Page.loadEventFired"
        is_request = method == "Network.requestWillBeSent" and details["type"] != "Document"
        if is_request or method in (
            "Runtime.exceptionThrown",
            "Runtime.consoleAPICalled",
            "Log.entryAdded",
        ):
            self.complaints.append(details)
        return message

    def call(self, method, **parameters):
        self.count += 1
        command = {"id": self.count, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.count:
            continue
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def evaluate(self, code):
        reply = self.call(
            "Runtime.evaluate", expression=code, awaitPromise=True, returnByValue=True
        )
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{code}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def open(self, path, selection=""):
        # A new query makes it load anew, even if only the selection differs.
        loads = self.loads
        self.call("Page.navigate", url=f"{path.as_uri()}?{self.count}#{selection}")
        while self.loads == loads:
            self.receive()
        self.evaluate(SETTLE)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def each(self, selector, code="it.textContent"):
        """The value of `code` for each element that matches."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {code})"
        )

    def rows(self, selector):
        return self.each(f"{selector} tbody tr", "[...it.cells].map(cell => cell.textContent)")

    def point(self, selector, text="", at=(0.5, 0.5)):
        """Moves the mouse to the first match whose text begins so."""
        x, y = self.evaluate(f"""{{
            const it = [...document.querySelectorAll({json.dumps(selector)})]
                .find(it => it.textContent.startsWith({json.dumps(text)}));
            it.scrollIntoView({{block: "center"}});
            const box = it.getBoundingClientRect();
            [box.x + box.width * {at[0]}, box.y + box.height * {at[1]}]
        }}""")
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        return x, y

    def click(self, selector, text="", at=(0.5, 0.5), count=1):
        x, y = self.point(selector, text, at)
        for kind in "mousePressed", "mouseReleased":
            self.call(
                "Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=count
            )
        self.evaluate(SETTLE)

    def press(self, *keys):
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            code = {"Enter": 13, "Tab": 9}.get(key, 0)
            for kind in "keyDown", "keyUp":
                self.call(
                    "Input.dispatchKeyEvent",
                    type=kind,
                    key=key,
                    text=text,
                    windowsVirtualKeyCode=code,
                )
            self.evaluate(SETTLE)  # a key may open another view, which the next one is for
