//! Agents mean different things by their token counts. Only the total and the output mean the same.

use agent_client_protocol::v1::schema;

use ws_log::event::Usage;

pub fn of(reported: &schema::Usage) -> Usage {
    let cached = reported.cached_read_tokens.unwrap_or_default();
    let cache_written = reported.cached_write_tokens.unwrap_or_default();
    let thought = reported.thought_tokens.unwrap_or_default();
    let beside_output = reported.total_tokens.saturating_sub(reported.output_tokens);
    // An agent counts its input with the cache or without it.
    let inputs = [reported.input_tokens, reported.input_tokens.saturating_add(cached).saturating_add(cache_written)];
    // Whatever is left beside the input is thinking that the output leaves out.
    let is_apart = !inputs.contains(&beside_output) && inputs.contains(&beside_output.saturating_sub(thought));
    let apart = if is_apart { thought } else { 0 };
    let input = beside_output.saturating_sub(apart).max(reported.input_tokens);
    Usage { input, cached, cache_written, output: reported.output_tokens.saturating_add(apart) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_counting_gives_the_same_figures() {
        for (input, output) in [(200, 40), (260, 40), (200, 30), (260, 30)] {
            let reported = schema::Usage::new(300, input, output).cached_read_tokens(60).thought_tokens(10);
            assert_eq!(of(&reported), Usage { input: 260, cached: 60, cache_written: 0, output: 40 }, "{reported:?}");
        }
    }
}
