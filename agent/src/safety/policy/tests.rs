use super::*;

pub(super) fn policy(permissions: Permissions, allow: &[&str], deny: &[&str]) -> Policy {
    let rules = |texts: &[&str]| texts.iter().map(|text| text.to_string().try_into().unwrap()).collect();
    Policy {
        settings: Settings { permissions, ..Settings::default() },
        place: Place::default(),
        rules: Rules { allow: rules(allow), deny: rules(deny), ..Rules::default() },
        confinement: None,
        is_at_depth_limit: false,
        umask: None,
    }
}

fn verdict(policy: &Policy, line: &str, reach: Reach) -> Verdict {
    policy.judge_line(ask("run", line), Path::new(env!("CARGO_MANIFEST_DIR")), reach, Text::ShellLine)
}

#[test]
fn a_denied_command_is_found_wherever_it_stands() {
    let wrappings = [
        "true && @",
        "true; @",
        "true # \\\n@",
        "true\n@",
        "true | @",
        "echo $(@)",
        "echo \"a $(@)\"",
        "(@)",
        "{ @; }",
        "if true; then @; fi",
        "for x in 1; do @; done",
        "cat <(@)",
        "X=$(@)",
        "@ &\ntrue",
        "! @",
    ];
    let forms = [
        "touch m",
        "env A=1 touch m",
        "/usr/bin/touch m",
        "'tou'ch m",
        "t\\ouch m",
        "tou\\\nch m",
        "A=1 touch m",
        "timeout 5 touch m",
        "xargs touch",
        "bash -lc 'touch m'",
        "eval touch m",
        "touch >/dev/null m",
        "find . -exec touch m +",
        "git -C . push",
        "git 2>&1 push",
    ];
    let policy = policy(Permissions::AcceptAll, &["*"], &["touch *", "git push *"]);
    for seed in 0..1000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let depth = rng.usize(..4);
        let mut line = forms[rng.usize(..forms.len())].to_owned();
        for _ in 0..depth {
            line = wrappings[rng.usize(..wrappings.len())].replace('@', &format!(" {line} "));
        }
        let is_refused = matches!(verdict(&policy, &line, Reach::Contained), Verdict::Refuse(_));
        assert!(
            is_refused
                || (CommandLine::parse(&line).is_none()
                    && matches!(verdict(&policy, &line, Reach::Contained), Verdict::Ask(_))),
            "{line}"
        );
    }
}

#[test]
fn a_line_that_cannot_be_read_asks() {
    let policy = policy(Permissions::Auto, &["git *"], &["git push *"]);
    for line in ["git status '", "$CMD m", "git $VERB", "echo git push | sh", "sh -c \"$SCRIPT\""] {
        assert!(matches!(verdict(&policy, line, Reach::Contained), Verdict::Ask(_)), "{line}");
    }
    assert!(matches!(verdict(&policy, "git log $REV; echo 'git push'", Reach::Contained), Verdict::Allow(_)));
}

#[test]
fn an_allow_rule_covers_only_its_own_commands() {
    let policy = policy(Permissions::Auto, &["git *"], &[]);
    assert_eq!(verdict(&policy, "git status && git diff 2>&1", Reach::Host), Verdict::Allow("rule `git *`".into()));
    for line in [
        "git status; ls",
        "git log $(ls)",
        "git log > file",
        "PATH=. git status",
        "./git status",
        "gitk",
        "git() { git x; }; git y",
    ] {
        assert!(matches!(verdict(&policy, line, Reach::Host), Verdict::Ask(_)), "{line}");
    }
}

#[test]
fn in_a_sandbox_only_risky_commands_ask() {
    let policy = policy(Permissions::Auto, &[], &[]);
    let asks = |line: &&str| matches!(verdict(&policy, line, Reach::Contained), Verdict::Ask(_));
    let risky = [
        "git reset --hard",
        "git clean -fdx",
        "git checkout -- a",
        "git checkout src",
        "git restore a",
        "git stash drop",
        "git branch -D x",
        "cd x && git push",
        "cargo publish",
        "rm -rf src",
        "rm *",
        "rm -rf target/..",
        "find . -delete",
    ];
    let routine = [
        "git reset HEAD",
        "git clean -n",
        "git checkout -b x",
        "git restore --staged a",
        "git stash",
        "git branch x",
        "cargo publish --dry-run",
        "rm -rf target /tmp/x",
        "rm a.txt",
        "$CC a.c",
        "cat > a <<E\ngit push\nE",
    ];
    assert_eq!(risky.iter().chain(&routine).copied().filter(asks).collect::<Vec<_>>(), risky);
}

#[test]
fn always_allow_offers_a_narrow_rule() {
    let policy = policy(Permissions::Manual, &[], &[]);
    let rule = |line| {
        if let Verdict::Ask(question) = verdict(&policy, line, Reach::Contained) { question.rule } else { panic!() }
    };
    assert_eq!(rule("cargo test -p x").as_deref(), Some("cargo test *"));
    for exact in ["git push origin main", "npm run build", "python3 'a b.py'"] {
        assert_eq!(rule(exact).as_deref(), Some(exact));
    }
    assert_eq!(["ls; ls", "rm *", "ls $X", "ls > x"].map(rule), [None, None, None, None]);
}

#[test]
fn typed_text_need_not_be_shell_syntax_and_no_rule_allows_it() {
    let typing = |policy: &Policy, text: &str, reach| {
        policy.judge(Need::Type { terminal: "t1".parse().unwrap(), text: text.into(), reach })
    };
    let allowing = policy(Permissions::Auto, &["ls"], &[]);
    assert!(matches!(typing(&allowing, "print(')\n", Reach::Contained), Verdict::Allow(_)));
    assert!(matches!(typing(&allowing, "ls\n", Reach::Host), Verdict::Ask(Question { rule: None, .. })));

    let denying = policy(Permissions::Auto, &[], &["git push *"]);
    assert!(matches!(typing(&denying, "ls\n", Reach::Contained), Verdict::Allow(_)));
    assert!(matches!(typing(&denying, "git pu", Reach::Contained), Verdict::Ask(_)));
    assert!(matches!(typing(&denying, "git push\r", Reach::Contained), Verdict::Refuse(_)));
}

#[test]
fn a_line_that_a_borrowed_rule_may_cover_asks_even_in_accept_all() {
    let borrowing = |text: &str, effect| {
        let mut policy = policy(Permissions::AcceptAll, &[], &[]);
        let rule = ToolRule { text: text.into(), effect, pattern: ToolPattern::parse(text).unwrap() };
        policy.rules.borrow([rule].into(), Starts::default());
        policy
    };
    let running = |line: &str| Need::Run { command: line.into(), cwd: "/".into() };
    let typing = |text: &str| Need::Type { terminal: "t1".parse().unwrap(), text: text.into(), reach: Reach::Host };
    let asks = |policy: &Policy, need| matches!(policy.judge(need), Verdict::Ask(Question { rule: None, .. }));
    let allows = |policy: &Policy, need| matches!(policy.judge(need), Verdict::Allow(_));
    for effect in [Effect::Ask, Effect::Deny] {
        let pushes = borrowing("Bash(git push:*)", effect);
        for line in ["git push\n'", "git $VERB", "echo git push | sh"] {
            assert!(asks(&pushes, running(line)), "{line}");
        }
        assert!(asks(&pushes, typing("git pu")));
        assert!(allows(&pushes, running("git log $REV")) && allows(&pushes, typing("ls\n")));

        let reads = borrowing("Read(.env)", effect);
        assert!(asks(&reads, running("cat .env\n'")) && allows(&reads, running("echo $HOME")));
        assert!(allows(&borrowing("Edit(a)", effect), running("echo '")));
    }
}
