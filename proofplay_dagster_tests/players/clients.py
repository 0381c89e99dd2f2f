"""The two clients behind the same few methods, so that one suite can run over both."""

import json
import shutil
from pathlib import Path

import player_agent
from player_agent import Agent, AgentError, enrolment
from player_agent.link import HttpLink

SCRIPT = Path(player_agent.__file__).with_name("web") / "proofplay.js"

# The test sets both of the page's clocks. What came after Chromium 38 is taken away.
PAGE = """<!doctype html><meta charset="utf-8"><video muted></video>
<script>
  var realWall = Date.now, realSteady = performance.now.bind(performance), steadyShift = 0;
  var wallShift = Number(localStorage.wallShift || 0);
  Date.now = () => realWall() + wallShift;
  performance.now = () => realSteady() + steadyShift;
  function pass(wallMs, steadyMs) { localStorage.wallShift = wallShift += wallMs; steadyShift += steadyMs; }
  if (location.search === "?old") {
    delete window.fetch; delete window.CompressionStream; delete window.BroadcastChannel;
    delete Navigator.prototype.storage; delete Navigator.prototype.locks; delete Promise.prototype.finally;
    delete IDBObjectStore.prototype.getAll; delete IDBTransaction.prototype.commit;
  }
  var video = document.querySelector("video");
</script>
<script src="proofplay.js"></script>"""


class Refused(Exception):
    pass


class LinuxPlayer:
    def __init__(self, site, folder, clock_error_ms, monkeypatch):
        self._site, self._folder, self._agent = site, folder, None
        host = "player_agent.host.ThisHost"
        monkeypatch.setattr(f"{host}.wall_ms", lambda _: site.now_ms() + clock_error_ms)
        monkeypatch.setattr(f"{host}.is_synchronised", lambda _: False)
        monkeypatch.setattr(f"{host}.hardware_ms", lambda _: None)

    def enrol(self, code):
        try:
            return enrolment.enrol(HttpLink(self._site.url), self._site.url, code, self._folder).screen_id
        except AgentError as error:
            raise Refused(str(error)) from None

    def start(self):
        self.close()
        self._agent = Agent(*enrolment.load(self._folder), self._folder, runtime=self._folder / "ram")

    def record(self, count, ago_ms=0):
        """Plays of 2 seconds, one every 10, of which the last ended `ago_ms` ago."""
        for left in reversed(range(count)):
            self._agent.record("SODA", "soda-a", 2000, ago_ms=ago_ms + left * 10_000)

    def flush(self):
        return self._agent.flush()

    def is_replaced(self):
        return self._agent.status()["replaced"]

    def close(self):
        if self._agent:
            self._agent.close(upload_seconds=0)


class WebPlayer:
    """A page that is opened from a file, in a browser profile of its own."""

    def __init__(self, site, folder, clock_error_ms, browser, is_old=False):
        folder.mkdir()
        shutil.copy(SCRIPT, folder)
        (folder / "index.html").write_text(PAGE)
        self.site, self.folder, self.errors = site, folder, []
        self._address = (folder / "index.html").as_uri() + "?old" * is_old
        self.context = browser.new_context()
        self.page = self.new_tab()
        self.page.evaluate(f"pass({clock_error_ms - site.lag_ms}, 0)")

    def new_tab(self):
        page = self.context.new_page()
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.goto(self._address)
        return page

    def enrol(self, code):
        asked = json.dumps({"url": self.site.url, "code": code})
        result = self.page.evaluate(f"Proofplay.enrol({asked}).catch(error => [error.message])")
        if isinstance(result, list):
            raise Refused(result[0])
        return result

    def open(self, page=None, **options):
        (page or self.page).evaluate(
            "async options => { window.client = await Proofplay.open(options) }", options
        )

    def start(self, **options):
        self.page.reload()
        self.open(**options)

    def record(self, count, ago_ms=0, page=None):
        (page or self.page).evaluate(
            """([count, agoMs]) => Promise.all(Array.from({length: count}, (_, n) =>
                 client.record("SODA", "soda-a", 2000, {agoMs: agoMs + (count - 1 - n) * 10000})))""",
            [count, ago_ms],
        )

    def play_for(self, minutes):
        """Let time go by, for the page and the site alike, with a play in each minute of it."""
        self.page.evaluate(
            """async minutes => { for (let n = 0; n < minutes; n++) {
                 pass(60000, 60000);
                 await client.record("SODA", "soda-a", 2000, {agoMs: 30000});
               } }""",
            minutes,
        )
        self.site.lag_ms -= minutes * 60_000

    def flush(self):
        return self.page.evaluate("client.flush()")

    def status(self):
        return self.page.evaluate("client.status()")

    def is_replaced(self):
        return self.status()["isReplaced"]

    def close(self):
        self.context.close()
        assert self.errors == []
