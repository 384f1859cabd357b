//! Real package managers on real packages, with a person and an agent taking turns. It is opt-in, since it needs those
//! tools and their registries: `tests/tools/real-projects` runs it.

use crate::harness::*;

/// The machine's way to its registries, which a person would have set too.
const PASSED_ON: &[&str] = &[
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "SSL_CERT_FILE",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

struct Project {
    /// The person's first steps, which end with a build.
    create: &'static str,
    /// Builds and tests.
    test: &'static str,
    /// The agent adds a dependency.
    add: &'static str,
    /// What the tool prints when it does work again that was done.
    redone: &'static str,
}

fn take_turns(Project { create, test, add, redone }: Project) {
    assert!(!rustix::process::geteuid().is_root(), "run this as an ordinary user");
    let model = Model::running();
    let mut world = World::asking(&model);
    world.env.extend(PASSED_ON.iter().filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?))));
    world.init_git();
    world.set("MAVEN_OPTS", format!("-Duser.home={}", world.env["HOME"]));
    world.set("WS_TEST_POM", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/maven-pom.sh"));
    world.sh(&format!("({create}; {test}) 2>&1"));
    let session = world.ws(&["new", "true"]);
    world.answer(&session);
    let as_agent = |command: &str| {
        let call = json!({"command": format!("set -o pipefail; ({command}) 2>&1 | cat"), "wait_ms": 600_000});
        world.ws(&["send", &session, &format!("shell {call}")]);
        assert_eq!(world.ws(&["wait", &session]), "idle", "{}", world.ws(&["requests"]));
        let result = world.result(&session);
        assert_has(&result, "[exit 0]");
        result
    };
    assert_lacks(as_agent(test), redone);
    as_agent(&format!("{add} && {test}"));
    assert_lacks(world.sh(&format!("({test}) 2>&1")), redone);
    assert_lacks(as_agent(test), redone);
    assert!(world.events(&session).iter().all(|event| event["type"] != "access_asked"));
}

macro_rules! projects {
    ($($name:ident: $project:expr,)*) => {$(
        #[test]
        #[ignore = "needs the tool and its registry"]
        fn $name() {
            take_turns($project);
        }
    )*};
}

projects! {
    cargo: Project { create: "cargo init --name app; cargo add itoa", test: "cargo test", add: "cargo add ryu", redone: "Compiling" },
    npm: Project {
        create: "npm init -y; npm install ms",
        test: r#"npm install && node -e 'require("ms")'"#,
        add: "npm install is-number",
        redone: "added ",
    },
    pnpm: Project {
        create: "npm init -y; pnpm add ms",
        test: r#"pnpm install && node -e 'require("ms")'"#,
        add: "pnpm add is-number",
        redone: "Recreating",
    },
    uv: Project {
        create: "uv init --no-managed-python --name app; uv add --native-tls six",
        test: "uv run --native-tls python -c 'import six'",
        add: "uv add --native-tls idna",
        redone: "Installed",
    },
    poetry: Project {
        create: "poetry init -n --name app --python '>=3.11'; poetry add six",
        test: "poetry install --no-root && poetry run python -c 'import six'",
        add: "poetry add idna",
        redone: "Installing six",
    },
    go: Project {
        create: r#"go mod init app; mkdir -p ../lib; (cd ../lib; go mod init lib.test/lib; echo 'package lib; const N = 1' > lib.go)
            printf 'package app\nimport ("testing"; "lib.test/lib")\nfunc TestN(t *testing.T) { t.Log(lib.N) }\n' > a_test.go
            go mod edit -require lib.test/lib@v0.0.0 -replace lib.test/lib=../lib; go mod vendor"#,
        test: "go test -x ./...",
        add: "echo 'package app' > b.go",
        redone: "-p lib.test/lib ",
    },
    maven: Project {
        create: r#"sh $WS_TEST_POM > pom.xml; mkdir -p ~/.m2 src/main/java src/test/java; cp -rL /usr/share/maven-repo ~/.m2/repository || true
            echo 'public class A { static int n() { return 1; } }' > src/main/java/A.java
            echo 'public class ATest { @org.junit.Test public void n() { org.junit.Assert.assertEquals(1, A.n()); } }' > src/test/java/ATest.java"#,
        test: "mvn -o -B -Dmaven.compiler.useIncrementalCompilation=false test",
        add: "echo 'public class B {}' > src/main/java/B.java",
        redone: "Compiling ",
    },
}
