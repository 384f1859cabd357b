//! The browser tool on real Chromium, against Vite in the sandbox. `scripts/test` installs both.

use std::net::TcpListener;
use std::process::Child;

use crate::harness::*;

/// The programs from npm that `scripts/test` installs.
pub const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools");

fn set_up() -> (Model, World) {
    let model = Model::running();
    let world = World::asking(&model);
    world.configure(&format!("idle_exit_seconds = 600\nsandbox.readable = ['{TOOLS}']"));
    world.write("index.html", include_str!("browser/shop.html"));
    world.write("other.html", "<title>Terms</title><button onclick='window.close()'>Agree</button>");
    world.write("stock.json", r#"{"left": 7}"#);
    (model, world)
}

fn order(arguments: Value) -> String {
    format!("browser {arguments}")
}

fn open(url: &str) -> String {
    order(json!({"action": "open", "url": url}))
}

/// Gives the address of the server, as the session's commands see it.
fn start_vite(world: &World) -> String {
    let serve = format!(
        "{TOOLS}/node_modules/.bin/vite --port 24173 >/tmp/log 2>&1 & until curl -so /dev/null localhost:24173; do sleep .1; done"
    );
    world.ws(&["run", &serve]);
    "localhost:24173".into()
}

/// The reference on the first line of an outline that has `words`.
#[track_caller]
fn reference(outline: &str, words: &str) -> String {
    let line = outline.lines().find(|line| line.contains(words)).unwrap_or_else(|| panic!("no {words} in {outline}"));
    line.split_whitespace().next().unwrap().into()
}

/// How many processes that work in the project have `word` in their command line.
pub fn running(world: &World, word: &str) -> usize {
    let is_meant = |process: &std::fs::DirEntry| {
        let line = std::fs::read(process.path().join("cmdline")).unwrap_or_default();
        process.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&world.project))
            && String::from_utf8_lossy(&line).contains(word)
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter(is_meant).count()
}

fn browsers(world: &World) -> usize {
    running(world, "--remote-debugging-pipe")
}

#[test]
#[ignore = "needs Chromium and Vite, from scripts/test"]
fn an_agent_uses_a_page_of_its_own_development_server() {
    let (model, world) = set_up();
    let address = start_vite(&world);
    let page = world.unasked("s1", &open(&address));
    assert_has(&page, "Page \"Shop\" at http://localhost:24173/");
    assert_has(&page, "textbox \"Name\" value=\"nobody\"");
    assert_has(&page, "\"Nothing ordered yet\"");
    let act = |action: &str, words: &str, text: &str| {
        world.unasked("s1", &order(json!({"action": action, "ref": reference(&page, words), "text": text})))
    };
    let ask = |action: &str, text: &str| world.unasked("s1", &order(json!({"action": action, "text": text})));

    assert_has(act("type", "combobox", "Plum"), "its choices are \"Apple\", \"Pear\"");
    act("type", "combobox", "Pear");
    assert_has(act("type", "date \"Day", "2030-01-31"), "value=\"2030-01-31\"");
    assert_has(act("click", "checkbox", ""), "checkbox \"Gift\" checked");
    assert_has(act("type", "textbox", "Zoë\n"), "Ordered Zoë Pear 2030-01-31 on of 7");
    act("press", "textbox", "Backspace");
    assert_has(act("click", "button \"Order", ""), "Ordered Zo Pear");
    assert_has(act("click", "Wave", ""), "button \"Waved\"");
    assert_has(act("click", "Sold out", ""), "it is disabled");
    assert_has(act("click", "Below", ""), "it is covered by <div id=\"veil\"");
    let broken = act("click", "Break", "");
    assert_has(&broken, "[The page's confirm dialog was accepted: \"Really?\"]\n[New errors in the console: 1.]");
    let console = ask("console", "");
    assert_has(&console, "log: ready {items: 2}");
    assert_has(&console, "error: Uncaught ReferenceError: missing is not defined");
    assert_has(ask("requests", ""), "GET http://localhost:24173/stock.json 200");
    assert_eq!(ask("evaluate", "({left: (await (await fetch('/stock.json')).json()).left})"), r#"{"left":7}"#);
    assert_eq!(ask("read", "fruit s").lines().count(), 2);

    ask("screenshot", "");
    assert_has(model.last().text(), "data:image/png;base64,iVBOR");
    ask("screenshot", "full");
    assert_has(model.last().text(), "data:image/jpeg");
    assert_has(act("click", "Far down", ""), "Trusted: true");
    ask("resize", "390x844");
    assert_eq!(ask("evaluate", "innerWidth"), "390");

    let terms = act("click", "link \"Terms", "");
    assert_has(&terms, "Page \"Terms\"");
    assert_eq!(ask("tabs", "").lines().count(), 2);
    assert_has(act("click", "button \"Order", ""), "the page has no e");
    let agree = order(json!({"action": "click", "ref": reference(&terms, "Agree")}));
    assert_has(world.unasked("s1", &agree), "Page \"Shop\"");

    let failing = open(&address.replace("24173", "24174"));
    assert_has(world.unasked("s1", &failing), "ERR_CONNECTION_REFUSED");
    assert_has(ask("back", ""), "Page \"Shop\"");

    // Vite tells the page over a WebSocket.
    world.write("index.html", "<h1>Closed today</h1>");
    assert_has(ask("wait", "Closed today"), "heading \"Closed today\"");
    assert!(world.events("s1").iter().all(|event| event["type"] != "access_asked"), "{}", world.ws(&["audit"]));
    let audit = world.json(&["audit"]);
    let is_opening = |entry: &Value| entry["kind"] == "browser" && entry["subject"].to_string().contains("24174");
    assert!(audit.as_array().unwrap().iter().any(is_opening), "{audit:#}");

    assert!(browsers(&world) > 0);
    world.ws(&["stop", "s1"]);
    until("the browser to end", || browsers(&world) == 0);
}

#[test]
#[ignore = "needs Chromium, from scripts/test"]
fn a_page_reaches_only_what_commands_may_and_the_browser_asks_for_nothing_itself() {
    let (_model, mut world) = set_up();
    let proxy =
        Site::new(|_| ("200 OK\r\ncontent-type: text/html".into(), "<input name=email><a href=denied>Go</a>".into()));
    world.set("http_proxy", &proxy.url);
    world.set("https_proxy", &proxy.url);
    world.configure("sandbox.hosts = ['listed.test']\nrules.deny = ['fetch http://listed.test/denied']");
    let site = Site::saying("on the host");

    let session = world.ws(&["new", &open(&site.url)]);
    assert_eq!(world.await_request(&session)["subject"], format!("localhost:{}", site.port()));
    world.ws(&["deny", &session]);
    assert_has(world.result(&session), "sandbox kept it from reaching localhost:");
    assert!(site.visits().is_empty());

    world.ws(&["send", &session, &open(&site.url)]);
    world.await_request(&session);
    world.ws(&["approve", &session]);
    assert_has(world.result(&session), "on the host");

    let page = world.unasked(&session, &open("http://listed.test/a"));
    let click = order(json!({"action": "click", "ref": reference(&page, "link")}));
    assert_has(world.unasked(&session, &click), "http://listed.test/denied was not loaded");
    for visit in proxy.visits() {
        assert!(
            ["/a", "/favicon.ico"].iter().any(|end| visit.path() == format!("http://listed.test{end}")),
            "{visit:?}"
        );
    }
}

#[test]
#[ignore = "needs Chromium, from scripts/test"]
fn a_file_is_opened_only_if_the_agent_may_read_it() {
    for environment in ["sandbox", "host"] {
        let (_model, world) = set_up();
        world.configure(&format!("environment = '{environment}'"));
        world.write("../home/diary.txt", "decoy-private");
        let diary = format!("file://{}/home/diary.txt", world.root.display());
        world.write("framing.html", format!("<h1>Framing</h1><iframe src='{diary}'></iframe>"));
        let framing = world.ws(&["run", &open("framing.html")]);
        assert_has(&framing, "heading \"Framing\"");
        assert_has(&framing, "diary.txt was not loaded");
        assert_has(world.ask("s1", &open(&diary)), "Denied");
        assert_has(world.ask("s1", &open(&format!("view-source:{diary}"))), "not a plain http, https or file URL");
        assert!(!world.has_stored("decoy-private"));
    }
}

#[test]
#[ignore = "needs Chromium, from scripts/test"]
fn a_browser_ends_when_idle_and_with_the_server() {
    for environment in ["sandbox", "host"] {
        let (_model, world) = set_up();
        world.configure(&format!("environment = '{environment}'"));
        world.ws(&["run", &open("other.html")]);
        assert!(browsers(&world) > 0);
        world.crash_server();
        until("the browser to end", || running(&world, "chrom") == 0);
        assert_has(world.ask("s1", &order(json!({"action": "read"}))), "no page is open");

        world.configure("browser.idle_seconds = 1");
        assert_has(world.ask("s1", &open("other.html")), "Agree");
        until("the browser to end", || running(&world, "chrom") == 0);
    }
}

/// A browser as a person would start it, which has no way to any other host.
struct PersonsBrowser(Child);

impl Drop for PersonsBrowser {
    fn drop(&mut self) {
        signal(self.0.id() as i32, rustix::process::Signal::TERM);
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "needs Chromium, from scripts/test"]
fn attaching_to_a_persons_browser_counts_as_leaving_the_sandbox() {
    let (_model, world) = set_up();
    let start = "exec $(command -v chromium || command -v google-chrome) --headless --no-sandbox --remote-debugging-port=0 \
        --user-data-dir=$HOME/profile '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' about:blank >/dev/null 2>&1";
    let _browser = PersonsBrowser(world.program("sh", &["-c", start]).spawn().unwrap());
    let port = eventually("the port", || {
        world
            .read("../home/profile/DevToolsActivePort")
            .split_once('\n')
            .map(|it| it.0.to_owned())
            .ok_or_else(String::new)
    });
    let attach = order(json!({"action": "attach", "url": format!("127.0.0.1:{port}")}));
    assert_has(world.ws(&["run", &attach]), "nobody to ask");
    assert_has(world.ws(&["run", "--mode", "plan", &attach]), "read-only");

    let site = Site::saying("on the host");
    for (call, words) in [(attach, "about:blank"), (open(&site.url), "on the host")] {
        world.ws(&["send", "s1", &call]);
        assert_eq!(world.await_request("s1")["action"], "run outside the sandbox");
        world.ws(&["approve", "s1"]);
        assert_has(world.result("s1"), words);
    }
    assert_has(world.unasked("s1", &order(json!({"action": "read"}))), "on the host");
    world.unasked("s1", &order(json!({"action": "close"})));
    assert!(TcpListener::bind(format!("127.0.0.1:{port}")).is_err(), "the person's browser has ended");
}

#[test]
#[ignore = "needs Chromium, from scripts/test"]
fn an_outside_agent_has_the_browser_through_our_mcp_server() {
    let (_model, mut world) = set_up();
    world.add_fake_agent();
    let browse = |arguments: Value| format!("browse {arguments}");
    let page = world.ws(&["run", "--agent", "confined", &browse(json!({"action": "open", "url": "other.html"}))]);
    assert_has(page, "button \"Agree\"");
    let noise = "const c = document.body.appendChild(Object.assign(document.createElement('canvas'), {width: 900, height: 700})),\
        d = new ImageData(900, 700); d.data.forEach((_, i) => d.data[i] = Math.random() * 255); c.getContext('2d').putImageData(d, 0, 0)";
    world.ask("s1", &browse(json!({"action": "evaluate", "text": noise})));
    let shot = world.ask("s1", &browse(json!({"action": "screenshot"})));
    assert!(shot.rsplit(' ').next().unwrap().parse::<usize>().unwrap() > 200_000, "{shot}");

    world.ws(&["send", "s1", &browse(json!({"action": "attach", "url": Site::saying("").url}))]);
    assert_eq!(world.await_request("s1")["action"], "run outside the sandbox");
    world.ws(&["deny", "s1"]);
    assert_has(world.answer("s1"), "Denied");
}

#[test]
fn a_missing_or_broken_browser_says_what_to_do() {
    let (_model, mut world) = set_up();
    world.configure("browser.program = 'some-browser'");
    let missing = world.ws(&["run", &open("other.html")]);
    assert_has(&missing, "no browser is installed");
    assert_has(&missing, "apt install chromium");
    assert_has(world.ask("s1", &order(json!({"action": "help"}))), "attach: ");
    assert_has(world.ask("s1", &order(json!({"action": "dance"}))), "expected one of");

    world.install("some-browser", "#!/bin/sh\necho 'libnss3.so is missing' >&2; exit 1");
    assert_has(world.ws(&["run", &open("other.html")]), "the browser did not start: libnss3.so is missing");
}
