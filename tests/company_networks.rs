//! Gateways, with their headers, tokens and commands that print keys.

mod clouds;
mod proxies;

use crate::harness::*;

/// Replies that print the file `leaked`, in which a test has put its secrets, and then the command's variables.
fn prying() -> Vec<Vec<Step>> {
    vec![vec![shell("cat leaked; env")]]
}

fn assert_kept_from_agents(world: &World, model: &Model, secrets: &[&str], variables: &[&str]) {
    let printed = &model.last().results()[0];
    assert_has(printed, "PATH=");
    for secret in secrets {
        assert_has(world.read("leaked"), secret);
        assert_lacks(printed, secret);
        assert_lacks(world.ws(&["export", "s1", "--json"]), secret);
        assert_lacks(world.read("../state/server.log"), secret);
    }
    for variable in variables {
        assert_lacks(printed, &format!("{variable}="));
    }
}

#[test]
fn anthropics_variables_for_a_gateway_are_enough() {
    let model = Model::replying_on(Api::Anthropic, prying());
    let mut world = World::new();
    let secrets = ["dummy-gateway-token-1", "short-42x"];
    world.write("leaked", secrets.join("\n"));
    world.set("ANTHROPIC_BASE_URL", &model.url);
    world.set("ANTHROPIC_AUTH_TOKEN", secrets[0]);
    world.set("ANTHROPIC_API_KEY", "dummy-for-anthropic-itself");
    world.set("ANTHROPIC_CUSTOM_HEADERS", format!("X-Team: blue\r\n\r\nX-Proxy-Authorization: Bearer {}", secrets[1]));
    world.set("ANTHROPIC_MODEL", "opus[1m]");
    world.set("ANTHROPIC_DEFAULT_OPUS_MODEL", "company-opus");
    world.ws(&["run", "--env", "host", "--permissions", "accept-all", "go"]);
    let request = model.last();
    assert_eq!(request.body["model"], "company-opus");
    let headers = ["authorization", "x-api-key", "x-team"].map(|name| request.header(name));
    assert_eq!(headers, [Some("Bearer dummy-gateway-token-1"), None, Some("blue")]);
    assert_kept_from_agents(&world, &model, &secrets, &["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"]);

    let elsewhere = Model::replying_on(Api::Anthropic, []);
    world.add_provider("anthropic", &elsewhere);
    world.ws(&["run", "--model", "anthropic/m", "go"]);
    assert_lacks(elsewhere.last().headers, "dummy");

    world.set("ANTHROPIC_CUSTOM_HEADERS", "no colon");
    world.write("../state/config.toml", "");
    assert_has(world.refusal(&["run", "go"]), "NAME: VALUE");
}

#[test]
fn a_providers_headers_and_query_go_with_every_request_in_every_format() {
    for api in Api::ALL {
        let model = Model::replying_on(api, prying());
        let mut world = World::new();
        let secrets = ["dummy-in-the-config-1", "dummy-in-a-variable-2", "dummy-in-the-query-33"];
        world.write("leaked", secrets.join("\n"));
        world.set("COMPANY", secrets[1]);
        world.set("MINE", "dummy");
        world.configure(&format!(
            "model = 'company/m'\n[providers.company]\napi = '{}'\nbase_url = '{}/?api-version=2&key={}'\napi_key_env = 'MINE'\n\
             api_key_header = 'X-Gateway-Key'\nheaders = {{ X-Team = 'blue', cookie = '{}' }}\nheaders_env = {{ x-token = 'COMPANY' }}",
            api.name(),
            model.url,
            secrets[2],
            secrets[0]
        ));
        world.ws(&["run", "--env", "host", "--permissions", "accept-all", "go"]);
        let request = model.last();
        assert!(request.target().ends_with("api-version=2&key=dummy-in-the-query-33"), "{}", request.target());
        assert_eq!(request.target().matches('?').count(), 1);
        let headers =
            ["x-team", "cookie", "x-token", "x-gateway-key", "authorization"].map(|name| request.header(name));
        assert_eq!(headers, [Some("blue"), Some(secrets[0]), Some(secrets[1]), Some("dummy"), None]);
        assert_kept_from_agents(&world, &model, &secrets, &["COMPANY", "MINE"]);
    }
}

#[test]
fn a_secret_header_is_masked_before_its_provider_is_used_and_through_a_mistake_in_the_config() {
    let model = Model::replying(prying());
    let world = World::with(&model);
    world.ws(&["new", "--env", "host"]);
    world.write("leaked", "dummy-in-the-config-1");
    world
        .add_tables("[providers.idle.headers]\nAuthorization = 'Bearer dummy-in-the-config-1'\n[limits]\nturns = oops");
    world.ws(&["send", "s1", "go"]);
    world.answer("s1");
    assert_kept_from_agents(&world, &model, &["dummy-in-the-config-1"], &[]);
}

#[test]
fn a_command_prints_the_key_once_and_again_when_that_is_refused() {
    let model = Model::new(Api::Chat, |request| match request.header("authorization") {
        Some("Bearer dummy-printed-key-1") if request.replies() > 0 => {
            vec![Step::Status(401, json!({"error": "expired"}))]
        }
        _ if request.replies() == 0 => prying().remove(0),
        _ => vec![say("Done.")],
    });
    let mut world = World::with(&model);
    world.install("print-key", "#!/bin/sh\npwd >> ~/runs\nprintf 'dummy-printed-key-%d\\r\\n' $(wc -l < ~/runs)");
    // An agent could have put this one there.
    world.write("bin/print-key", "#!/bin/sh\necho planted");
    world.sh("chmod +x bin/print-key");
    world.set("PATH", format!("{}/bin:{}", world.project.display(), world.env["PATH"]));
    world.add_tables("api_key_command = 'print-key'");
    world.write("leaked", "dummy-printed-key-1");
    world.ws(&["run", "--env", "host", "go"]);
    world.ask("s1", "more");
    assert_eq!(model.last().header("authorization"), Some("Bearer dummy-printed-key-2"));
    assert_eq!(world.read("../home/runs"), "/\n/\n");
    assert_kept_from_agents(&world, &model, &["dummy-printed-key-1"], &[]);
    assert!(!world.has_stored("dummy-printed-key-2"));
}

#[test]
fn a_command_that_gives_no_key_is_explained_without_what_it_printed() {
    let model = Model::replying([]);
    for (command, shown) in [
        ("echo half-a-key; echo log in first >&2; exit 3", "api_key_command failed: exit status: 3: log in first"),
        ("true", "printed nothing"),
        ("echo half-a-key; echo more", "more than one line"),
        ("yes half-a-key", "more than 64 KiB"),
    ] {
        let world = World::with(&model);
        world.add_tables(&format!("api_key_command = 'echo ran >> ~/runs; {command}'"));
        let error = world.refusal(&["run", "go"]);
        assert_eq!(world.read("../home/runs"), "ran\n");
        assert_has(&error, shown);
        assert_lacks(&error, "half-a-key");
    }
    assert!(model.requests().is_empty());
}

#[test]
fn an_error_shows_neither_a_header_nor_the_query() {
    let model = Model::new(Api::Chat, |request| vec![Step::Status(400, json!({"error": request.headers}))]);
    let world = World::new();
    let table = format!("api = 'chat'\nbase_url = '{}?sig=dummy-sig-1'\nheaders.x-api-key = 'dummy-key-1'", model.url);
    world.configure(&format!("model = 'company/m'\n[providers.company]\n{table}"));
    let error = world.refusal(&["run", "go"]);
    assert_has(&error, "x-api-key: [key]");
    assert_lacks(&error, "dummy-");
}
