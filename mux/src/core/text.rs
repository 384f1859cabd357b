//! Cutting texts and lists down to what a name or a row can hold.

const MAX_NAME_CHARS: usize = 48;
/// How many changed files an agent or a task lists.
pub const MAX_FILES: usize = 100;

/// One short line of `text`.
pub fn title(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    let mut title = String::new();
    for word in words.filter(|word| !word.is_empty()) {
        if !title.is_empty() {
            if title.chars().count() + word.chars().count() >= MAX_NAME_CHARS {
                return title + "…";
            }
            title.push(' ');
        }
        title.extend(word.chars().take(MAX_NAME_CHARS));
    }
    title
}
