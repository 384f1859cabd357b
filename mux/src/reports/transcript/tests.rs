use ws_api::transcript::{ItemKind, ItemStatus};
use ws_log::event::{Answer, Block, Call, Event, Outcome, Purpose, Question, Reach, Reply, ToolResult};
use ws_log::{CallKey, SessionId, TerminalId};
use ws_pty::protocol::Exit;

use super::*;
use crate::store::Write;

const AGENT: SessionId = SessionId(1);
const LOG: Log = Log::Agent(AGENT);

/// A log that is written as an agent and a person might.
struct Story {
    store: Store,
    records: Vec<Record>,
    random: fastrand::Rng,
    running_command: Option<TerminalId>,
    _folder: tempfile::TempDir,
}

impl Story {
    fn new(seed: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(&folder.path().join("ws.db")).unwrap();
        store.commit(&[Write::Session { id: AGENT, root: AGENT }]).unwrap();
        let random = fastrand::Rng::with_seed(seed);
        let mut story = Self { store, records: Vec::new(), random, running_command: None, _folder: folder };
        for _ in 0..5 {
            story.turn();
        }
        let writes: Vec<_> = story.records.iter().map(|record| Write::Event(AGENT, record.event.clone())).collect();
        story.records = story.store.commit(&writes).unwrap();
        story
    }

    fn add(&mut self, event: Event) -> EventId {
        let id = EventId(self.records.len() as i64 + 1);
        self.records.push(Record { id, session: AGENT, at: 0, event });
        id
    }

    fn open_terminal(&mut self, purpose: Purpose) -> TerminalId {
        let terminal = TerminalId(self.records.len() as i64);
        self.add(Event::TerminalOpened { terminal, command: "make".into(), purpose, reach: Reach::Host });
        terminal
    }

    fn maybe_start_or_end_a_command(&mut self) {
        if self.random.u8(..4) > 0 {
            return;
        }
        let Some(terminal) = self.running_command.take() else {
            self.running_command = Some(self.open_terminal(Purpose::Command { shared: true }));
            return;
        };
        let exit = Some(Exit::Code(self.random.i32(0..2)));
        self.add(Event::CommandEnded { terminal, command: "make".into(), exit, output: "made".into(), shared: true });
    }

    fn turn(&mut self) {
        let queued = self.add(Event::Queued { text: "go".into(), unattended: true });
        self.add(Event::Attached { name: "notes.md".into(), content: String::from("text").into() });
        self.add(Event::TurnStarted { unattended: true });
        self.add(Event::Prompt { queued, text: "go".into() });
        let count = self.random.usize(..4);
        let mut blocks = vec![Block::Text("on it".into())];
        blocks.resize(1 + count, Block::Call(Call { name: "shell".into(), ..Call::default() }));
        let reply = self.add(Event::Reply(Reply { blocks, ..Reply::default() }));
        for call in (0..count).map(|index| CallKey { reply, index }) {
            self.maybe_start_or_end_a_command();
            if self.random.bool() {
                self.add(Event::Asked { call, question: Question::default() });
                self.add(Event::Answered { call, answer: Answer::NobodyToAsk, by: String::new() });
            } else {
                self.add(Event::ToolStarted { call, why: String::new() });
                self.open_terminal(Purpose::Tool(call));
            }
            self.add(Event::ToolFinished { call, result: ToolResult { output: "ok".into(), ..ToolResult::default() } });
        }
        if self.random.bool() {
            self.open_terminal(Purpose::Check);
        }
        self.maybe_start_or_end_a_command();
        self.add(Event::TurnEnded { outcome: Outcome::Interrupted });
    }
}

fn fold_of(records: &[Record]) -> Vec<Item> {
    let mut fold = Fold::default();
    records.iter().for_each(|record| fold.apply(record.clone()));
    fold.take_changed()
}

#[test]
fn a_whole_log_has_its_attachments_and_nothing_of_a_turn_stays_open() {
    let items = fold_of(&Story::new(1).records);
    let prompts: Vec<_> = items.iter().filter(|item| item.kind == ItemKind::Prompt).collect();
    assert_eq!(prompts.len(), 5);
    assert!(prompts.iter().all(|prompt| prompt.attachments == ["notes.md"]));
    let tools: Vec<_> = items.iter().filter(|item| item.kind == ItemKind::Tool).collect();
    assert!(!tools.is_empty() && tools.iter().all(|tool| tool.status == ItemStatus::Done && tool.text == "ok"));
    let mut open = items.iter().filter(|item| item.status.is_open());
    assert!(open.all(|item| item.purpose.is_some_and(|purpose| purpose.is_persons_command())));
}

#[test]
fn pages_of_any_size_in_either_order_add_up_to_the_whole() {
    for seed in 0..20 {
        let mut story = Story::new(seed);
        for order in [Order::OldestFirst, Order::NewestFirst] {
            let mut items = Vec::new();
            let mut cursor = None;
            loop {
                let page = page(&story.store, &LOG, order, cursor, story.random.usize(1..6)).unwrap();
                items.extend(page.items);
                cursor = page.next;
                if cursor.is_none() {
                    break;
                }
            }
            if order == Order::NewestFirst {
                items.reverse();
            }
            assert_eq!(items, fold_of(&story.records), "seed {seed}, {order:?}");
        }
    }
}

#[test]
fn a_fold_that_is_resumed_anywhere_ends_as_one_that_saw_everything() {
    for seed in 0..20 {
        let mut story = Story::new(seed);
        for cut in 0..story.records.len() {
            let (before, after) = story.records.split_at(cut);
            let mut known: BTreeMap<_, _> = fold_of(before).into_iter().map(|item| (item.id, item)).collect();
            let mut fold = Fold::default();
            for batch in after.chunks(story.random.usize(1..9)) {
                fold.fill(&story.store, &LOG, &fold.gaps(batch), batch[0].id).unwrap();
                batch.iter().for_each(|record| fold.apply(record.clone()));
                known.extend(fold.take_changed().into_iter().map(|item| (item.id, item)));
            }
            assert_eq!(Vec::from_iter(known.into_values()), fold_of(&story.records), "seed {seed}, cut at {cut}");
        }
    }
}
