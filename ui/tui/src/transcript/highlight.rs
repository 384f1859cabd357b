//! Colours code by the theme's few syntax roles.

use std::cell::{OnceCell, RefCell};

use ratatui::style::Style;
use ratatui::text::Span;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::look::theme::Theme;

/// Past these, code is shown plain: highlighting it would hold up the keyboard.
const MAX_LINE_BYTES: usize = 400;
const MAX_LINES: usize = 600;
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

type Marked = Vec<(String, Option<Role>)>;

/// Whole lines that have been parsed, so that code which is still streaming is parsed only once.
struct Progress {
    language: String,
    source: String,
    lines: Vec<Marked>,
    state: (ParseState, ScopeStack),
}

#[derive(Default)]
pub struct Highlighter {
    /// Loaded at the first code block, so that opening the screen does not wait for it.
    grammars: OnceCell<(SyntaxSet, Vec<(Scope, Role)>)>,
    recent: RefCell<Vec<Progress>>,
}

impl Highlighter {
    /// The spans of each line of harmless `code`. `language` is a name or a file extension.
    pub fn lines(&self, code: &str, language: &str, theme: &Theme) -> Vec<Vec<Span<'static>>> {
        let mut recent = self.recent.borrow_mut();
        let known = recent
            .iter()
            .position(|it| it.language == language && !it.source.is_empty() && code.starts_with(&it.source));
        let Some(mut progress) = known.map(|at| recent.remove(at)).or_else(|| self.start(language)) else {
            return code.lines().map(|line| vec![Span::raw(line.to_owned())]).collect();
        };
        let mut unfinished = None;
        for line in code[progress.source.len()..].split_inclusive('\n') {
            let is_affordable = progress.lines.len() < MAX_LINES && line.len() <= MAX_LINE_BYTES;
            if line.ends_with('\n') {
                progress.lines.push(self.mark(line, is_affordable.then_some(&mut progress.state)));
                progress.source += line;
            } else {
                unfinished = Some(self.mark(line, is_affordable.then_some(&mut progress.state.clone())));
            }
        }
        let span = |(text, role): &(String, Option<Role>)| {
            Span::styled(text.clone(), role.map_or(Style::new(), |role| role(theme)))
        };
        let lines = progress.lines.iter().chain(&unfinished).map(|line| line.iter().map(span).collect()).collect();
        recent.insert(0, progress);
        recent.truncate(MAX_REMEMBERED);
        lines
    }

    fn start(&self, language: &str) -> Option<Progress> {
        let roles = || ROLES.iter().filter_map(|(scope, role)| Some((Scope::new(scope).ok()?, *role))).collect();
        let (grammars, _) = (!language.is_empty())
            .then(|| self.grammars.get_or_init(|| (two_face::syntax::extra_newlines(), roles())))?;
        let state = (ParseState::new(grammars.find_syntax_by_token(language)?), ScopeStack::new());
        Some(Progress { language: language.into(), source: String::new(), lines: Vec::new(), state })
    }

    fn mark(&self, line: &str, state: Option<&mut (ParseState, ScopeStack)>) -> Marked {
        let parsed = || {
            let ((parser, stack), (grammars, roles)) = (state?, self.grammars.get()?);
            let mut marked = Marked::new();
            for (text, operation) in ScopeRegionIterator::new(&parser.parse_line(line, grammars).ok()?, line) {
                stack.apply(operation).ok()?;
                let role = stack
                    .scopes
                    .iter()
                    .rev()
                    .find_map(|scope| roles.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope)));
                marked.push((text.trim_end_matches('\n').into(), role.map(|(_, role)| *role)));
            }
            Some(marked)
        };
        parsed().unwrap_or_else(|| vec![(line.trim_end_matches('\n').into(), None)])
    }
}
