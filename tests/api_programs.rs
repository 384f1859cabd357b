//! Other languages' programs on the API: one that has only the schema, and the SDKs as their packages install.

use std::path::Path;

use crate::harness::*;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

fn put_ws_on_the_path(world: &mut World) {
    let folder = Path::new(env!("CARGO_BIN_EXE_ws")).parent().unwrap();
    world.set("PATH", format!("{}:{}", folder.display(), world.env["PATH"]));
}

/// Gives what a script printed. The limit ends one that waits for ever, together with its children.
#[track_caller]
fn run(world: &World, script: &str) -> String {
    let limit = (patience() * 3).as_secs().to_string();
    let output = world.program("timeout", &[&limit, "sh", "-ec", script]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{}\n{printed}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    printed
}

/// The model runs each message as a command, and `ls` for the examples' message. `FAR_FOLDER` is on the host `box`.
fn world_for_an_sdk() -> (Model, World, Far) {
    let model = Model::new(Api::Chat, |request| match (request.items().pop(), request.task()) {
        (Some(Item::Result(_, output)), _) => vec![say(format!("I saw {output}"))],
        (_, task) if task.contains("`ls`") => vec![shell("ls")],
        _ => vec![shell(request.latest().rsplit("</note>").next().unwrap().trim())],
    });
    let mut world = World::asking(&model);
    put_ws_on_the_path(&mut world);
    world.write("only-file.txt", "");
    let far = Far::new(&mut world, World::new());
    world.set("FAR_FOLDER", far.world.root.join("home"));
    (model, world, far)
}

#[track_caller]
fn assert_the_example_did_it_all(printed: &str) {
    for part in
        ["prompt done: Run `ls`", "approving: ls", "tool done: only-file.txt", "reply done: I saw only-file", "42"]
    {
        assert_has(printed, part);
    }
}

#[test]
#[ignore = "needs jsonschema, from requirements.txt"]
fn a_program_that_has_only_the_schema_drives_a_whole_session() {
    let (model, mut world) = World::repository();
    world.add_fake_agent();
    world.add_tables("[agents.claude]\nacp = ['fake-agent']");
    put_ws_on_the_path(&mut world);
    run(&world, &format!("'{PYTHON}' '{CHECKOUT}/tests/harness/from_schema.py' {}", model.url));
}

#[test]
#[ignore = "needs the tools of scripts/test --install-only"]
fn the_wheel_works_once_installed() {
    let (_model, world, _far) = world_for_an_sdk();
    run(
        &world,
        &format!(
            "'{CHECKOUT}/scripts/sdk-packages' ../packages python
            '{PYTHON}' -m venv --without-pip ../venv
            '{PYTHON}' -m pip --python ../venv/bin/python install --quiet --no-index ../packages/*-{}-py3-none-any.whl
            ls ../venv/lib/*/site-packages/ws_sdk/py.typed
            cp '{CHECKOUT}/mux/sdk/python/example.py' '{CHECKOUT}/tests/harness/python_sdk.py' ..",
            ws_api::VERSION
        ),
    );
    assert_the_example_did_it_all(&run(&world, "../venv/bin/python -X dev ../example.py"));
    assert_eq!(run(&world, "../venv/bin/python -X dev ../python_sdk.py 2>&1"), "");
}

#[test]
#[ignore = "needs the tools of scripts/test --install-only"]
fn the_npm_package_works_once_installed() {
    let (_model, world, _far) = world_for_an_sdk();
    let sdk = format!("{CHECKOUT}/mux/sdk/typescript");
    run(
        &world,
        &format!(
            r#"'{CHECKOUT}/scripts/sdk-packages' ../packages typescript
            cd ..
            echo '{{"type": "module"}}' > package.json
            npm install --silent --offline --no-audit --no-fund ./packages/*-{}.tgz
            cp '{sdk}/example.ts' '{CHECKOUT}/tests/harness/typescript_sdk.ts' .
            '{sdk}/node_modules/.bin/tsc' --strict --module nodenext --target es2022 --lib es2022 --skipLibCheck \
                --typeRoots '{sdk}/node_modules/@types' --types node example.ts typescript_sdk.ts"#,
            ws_api::VERSION
        ),
    );
    assert_the_example_did_it_all(&run(&world, "node ../example.js"));
    assert_eq!(run(&world, "node ../typescript_sdk.js 2>&1"), "");
}
