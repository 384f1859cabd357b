//! Colours code by the theme's few syntax roles.

use std::cell::{OnceCell, RefCell};

use ratatui::style::Style;
use ratatui::text::Span;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::look::theme::Theme;

/// Past these, code is shown plain: highlighting it would hold up the keyboard.
pub(super) const MAX_LINE_BYTES: usize = 400;
pub(super) const MAX_LINES: usize = 600;
const MAX_REMEMBERED: usize = 8;

type Role = fn(&Theme) -> Style;

/// The first that matches the innermost scope it can wins.
const ROLES: &[(&str, Role)] = &[
    ("comment", |theme| theme.comment),
    ("string", |theme| theme.string),
    ("constant", |theme| theme.number),
    ("keyword.operator", |_| Style::new()),
    ("keyword", |theme| theme.keyword),
    ("storage", |theme| theme.keyword),
    ("entity.name.function", |theme| theme.function),
    ("support.function", |theme| theme.function),
    ("support.macro", |theme| theme.function),
    ("variable.function", |theme| theme.function),
    ("entity", |theme| theme.type_name),
    ("support", |theme| theme.type_name),
    ("markup.inserted", |theme| theme.success),
    ("markup.deleted", |theme| theme.failure),
];

/// A run of code that has one colour.
#[derive(Clone)]
struct Token {
    text: String,
    role: Option<Role>,
}

/// Where the parser is, after some lines.
#[derive(Clone)]
struct ParserState {
    parser: ParseState,
    scopes: ScopeStack,
}

/// Whole lines that have been parsed, so that code which is still streaming is parsed only once.
struct Progress {
    language: String,
    source: String,
    lines: Vec<Vec<Token>>,
    state: ParserState,
}

struct Grammars {
    syntaxes: SyntaxSet,
    roles: Vec<(Scope, Role)>,
}

#[derive(Default)]
pub struct Highlighter {
    /// These are loaded at the first code block, so that opening the screen does not wait for them.
    grammars: OnceCell<Grammars>,
    recent: RefCell<Vec<Progress>>,
}

impl Highlighter {
    /// Gives the spans of each line of harmless `code`. `language` is a name or a file extension.
    pub fn lines(&self, code: &str, language: &str, theme: &Theme) -> Vec<Vec<Span<'static>>> {
        match self.tokens(code, language, 0) {
            Some(lines) => lines.iter().map(|line| spans(line, theme)).collect(),
            None => code.lines().map(|line| vec![Span::raw(line.to_owned())]).collect(),
        }
    }

    /// Gives the spans of the last line of `code`, which has `lines_before` others, if the language is known.
    pub fn last_line(
        &self,
        code: &str,
        lines_before: usize,
        language: &str,
        theme: &Theme,
    ) -> Option<Vec<Span<'static>>> {
        let holds_code = |known: &&Progress| known.language == language && known.source.starts_with(code);
        if let Some(known) = self.recent.borrow().iter().find(holds_code).filter(|_| code.ends_with('\n')) {
            return Some(spans(known.lines.get(lines_before)?, theme));
        }
        Some(spans(self.tokens(code, language, lines_before)?.first()?, theme))
    }

    fn tokens(&self, code: &str, language: &str, skipped_lines: usize) -> Option<Vec<Vec<Token>>> {
        let mut progress = self.resume(code, language).or_else(|| self.start(language))?;
        let mut unfinished_line = None;
        for line in code[progress.source.len()..].split_inclusive('\n') {
            let is_affordable = progress.lines.len() < MAX_LINES && line.len() <= MAX_LINE_BYTES;
            let tokens_of = |state: &mut ParserState| {
                let parsed = if is_affordable { self.grammars().parse(line, state) } else { None };
                parsed.unwrap_or_else(|| vec![Token { text: line.trim_end_matches('\n').into(), role: None }])
            };
            if line.ends_with('\n') {
                let tokens = tokens_of(&mut progress.state);
                progress.lines.push(tokens);
                progress.source += line;
            } else {
                unfinished_line = Some(tokens_of(&mut progress.state.clone()));
            }
        }
        let lines = progress.lines.iter().skip(skipped_lines).cloned().chain(unfinished_line).collect();
        let mut recent = self.recent.borrow_mut();
        recent.insert(0, progress);
        recent.truncate(MAX_REMEMBERED);
        Some(lines)
    }

    /// The file's extension tells the language, or else its name does.
    pub fn lines_of_file(&self, code: &str, path: &str, theme: &Theme) -> Vec<Vec<Span<'static>>> {
        self.lines(code, path.rsplit(['.', '/']).next().unwrap_or_default(), theme)
    }

    fn grammars(&self) -> &Grammars {
        self.grammars.get_or_init(|| Grammars {
            syntaxes: two_face::syntax::extra_newlines(),
            roles: ROLES.iter().filter_map(|(scope, role)| Some((Scope::new(scope).ok()?, *role))).collect(),
        })
    }

    fn resume(&self, code: &str, language: &str) -> Option<Progress> {
        let is_start_of_code = |known: &Progress| {
            known.language == language && !known.source.is_empty() && code.starts_with(&known.source)
        };
        let mut recent = self.recent.borrow_mut();
        let index = recent.iter().position(is_start_of_code)?;
        Some(recent.remove(index))
    }

    fn start(&self, language: &str) -> Option<Progress> {
        if language.is_empty() {
            return None;
        }
        let syntax = self.grammars().syntaxes.find_syntax_by_token(language)?;
        let state = ParserState { parser: ParseState::new(syntax), scopes: ScopeStack::new() };
        Some(Progress { language: language.into(), source: String::new(), lines: Vec::new(), state })
    }
}

fn spans(line: &[Token], theme: &Theme) -> Vec<Span<'static>> {
    let style = |token: &Token| token.role.map_or(Style::new(), |role| role(theme));
    line.iter().map(|token| Span::styled(token.text.clone(), style(token))).collect()
}

impl Grammars {
    /// Gives `None` for a line that the grammar fails on.
    fn parse(&self, line: &str, state: &mut ParserState) -> Option<Vec<Token>> {
        let operations = state.parser.parse_line(line, &self.syntaxes).ok()?;
        let mut tokens = Vec::new();
        for (text, operation) in ScopeRegionIterator::new(&operations, line) {
            state.scopes.apply(operation).ok()?;
            let role = state.scopes.scopes.iter().rev().find_map(|scope| self.role_of(*scope));
            tokens.push(Token { text: text.trim_end_matches('\n').into(), role });
        }
        Some(tokens)
    }

    fn role_of(&self, scope: Scope) -> Option<Role> {
        self.roles.iter().find(|(prefix, _)| prefix.is_prefix_of(scope)).map(|(_, role)| *role)
    }
}
