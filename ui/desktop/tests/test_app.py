"""The desktop app, with the real ws."""

import json
import os
import re
import signal
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import window
from bus import until
from world import APP, MODEL, WS, World, processes

CALM = "No agent is asking for anything."


def status_with(url: str, token: str) -> int:
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "server/get", "params": {}}).encode()
    request = urllib.request.Request(f"{url}/api", body, {"authorization": f"Bearer {token}"})
    try:
        with urllib.request.urlopen(request) as response:
            return int(response.status)
    except urllib.error.HTTPError as error:
        return error.code


class App(World):
    def test_it_pairs_by_itself_and_the_tray_counts_requests(self) -> None:
        self.launch()
        window.sees(CALM)
        self.panel.shows("Nothing needs you")
        calm = until("an icon", self.panel.icon)

        first = self.ws("new", "--name", "cart & _tax", "run touch first")
        self.panel.shows("1 needs you")
        one = until("the icon for one", lambda: (icon := self.panel.icon()) != calm and icon)
        self.ws("new", "--name", "search", "run touch second")
        self.panel.shows("2 need you")
        until("the icon for two", lambda: self.panel.icon() not in (calm, one, None))
        window.has_title("(2) ws")
        # A doubled underscore is a plain one in a menu.
        self.panel.shows("cart & __tax")

        self.panel.choose("search")
        window.sees("run touch second")
        window.click("Approve")
        window.sees("Done: run touch second")
        self.assertEqual([file.name for file in self.project.iterdir()], ["second"])
        self.panel.shows("1 needs you")
        self.ws("deny", first)
        self.panel.shows("Nothing needs you")
        until("the first icon", lambda: self.panel.icon() == calm)

    def test_a_notification_comes_once_opens_its_session_and_is_taken_back(self) -> None:
        self.launch("--tray")
        self.panel.shows("Nothing needs you")
        self.assertEqual(window.ids(), [])
        session = self.ws("new", "--name", "cart", "run echo '<b>' >bold")
        (asking,) = until("a notification", lambda: self.notifications.shown)
        self.assertEqual(asking.body, "asks to run a command: echo '&lt;b&gt;' &gt;bold")

        self.notifications.click("cart needs you")
        window.sees("run echo '<b>' >bold")
        until("the window to be in front", window.is_in_front)
        self.ws("approve", session)
        until("it to be taken back", lambda: asking.is_withdrawn)

        # The session that is in view finishes with no notification.
        window.sees("Done: ")
        self.ws("new", "--name", "search", "hello")
        until("one about the other session", lambda: "search has finished" in self.notifications.titles())
        self.assertEqual(self.notifications.titles(), ["cart needs you", "search has finished"])
        self.assertEqual(self.calls_of("notify-send"), [])

        self.panel.choose("Quit")
        until("the app's connections to end", lambda: not any(b"\0api\0" in it for it in self.own_processes()))
        self.ws("new", "afterwards")
        until("the server's own notification", lambda: self.calls_of("notify-send"))

    def test_a_second_launch_raises_the_first(self) -> None:
        first = self.launch("--tray")
        self.panel.shows("Nothing needs you")
        self.assertEqual(self.launch().wait(30), 0)
        window.sees(CALM)
        only = window.only_id()
        window.xdotool("windowminimize", only)
        until("the window to go", lambda: not window.ids())
        self.assertEqual(self.launch().wait(30), 0)
        until("the window to be in front", window.is_in_front)
        self.assertEqual(window.ids(), [only])
        self.assertIsNone(first.poll())

    def test_start_at_login_is_written_and_removed(self) -> None:
        entry = self.home / ".config/autostart/ws-desktop.desktop"
        app = self.launch()
        window.click("Settings")
        window.click("Start at login")
        until("the entry", entry.exists)
        until("the tick", lambda: self.panel.shows("Start at login")["toggle-state"] == 1)
        self.panel.choose("Quit")
        self.assertEqual(app.wait(30), 0)

        self.panel.item = None
        subprocess.run(["gio", "launch", entry], env=self.env, check=True)
        self.addCleanup(self.panel.choose, "Quit")
        self.panel.shows("Nothing needs you")
        self.assertEqual(window.ids(), [])
        self.panel.choose("Start at login")
        until("the entry to go", lambda: not entry.exists())
        until("the tick to go", lambda: self.panel.shows("Start at login")["toggle-state"] == 0)

    def test_closing_and_quitting_end_nothing(self) -> None:
        self.ws("server", "stop")
        app = self.launch()
        window.sees(CALM)
        server = self.json("server", "status")["pid"]
        terminal = self.ws("term", "new", "cat")
        session = self.ws("new", "run touch later")
        self.panel.shows("2 need you")

        window.close()
        until("the web view to end", lambda: not any(b"WebKitWebProcess" in it for it in self.own_processes()))
        self.panel.choose("Open ws")
        window.sees("touch later")
        self.panel.choose("Quit")
        self.assertEqual(app.wait(30), 0)

        self.assertEqual(self.json("server", "status")["pid"], server)
        self.ws("term", "send", terminal, "still here", "--enter")
        self.ws("term", "wait", terminal, "--text", "still here", "--timeout", "30")
        self.ws("approve", session)
        until("the command to run", (self.project / "later").exists)

    def test_with_no_panel_closing_quits(self) -> None:
        self.panel.stop()
        app = self.launch()
        window.sees(CALM)
        window.close()
        self.assertEqual(app.wait(30), 0)

    def test_it_comes_back_after_a_restart_or_a_crash(self) -> None:
        session = self.ws("new", "--name", "cart", "hello")
        self.launch()
        self.ws("new", "--name", "search", "run true")
        self.panel.choose("search")
        window.sees("run true")
        self.ws("deny", "search")

        self.ws("server", "restart")
        self.ws("send", "search", "after the restart")
        window.sees("Done: after the restart")
        os.kill(self.json("server", "status")["pid"], signal.SIGKILL)
        self.ws("send", "search", "after the crash")
        window.sees("Done: after the crash")

        self.ws("send", session, "unwatched")
        until("a notification", lambda: any(it.body == "Done: unwatched" for it in self.notifications.shown))
        self.assertEqual(self.ws("web", "devices").count("ws-desktop"), 1)

    def test_opening_the_window_lets_no_other_machine_in_again(self) -> None:
        self.ws("web", "--listen", "127.0.0.1:0", "--url", "https://desk.example.com")
        self.ws("web", "off")
        self.launch()
        window.sees("The web page is off")
        window.click("Turn it on")
        window.sees(CALM)

    def test_what_the_person_turns_off_stays_off_until_they_ask(self) -> None:
        self.launch()
        window.sees(CALM)
        self.ws("web", "off")
        window.click("Turn it on")
        window.sees(CALM)

        (device,) = re.findall(r"\bd\d+\b", self.ws("web", "devices"))
        self.ws("web", "revoke", device)
        window.click("Sign in again")
        window.sees(CALM)

        self.ws("server", "stop")
        window.sees("the server has been stopped")
        self.panel.shows("ws is not running")
        self.assertIn("no server is running", self.attempt("server", "status").stderr)
        window.click("Start ws")
        window.sees(CALM)

    def test_links_open_outside_the_window(self) -> None:
        self.launch()
        self.ws("new", "--name", "links", f"run true # [the manual]({MODEL}/manual?a=1&b=2)")
        self.panel.choose("links")
        window.click("Deny")
        window.click("the manual")
        self.assertEqual(until("the browser", lambda: self.calls_of("xdg-open")), [f"{MODEL}/manual?a=1&b=2"])

        window.click("Settings")
        window.click("Licences")
        until("the browser again", lambda: self.calls_of("xdg-open")[-1].endswith("/licences.txt"))
        window.sees("This app")
        self.assertEqual(len(window.ids()), 1)

    def test_the_token_is_in_no_arguments_variables_files_or_proxy(self) -> None:
        replies = self.root / "replies"
        self.install("ws", f'exec bash -c \'exec {WS} "$@" > >(tee --append {replies})\' ws "$@"')
        proxy = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        proxy.setblocking(False)
        self.env["http_proxy"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        app = self.launch()
        window.sees(CALM)
        until("the page to connect", lambda: self.json("web", "devices")[0]["last_seen_at"])
        token, url = re.findall(r'"token":"([^"]+)".*"local_url":"([^"]+)"', replies.read_text())[-1]
        self.assertEqual(status_with(url, token), 200)
        self.assertEqual([pid for pid, words in processes().items() if token.encode() in words], [])

        self.panel.choose("Quit")
        app.wait(30)
        self.assertEqual(status_with(url, token), 401)
        until("the web view to end", lambda: not any(b"WebKit" in it for it in self.own_processes()))
        # A web view stores its text in UTF-16.
        spellings = [token.encode(), token.encode("utf-16-le")]
        files = [file for file in self.root.rglob("*") if file.is_file()]
        self.assertEqual([file for file in files if any(it in file.read_bytes() for it in spellings)], [replies])
        self.assertRaises(BlockingIOError, proxy.accept)

    def test_a_host_is_counted_too(self) -> None:
        far = self.root / "far"
        for folder in (far / ".config/ws", far / "shop"):
            folder.mkdir(parents=True)
        (far / ".config/ws/config.toml").write_text(self.config.read_text())
        # It runs its last argument, as a login there would.
        self.install("ssh", f'for line; do :; done; cd {far}; exec env -i HOME={far} PATH="$PATH" sh -c "$line"')
        with self.config.open("a") as config:
            config.write(f"[hosts.box]\nws = '{WS}'\nfolder = '{far}/shop'\n")
        self.addCleanup(self.attempt, "--host", "box", "server", "stop")
        self.ws("--host", "box", "new", "--name", "nightly", "run touch there")
        self.launch("--tray")
        self.panel.shows("1 needs you")
        self.panel.choose("nightly on box")
        window.sees("run touch there")
        window.click("Approve")
        until("the command to run", (far / "shop/there").exists)
        self.panel.shows("Nothing needs you")

    def test_it_says_what_is_wrong(self) -> None:
        def refusal(*arguments: str) -> str:
            env = {"HOME": str(self.home)}
            ended = subprocess.run([APP, *arguments], env=env, capture_output=True, text=True, timeout=30)
            self.assertEqual(ended.returncode, 1)
            return ended.stderr

        self.assertIn('there is no option "--try"', refusal("--try"))
        self.assertIn("there is no display", refusal())

        self.env["PATH"] = str(self.programs)
        Path(self.programs, "ws").unlink()
        self.launch()
        window.sees("ws is not installed")
        Path(self.programs, "ws").symlink_to(WS)
        window.sees(CALM)
