//! When a program has been quiet for long enough to be looked at, which a keeper and a shim's leader decide alike.
//!
//! Between its lines, a steady log is neither waiting nor still. Looking each time would pass over all of the machine's
//! processes, so many such terminals would cost the square of their number. A log's pace is its last pause.

use std::time::{Duration, Instant};

/// The silence after which a program is first looked at.
pub const FIRST_LOOK: Duration = Duration::from_millis(400);
/// Lines that come further apart than this do not count as a steady log.
const SLOWEST_PACE: Duration = Duration::from_secs(2);

/// The pace of a program that has printed again after `pause`. A short pause lies within one burst of lines.
pub fn after_pause(pace: Option<Duration>, pause: Duration) -> Option<Duration> {
    if pause > SLOWEST_PACE {
        None
    } else if pause >= FIRST_LOOK {
        Some(pause)
    } else {
        pace
    }
}

/// Where a program's output has left the cursor.
#[derive(Clone, Copy)]
pub struct Position {
    pub column: usize,
    pub is_on_alternate_screen: bool,
}

/// When the next line is overdue, if the program is a steady log. A prompt mostly leaves the cursor within a line.
pub fn next_line_overdue(pace: Option<Duration>, printed_at: Instant, position: Position) -> Option<Instant> {
    if position.column > 0 || position.is_on_alternate_screen {
        return None;
    }
    Some(printed_at + pace? + FIRST_LOOK)
}

#[cfg(test)]
mod tests {
    use super::*;

    const AFTER_A_LINE: Position = Position { column: 0, is_on_alternate_screen: false };

    /// For how many milliseconds a program is left alone, whose output had these pauses.
    fn left_alone(pauses: &[u64], position: Position) -> Option<u128> {
        let pace = pauses.iter().fold(None, |pace, pause| after_pause(pace, Duration::from_millis(*pause)));
        let now = Instant::now();
        next_line_overdue(pace, now, position).map(|overdue| (overdue - now).as_millis())
    }

    #[test]
    fn a_steady_log_is_left_alone_until_its_next_line_is_overdue() {
        assert_eq!(left_alone(&[1000], AFTER_A_LINE), Some(1400));
        assert_eq!(left_alone(&[1000, 5, 5], AFTER_A_LINE), Some(1400));
    }

    #[test]
    fn bursts_rare_lines_and_prompts_are_not() {
        assert_eq!(left_alone(&[5, 5], AFTER_A_LINE), None);
        assert_eq!(left_alone(&[1000, 3000], AFTER_A_LINE), None);
        assert_eq!(left_alone(&[1000], Position { column: 6, ..AFTER_A_LINE }), None);
        assert_eq!(left_alone(&[1000], Position { is_on_alternate_screen: true, ..AFTER_A_LINE }), None);
    }
}
