//! What a keeper of pipes holds for both sides: the program's lines until they are released, and the server's until written.

use std::collections::{BTreeMap, HashSet, VecDeque};

use super::{MAX_KEPT_BYTES, Order};

#[derive(Default)]
pub struct Backlog {
    /// The program's lines by their numbers, in the form in which they are sent.
    lines: BTreeMap<u64, Vec<u8>>,
    last_number: u64,
    /// The lines that are kept until they are answered.
    held: HashSet<u64>,
    /// The size of the lines that are not held.
    bytes: usize,
    /// The keys of the lines that have been sent to the program.
    keys: HashSet<String>,
    pub for_program: VecDeque<u8>,
}

impl Backlog {
    /// Lines are numbered from the one after `last_number`.
    pub fn new(last_number: u64) -> Self {
        Self { last_number, ..Self::default() }
    }

    pub fn has_room(&self) -> bool {
        self.bytes < MAX_KEPT_BYTES
    }

    pub fn push(&mut self, line: &[u8]) {
        self.last_number += 1;
        let numbered = [format!("{} ", self.last_number).as_bytes(), line].concat();
        self.bytes += numbered.len();
        self.lines.insert(self.last_number, numbered);
    }

    /// The first line that is kept after the one with this number, and its own number.
    pub fn line_after(&self, number: u64) -> Option<(&u64, &Vec<u8>)> {
        self.lines.range(number + 1..).next()
    }

    pub fn obey(&mut self, order: Order) {
        match order {
            Order::Send { key, line } => {
                if self.keys.insert(key) {
                    self.queue_for_program(&line);
                }
            }
            Order::Answer { to, line } => {
                if self.held.remove(&to) {
                    self.lines.remove(&to);
                    self.queue_for_program(&line);
                }
            }
            Order::Hold(number) => {
                if let Some(line) = self.lines.get(&number)
                    && self.held.insert(number)
                {
                    self.bytes -= line.len();
                }
            }
            Order::Release(last) => {
                for (_, line) in self.lines.extract_if(..=last, |number, _| !self.held.contains(number)) {
                    self.bytes -= line.len();
                }
            }
            Order::Quit => {}
        }
    }

    fn queue_for_program(&mut self, line: &str) {
        self.for_program.extend(line.as_bytes());
        self.for_program.push_back(b'\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_line_outlasts_its_release_and_what_is_repeated_reaches_the_program_once() {
        let mut backlog = Backlog::new(4);
        backlog.push(b"question\n");
        backlog.push(b"news\n");
        backlog.obey(Order::Hold(5));
        backlog.obey(Order::Release(6));
        assert_eq!(backlog.line_after(0).unwrap().1, b"5 question\n");
        assert!(backlog.line_after(5).is_none());

        for _ in 0..2 {
            backlog.obey(Order::Answer { to: 5, line: "yes".into() });
            backlog.obey(Order::Send { key: "first".into(), line: "prompt".into() });
        }
        assert_eq!(backlog.for_program, b"yes\nprompt\n");
        assert!(backlog.line_after(0).is_none());
        assert_eq!(backlog.bytes, 0);
    }
}
