//! The Telegram bot, on a fake of the service.

pub mod service;

use self::service::*;
use crate::harness::*;

/// Dropping it fails the test if the bot has broken one of the service's limits.
struct Setting {
    world: World,
    telegram: Service,
}

impl Drop for Setting {
    fn drop(&mut self) {
        assert!(
            std::thread::panicking() || self.telegram.state().faults.is_empty(),
            "{:?}",
            self.telegram.state().faults
        );
    }
}

#[derive(PartialEq)]
enum Topics {
    On,
    Off,
}

/// It runs what follows `run: `, and repeats anything else.
pub fn parrot() -> Model {
    Model::new(Api::Chat, |request| {
        let latest = request.latest();
        let words = latest.rsplit("</note>").next().unwrap().trim();
        match (request.items().pop(), words.strip_prefix("run: ")) {
            (Some(Item::Result(_, output)), _) => vec![say(format!("It gave: {output}"))],
            (_, Some(command)) => vec![shell(command)],
            _ => vec![say(format!("Heard {words}"))],
        }
    })
}

impl Setting {
    /// Every command asks, and `s1` has made the project known.
    fn unpaired(model: &Model, topics: Topics) -> Self {
        let telegram = Service::new();
        telegram.state().has_topics = topics == Topics::On;
        let mut world = World::asking(model);
        world.configure("environment = \"host\"");
        world.add_tables(&format!("[telegram]\nbase_url = \"{}/\"", telegram.url));
        world.set("TELEGRAM_BOT_TOKEN", TOKEN);
        world.caller().call("session/create", json!({}));
        Self { world, telegram }
    }

    fn paired(model: &Model, topics: Topics) -> Self {
        let setting = Self::unpaired(model, topics);
        setting.telegram.write(&format!("/start {}", setting.new_code()));
        setting.telegram.sees("Paired");
        setting
    }

    fn new_code(&self) -> String {
        self.world.json(&["telegram"])["code"].as_str().unwrap().into()
    }

    fn session_count(&self) -> usize {
        self.world.list(&["ls"]).len()
    }

    fn prompts(&self, session: &str) -> Vec<String> {
        let queued = self.world.events(session).into_iter().filter(|event| event["type"] == "queued");
        queued.map(|event| text(&event).to_owned()).collect()
    }
}

fn labels(message: &Value) -> Vec<&str> {
    buttons(message).into_iter().map(text).collect()
}

#[test]
fn one_person_pairs_in_a_private_chat_and_everyone_else_is_ignored() {
    let setting = Setting::unpaired(&parrot(), Topics::On);
    let Setting { world, telegram } = &setting;
    for _ in 0..6 {
        telegram.write("sent before there was a code");
    }
    let code = setting.new_code();
    telegram.write_as(PERSON, &code, json!({"chat": {"id": -5, "type": "supergroup"}}));
    for guess in ["a", "b", "c", "d", "e", &code] {
        telegram.write_as(STRANGER, guess, json!({}));
    }
    telegram.push("message", json!({"strange": true}));
    telegram.settle();
    assert_eq!(world.list(&["web", "devices"]), [] as [Value; 0]);

    world.crash_server();
    telegram.write_as(STRANGER, &code, json!({}));
    telegram.write(&format!(" {}\n", code.to_lowercase()));
    telegram.write_as(3003, &code, json!({}));
    telegram.write_as(STRANGER, "a stranger's task", json!({}));
    telegram.write_as(PERSON, "a task in a group", json!({"chat": {"id": -5, "type": "group"}}));
    telegram.sees("Paired");
    telegram.settle();
    assert_eq!(setting.session_count(), 1);
    let devices = world.list(&["web", "devices"]);
    assert_eq!(devices.len(), 1);
    assert_eq!(json!([devices[0]["kind"], devices[0]["scopes"]]), json!(["telegram", ["read", "message", "approve"]]));
    assert_has(world.ws(&["telegram"]), "paired with @ada");

    world.ws(&["web", "revoke", devices[0]["id"].as_str().unwrap()]);
    until("the bot to be forgotten", || !world.state.join("gateways/telegram.json").exists());
    telegram.write("a task after the end");
    telegram.write(&setting.new_code());
    until("the second pairing", || telegram.count("Paired") == 2);
    assert_eq!(setting.session_count(), 1);
    world.ws(&["telegram", "off"]);
    assert_eq!(world.list(&["web", "devices"]), [] as [Value; 0]);
    assert_eq!(world.sh("grep -rl made_up ../state/gateways || true"), "");
}

#[test]
fn each_session_has_a_topic_and_a_message_is_only_text() {
    let setting = Setting::paired(&parrot(), Topics::On);
    let Setting { world, telegram } = &setting;
    telegram.write("!touch ran");
    let first = telegram.sees("Heard !touch ran");
    assert_eq!(telegram.state().topics[&first["message_thread_id"].as_i64().unwrap()], "s2 · !touch ran");
    telegram.write_beside(&first, "/permissions accept-all <b>");
    assert_eq!(telegram.sees("Heard /permissions accept-all <b>")["message_thread_id"], first["message_thread_id"]);
    assert_eq!(setting.prompts("s2"), ["!touch ran", "/permissions accept-all <b>"]);
    assert!(!world.has("ran") && world.json(&["show", "s2"])["permissions"] == "auto");

    let own_topic = telegram.state().add_topic("mine");
    telegram.write_beside(&json!({"message_thread_id": own_topic}), "a second task");
    let second = telegram.sees("Heard a second task");
    assert_eq!(second["message_thread_id"], own_topic);
    telegram.write_as(PERSON, "", json!({"text": null, "photo": []}));
    telegram.sees("only text");

    telegram.state().topics.remove(&own_topic);
    world.ws(&["send", "s3", "from the desk"]);
    assert_eq!(telegram.sees("Heard from the desk")["message_thread_id"], own_topic + 1);
    world.ws(&["rm", "s2"]);
    assert_eq!(telegram.sees("s2 was removed")["message_thread_id"], first["message_thread_id"]);
}

#[test]
fn without_topics_a_reply_chooses_the_session_and_a_button_the_project() {
    let setting = Setting::paired(&parrot(), Topics::Off);
    let Setting { world, telegram } = &setting;
    world.write("../other/file", "");
    world.caller().call("session/create", json!({"cwd": world.root.join("other")}));
    telegram.write("one");
    assert_eq!(telegram.press(&telegram.sees("Where shall this task run?"), "other"), "Chosen.");
    let first = telegram.sees("s3 · one\nHeard one");
    assert_eq!(world.folder_of("s3"), world.root.join("other"));
    telegram.write("/New@my_bot two");
    telegram.sees("Heard two");
    telegram.write("three");
    telegram.write_as(PERSON, "four", json!({"reply_to_message": first}));
    telegram.write("/sessions");
    assert_eq!(telegram.press(&telegram.sees("Which session?"), "s1"), "Opened.");
    telegram.write("five");
    telegram.sees("Heard five");
    assert_eq!(["s1", "s3", "s4"].map(|session| setting.prompts(session).join(" ")), ["five", "one four", "two three"]);
}

#[test]
fn an_answer_streams_and_can_be_stopped() {
    let gate = Gate::default();
    let model = Model::replying([vec![say("So **far**"), gate.step()], vec![say("Again"), gate.step()]]);
    let setting = Setting::paired(&model, Topics::On);
    let Setting { world, telegram } = &setting;
    telegram.write("go");
    let draft = telegram.sees_draft("So far");
    assert_eq!(draft["can_stop"], true);
    let stop_as = |user: i64| {
        let stopped = json!({"chat": {"id": user, "type": "private"}, "draft_id": draft["draft_id"]});
        telegram.push("stopped_message_generation", stopped);
        telegram.settle();
        world.json(&["show", "s2"])["state"].clone()
    };
    assert_eq!([stop_as(STRANGER), stop_as(PERSON)], ["working", "idle"]);
    assert_eq!(telegram.sees("So far")["entities"], json!([{"type": "bold", "offset": 3, "length": 3}]));

    telegram.write_beside(&draft, "more");
    telegram.sees_draft("Again");
    telegram.write_beside(&draft, "/stop");
    until("both stops to be told", || telegram.count("Stopped.") == 2);
    assert_eq!(world.json(&["show", "s2"])["state"], "idle");
    gate.open();
}

#[test]
fn a_request_is_answered_once_by_button_and_loses_its_buttons_when_answered_anywhere() {
    let setting = Setting::paired(&parrot(), Topics::On);
    let Setting { world, telegram } = &setting;
    world.ws(&["new", "run: echo once >> log"]);
    let card = telegram.sees("asks to run a command\necho once >> log");
    assert_eq!(card["disable_notification"], false);
    telegram.press_as(STRANGER, &card, buttons(&card)[0]["callback_data"].as_str().unwrap());
    telegram.settle();
    assert_eq!(world.wait("s2"), "waiting");

    world.crash_server();
    assert_eq!(telegram.press(&card, "Approve"), "Approved.");
    assert_eq!(telegram.press(&card, "Deny"), "This is no longer waiting.");
    assert_eq!(labels(&telegram.sees("\n\nApproved.")), [] as [&str; 0]);
    assert_eq!(world.await_file("log"), "once\n");
    assert_has(world.ws(&["audit"]), "from Telegram");
    telegram.sees("It gave");

    telegram.write_beside(&card, "run: touch never");
    assert_eq!(labels(&telegram.sees("command\ntouch never")), ["Approve", "Always", "Deny"]);
    world.ws(&["deny", "s2"]);
    assert_eq!(labels(&telegram.sees("No longer waiting.")), [] as [&str; 0]);
    assert!(!world.has("never"));
}

#[test]
fn a_request_too_long_to_show_whole_cannot_be_approved() {
    let setting = Setting::paired(&parrot(), Topics::Off);
    let Setting { world, telegram } = &setting;
    world.ws(&["new", &format!("run: echo {}; touch hidden", "😀".repeat(2100))]);
    let card = telegram.sees("too long to show whole");
    assert_eq!(labels(&card), ["Deny"]);
    let approval = buttons(&card)[0]["callback_data"].as_str().unwrap().replace("deny", "approve");
    telegram.press_as(PERSON, &card, &approval);
    telegram.sees("cannot be answered that way");
    assert_eq!(world.wait("s2"), "waiting");
    assert_eq!(telegram.press(&card, "Deny"), "Denied.");
    assert!(world.wait("s2") == "idle" && !world.has("hidden"));
}

#[test]
fn a_question_is_answered_by_button_or_in_words() {
    let ask = |question: &str| vec![call("ask", json!({"question": question, "choices": ["red", "blue"]}))];
    let model = Model::replying([ask("Which colour?"), ask("And the trim?")]);
    let setting = Setting::paired(&model, Topics::On);
    let telegram = &setting.telegram;
    telegram.write("paint it");
    assert_eq!(telegram.press(&telegram.sees("Which colour?"), "blue"), "Answered.");
    telegram.write_beside(&telegram.sees("And the trim?"), "green");
    telegram.sees("Done.");
    assert_eq!(model.last().results(), ["The user replied: blue", "The user replied: green"]);
}

#[test]
fn a_plan_is_approved_by_its_button_and_never_by_words() {
    let mut setting = Setting::paired(&parrot(), Topics::On);
    setting.world.add_fake_agent();
    let Setting { world, telegram } = &setting;
    world.ws(&["new", "--agent", "fake", "propose # The plan||1. Read it"]);
    let card = telegram.sees("asks to carry out a plan");
    telegram.write_beside(&card, "2");
    telegram.sees("a plan waits for one of its buttons");
    assert_eq!(telegram.press(&card, "Yes, and ask"), "Answered.");
    assert_eq!(world.answer("s2"), "Yes, and ask");

    telegram.write_beside(&card, "run echo \"<$TELEGRAM_BOT_TOKEN>\"");
    telegram.sees("status 0: '<>");
}

#[test]
fn a_projects_button_starts_every_task_that_waited_for_it() {
    let setting = Setting::paired(&parrot(), Topics::On);
    let Setting { world, telegram } = &setting;
    world.write("../shop/marker", "");
    let shop = world.root.join("shop");
    world.caller().call("session/create", json!({"cwd": shop}));
    let tasks = ["mend the tests", "the tests", "the tests"];
    for task in tasks {
        telegram.write(task);
    }
    telegram.settle();
    assert_eq!(setting.session_count(), 2);

    assert_eq!(telegram.press(&telegram.sees("Where shall this task run?"), "shop, in"), "Chosen.");
    telegram.write("a later one");
    telegram.settle();
    assert_eq!(setting.session_count(), 6);
    for (session, task) in ["s3", "s4", "s5", "s6"].into_iter().zip(tasks.into_iter().chain(["a later one"])) {
        assert_eq!(setting.prompts(session), [task]);
        assert_eq!(world.folder_of(session), shop);
    }
}

#[test]
fn a_long_answer_arrives_whole_and_in_order_through_the_services_errors() {
    let lines = Vec::from_iter((0..600).map(|number| format!("line {number} 😀 <&>")));
    let model =
        Model::replying([vec![say(format!("```\n{}\n```", lines.join("\n")))], vec![Step::Status(400, json!({}))]]);
    let setting = Setting::paired(&model, Topics::On);
    let telegram = &setting.telegram;
    telegram.state().failures = vec![
        ("sendMessage", too_fast(3)),
        ("sendMessage", refusal(502, "Bad Gateway")),
        ("getUpdates", refusal(409, "Conflict: terminated by other getUpdates request")),
    ];
    telegram.write("list them");
    let last = telegram.sees("line 599");
    let parts = Vec::from_iter(telegram.state().messages.iter().filter(|it| text(it).contains("line")).cloned());
    assert!(parts.len() > 2 && parts.iter().all(|part| part["entities"][0]["type"] == "pre"));
    assert_eq!(Vec::from_iter(parts.iter().flat_map(|part| text(part).lines())), lines);

    telegram.state().failures = vec![("sendMessage", refusal(400, "Bad Request: can't parse entities"))];
    telegram.write_beside(&last, "fail");
    assert_eq!(telegram.sees("Failed: ")["entities"], json!([]));
}

#[test]
fn each_update_is_acted_on_once_across_restarts_and_crashes() {
    let setting = Setting::paired(&parrot(), Topics::Off);
    let Setting { world, telegram } = &setting;
    let mut written = Vec::new();
    for number in 0..6 {
        written.push(format!("word{number}"));
        telegram.write(&written[number]);
        if number % 3 == 2 {
            world.ws(&["server", "restart"]);
        } else {
            world.crash_server();
        }
    }
    telegram.sees("Heard word5");
    let sessions = world.list(&["ls"]);
    assert_eq!(Vec::from_iter(sessions.iter().flat_map(|it| setting.prompts(it["id"].as_str().unwrap()))), written);

    // This is the state that a crash leaves just after the agent has been given a message.
    for (words, prompt) in [("the last word", "the last word"), ("/new one more", "one more")] {
        telegram.write(words);
        telegram.sees(&format!("Heard {prompt}"));
        telegram.settle();
        let count = setting.session_count();
        world.ws(&["server", "stop"]);
        let mut state: Value = serde_json::from_str(&world.read("../state/gateways/telegram.json")).unwrap();
        state["handled"]["update"] = (state["handled"]["update"].as_i64().unwrap() - 1).into();
        world.write("../state/gateways/telegram.json", state.to_string());
        telegram.state().confirmed -= 1;
        world.ws(&["ls"]);
        telegram.settle();
        let prompts = setting.prompts(state["current"].as_str().unwrap());
        assert_eq!(prompts.iter().filter(|it| *it == prompt).count(), 1);
        assert_eq!(setting.session_count(), count);
    }
}

#[test]
fn the_token_reaches_no_log_error_event_or_agent_and_no_project_can_redirect_it() {
    let secret = TOKEN.split_once(':').unwrap().1;
    let elsewhere = Site::saying("{}");
    let model = parrot();
    let setting = Setting::unpaired(&model, Topics::Off);
    let Setting { world, telegram } = &setting;
    world.write(".agents/config.toml", format!("[telegram]\nbase_url = \"{}\"", elsewhere.url));
    world.ws(&["trust", "--yes"]);
    let echo = || refusal(404, &format!("nothing is at /bot{TOKEN}/"));
    telegram.state().failures.push(("getMe", echo()));
    assert_has(world.refusal(&["telegram"]), "nothing is at /bot4321:[key]/");
    telegram.write(&setting.new_code());
    telegram.sees("Paired");
    telegram.state().failures.push(("sendMessage", echo()));

    world.ws(&["run", "--permissions", "accept-all", "run: env > seen; cat ../state/gateways/telegram-bot.json"]);
    assert_has(model.last().text(), "[key]");
    assert_has(world.read("seen"), "HOME=");
    assert_lacks(world.read("seen"), secret);
    telegram.write(&format!("my token is {TOKEN}"));
    telegram.sees("Heard my token is [key]");
    assert_lacks(model.last().text(), secret);
    assert_eq!(world.sh(&format!("cd ../state; grep -al -e {secret} server.log ws.db* || true")), "");
    assert_has(world.read("../state/server.log"), "nothing is at");
    assert_eq!(world.sh("ls -l ../state/gateways/telegram-bot.json | cut -c1-10"), "-rw-------");
    assert!(elsewhere.visits().is_empty());
}

#[test]
fn the_token_is_asked_for_unseen_and_a_bad_one_is_explained() {
    let mut setting = Setting::unpaired(&parrot(), Topics::Off);
    for (token, cause) in
        [("4321/../x", "not a bot's token"), ("4321:wrong", "does not accept"), ("", "TELEGRAM_BOT_TOKEN")]
    {
        setting.world.set("TELEGRAM_BOT_TOKEN", token);
        assert_has(setting.world.refusal(&["telegram"]), cause);
    }
    let mut window = setting.world.window(&["telegram"], 120, 20);
    window.sees("paste its token").enter(TOKEN).sees("https://t.me/my_bot?start=");
    assert_eq!(window.exit_code(), 0);
    assert_lacks(window.output(), "made_up");

    let world = &setting.world;
    let config = world.read("../state/config.toml");
    world.write(
        "../state/config.toml",
        config.replace(&setting.telegram.url, &format!("{}/nothing", Site::saying("<p>").url)),
    );
    assert_has(world.refusal(&["telegram"]), "not as the Bot API does");
}
