//! The manual's links lead somewhere, and the messages that it quotes are the ones that `ws` prints.

use std::path::{Path, PathBuf};

use crate::harness::*;

fn pages() -> Vec<PathBuf> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages = vec![source.join("README.md"), source.join("CHANGELOG.md")];
    pages.extend(source.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages
}

/// The anchors that GitHub gives a page's headings.
fn anchors_of(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let prose = text.split("```").step_by(2).flat_map(str::lines);
    let mut anchors = Vec::new();
    for heading in prose.filter(|line| line.starts_with('#')) {
        let mut anchor = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        anchor.retain(|character| character.is_alphanumeric() || "-_".contains(character));
        anchors.push(anchor);
    }
    anchors
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors_of(&target).iter().any(|it| it == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// `quote` is on the troubleshooting page, and `printed` has its parts in order, with anything in place of `…`.
#[track_caller]
fn assert_is_quoted(printed: &str, quote: &str) {
    assert_has(include_str!("../docs/troubleshooting.md"), &format!("`{quote}`"));
    let rest = quote.split('…').try_fold(printed, |rest, part| Some(rest.split_once(part)?.1));
    assert!(rest.is_some(), "{quote:?} is not in:\n{printed}");
}

#[test]
fn troubleshooting_quotes_the_errors_of_a_first_start() {
    let mut world = World::new();
    assert_is_quoted(&world.refusal(&[]), "this needs a terminal");
    assert_is_quoted(&world.refusal(&["run", "go"]), "no model is set up");

    let model = Model::obeying();
    world.add_provider("mock", &model);
    world.add_tables("api_key_env = 'MOCK_KEY'\n[agents.mine]\nacp = ['missing']");
    world.set("MOCK_KEY", "wrong-key");
    assert_is_quoted(&world.refusal(&["run", "--model", "mock/m", "go"]), "did not accept the API key");
    assert_is_quoted(&world.refusal(&["run", "--agent", "mine", "go"]), "… is not on the PATH");

    world.configure("moose = true");
    assert_is_quoted(&world.refusal(&["run", "go"]), "config.toml:…");
}

#[test]
fn troubleshooting_quotes_what_stops_an_agents_work() {
    let (_, mut world) = World::repository();
    world.set("SHOP_TOKEN", "a-long-and-secret-value");
    world.add_tables("[rules]\ndeny = ['make *']");
    let withheld = world.ws(&["run", "test -n \"$SHOP_TOKEN\""]);
    assert_is_quoted(&withheld, "… is set, but the sandbox withholds it");
    assert_is_quoted(&world.ws(&["run", "make all"]), "the user's rule … denies it");

    world.ws(&["run", "--worktree", "--name", "rival", "echo agent > a"]);
    world.write("a", "person\n");
    assert_is_quoted(&world.refusal(&["review", "rival", "--merge"]), "uncommitted work in … is in the way");
    world.sh("git commit -qam person");
    assert_is_quoted(&world.refusal(&["review", "rival", "--merge"]), "these files conflict");

    world.ws(&["run", "--name", "shared", "echo agent > a"]);
    world.write("a", "person again\n");
    let refusal = world.refusal(&["send", "shared", "/rollback"]);
    assert_is_quoted(&refusal, "nothing was done, since someone else has changed …");

    // The lower limit applies at once, and the rule waits for trust.
    world.write(".agents/config.toml", "[limits]\nturns = 1\n[rules]\nallow = ['ls']");
    let refusal = world.refusal(&["run", "true"]);
    assert_is_quoted(&refusal, "… is not trusted");
    assert_is_quoted(&refusal, "stopped at a limit");
}
