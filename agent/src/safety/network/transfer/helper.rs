//! `ws` as git's remote helper: it speaks gitremote-helpers(7), and asks the server for each transfer.

use std::ffi::OsString;
use std::io::{BufRead, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::git::ask_git;
use super::{DOOR_VARIABLE, Outcome, REPOSITORY_VARIABLE, Step, Transfer, Update};

#[derive(Default)]
struct Helper {
    remote: String,
    url: String,
    is_dry_run: bool,
    leases: Vec<Lease>,
}

/// What a ref has to be at for a forced update to go ahead.
struct Lease {
    name: String,
    id: String,
}

impl Helper {
    /// Has the server run one step, and returns git's standard output.
    fn ask(&self, step: Step) -> Result<String> {
        let door = PathBuf::from(std::env::var(DOOR_VARIABLE)?);
        let transfer = Transfer { git_folder: std::env::var(REPOSITORY_VARIABLE)?.into(), url: self.url.clone(), step };
        let Outcome { listing, said } =
            serde_json::from_str(&ws_pty::relay::ask(&door, serde_json::json!({"git": transfer}))?)?;
        if !said.trim().is_empty() {
            writeln!(std::io::stderr(), "{}", said.trim_end())?;
        }
        Ok(std::fs::read_to_string(door.join(listing))?)
    }

    /// Listing the remote would use the login before the person has been asked, so a push starts from what was last seen.
    fn last_seen(&self) -> String {
        let folder = format!("refs/remotes/{}/", self.remote);
        let listing = ask_git(&[], &["for-each-ref", "--format=%(objectname) %(refname)", &folder]).unwrap_or_default();
        let branches = listing.lines().filter(|line| !line.ends_with("/HEAD"));
        branches.map(|line| line.replacen(&folder, "refs/heads/", 1) + "\n").collect()
    }

    fn list(&self) -> Result<String> {
        let listing = self.ask(Step::List)?;
        let mut lines = String::new();
        let mut has_head = false;
        for (value, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            match value.strip_prefix("ref: ") {
                Some(target) if name == "HEAD" => lines += &format!("@{target} HEAD\n"),
                None if name != "HEAD" || !has_head => lines += &format!("{value} {name}\n"),
                _ => {}
            }
            has_head |= name == "HEAD";
        }
        Ok(lines)
    }

    fn push(&self, lines: &[String]) -> Result<String> {
        let mut updates = Vec::new();
        for spec in lines.iter().filter_map(|line| line.strip_prefix("push ")) {
            let (source, name) = spec.trim_start_matches('+').rsplit_once(':').context("git named no ref")?;
            let mut id = None;
            if !source.is_empty() {
                id = Some(ask_git(&[], &["rev-parse", "--verify", source]).context("no such ref")?);
            }
            let lease = self.leases.iter().find(|lease| lease.name == name).map(|lease| lease.id.clone());
            updates.push(Update { id, name: name.into(), is_forced: spec.starts_with('+') || lease.is_some(), lease });
        }
        let report = self.ask(Step::Push { updates: updates.clone(), is_dry_run: self.is_dry_run })?;
        Ok(updates.iter().map(|update| status_line(&update.name, &report)).collect())
    }

    fn fetch(&self, lines: &[String]) -> Result<()> {
        let ids = lines.iter().filter_map(|line| line.split(' ').nth(1)).map(String::from).collect();
        self.ask(Step::Fetch(ids))?;
        Ok(())
    }

    fn set_option(&mut self, option: &str) -> &'static str {
        match option.split_once(' ').unwrap_or((option, "")) {
            ("dry-run", value) => self.is_dry_run = value == "true",
            ("cas", lease) => {
                if let Some((name, id)) = lease.trim_matches('"').split_once(':') {
                    self.leases.push(Lease { name: name.into(), id: id.into() });
                }
            }
            ("progress" | "verbosity" | "object-format", _) => {}
            _ => return "unsupported\n",
        }
        "ok\n"
    }
}

/// Tells git how the push of one ref went. `report` is what `git push --porcelain` printed.
fn status_line(name: &str, report: &str) -> String {
    let ending = format!(":{name}");
    let mut rows = report.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    match rows.find(|row| row.get(1).is_some_and(|spec| spec.ends_with(&ending))).as_deref() {
        Some(["!", _, why]) => {
            format!("error {name} {}\n", why.rsplit('(').next().unwrap_or(why).trim_end_matches(')'))
        }
        Some(["=", ..]) => format!("ok {name} up to date\n"),
        Some(_) => format!("ok {name}\n"),
        None => format!("error {name} the transfer failed\n"),
    }
}

fn object_format_line() -> String {
    let format = ask_git(&[], &["rev-parse", "--show-object-format"]).unwrap_or("sha1".into());
    format!(":object-format {format}\n")
}

/// Git sends its pushes, and its fetches, as lines up to an empty one.
fn read_batch(first: &str, lines: &mut impl Iterator<Item = String>) -> Vec<String> {
    let mut batch = vec![first.to_owned()];
    batch.extend(lines.take_while(|line| !line.is_empty()));
    batch
}

/// Serves git until it has no more to ask. The arguments are the remote's name and its URL.
pub fn run_helper(arguments: Vec<OsString>) -> Result<()> {
    let [remote, url] = &arguments[..] else { bail!("this mode is for git's own use") };
    let mut helper =
        Helper { remote: remote.to_string_lossy().into(), url: url.to_string_lossy().into(), ..Helper::default() };
    let mut lines = std::io::stdin().lock().lines().map_while(Result::ok);
    let mut stdout = std::io::stdout();
    while let Some(line) = lines.next()
        && !line.is_empty()
    {
        let (verb, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let reply = match verb {
            "capabilities" => "fetch\npush\noption\nobject-format\n\n".into(),
            "option" => helper.set_option(rest).into(),
            "list" if rest == "for-push" => object_format_line() + &helper.last_seen() + "\n",
            "list" => object_format_line() + &helper.list()? + "\n",
            "push" => helper.push(&read_batch(&line, &mut lines))? + "\n",
            "fetch" => {
                helper.fetch(&read_batch(&line, &mut lines))?;
                "\n".into()
            }
            _ => bail!("git asked for {verb}, which ws cannot do"),
        };
        stdout.write_all(reply.as_bytes())?;
        stdout.flush()?;
    }
    Ok(())
}
