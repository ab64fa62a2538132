"""One tab of headless Chromium, driven through its DevTools pipe, with no network."""

import contextlib
import json
import os
import select
import subprocess

from tracing import TIMEOUT

# Chromium reads commands from descriptor 3 and answers on 4.
COMMAND = (
    'exec chromium --headless --no-sandbox --disable-gpu --no-first-run --user-data-dir="$0" '
    "--disable-background-networking --disable-component-update --disable-dev-shm-usage "
    "--host-resolver-rules='MAP * ~NOTFOUND' --window-size=1200,900 "
    "--remote-debugging-pipe 3<&0 4>&1 </dev/null >/dev/null 2>&1"
)


class Tab:
    def __init__(self, process):
        self.process, self.unread, self.session, self.events = process, b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "Chromium hangs"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while "id" not in (answer := self.receive()):
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path):
        self.events.clear()
        loader = self.call("Page.navigate", url=path.as_uri())["loaderId"]
        while ("load", loader) not in [
            (stage["name"], stage["loaderId"]) for stage in self.seen("Page.lifecycleEvent")
        ]:
            self.receive()

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="it.textContent"):
        """The value of a script expression for each element, which it knows as `it`."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{elements}.map(it => {expression})")


@contextlib.contextmanager
def chromium(profile):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["sh", "-c", COMMAND, profile], **pipes) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()
