//! Azure OpenAI, Bedrock and Vertex, each played by a server on loopback.

use std::collections::HashMap;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use aws_lc_rs::{digest, hmac};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use super::{assert_kept_from_agents, prying};
use crate::harness::*;

const ON_THE_HOST: [&str; 6] = ["run", "--env", "host", "--permissions", "accept-all", "go"];
const AWS_SECRET: &str = "dummy/secret+access-key-1";

fn origin(model: &Model) -> &str {
    model.url.trim_end_matches("/v1")
}

#[test]
fn azure_takes_its_key_or_its_token_at_any_form_of_its_address() {
    let model = Model::replying_on(Api::Responses, prying());
    for (ending, variable, header, value) in [
        ("/", "AZURE_OPENAI_API_KEY", "api-key", "dummy-azure-secret-1"),
        (
            "/openai/deployments/d/chat/completions?api-version=1",
            "AZURE_OPENAI_AD_TOKEN",
            "authorization",
            "Bearer dummy-azure-secret-1",
        ),
    ] {
        let mut world = World::new();
        world.configure("model = 'azure/my-deployment'");
        world.write("leaked", "dummy-azure-secret-1");
        world.set("AZURE_OPENAI_ENDPOINT", format!("{}{ending}", origin(&model)));
        world.set(variable, "dummy-azure-secret-1");
        world.ws(&ON_THE_HOST);
        let request = model.last();
        assert_eq!((request.target(), request.header(header)), ("/openai/v1/responses", Some(value)));
        assert_eq!(request.body["model"], "my-deployment");
        assert_kept_from_agents(&world, &model, &["dummy-azure-secret-1"], &[variable]);
    }

    let model = Model::replying([]);
    let mut world = World::new();
    world.set("KEY", "dummy");
    let url = format!("{}/openai/deployments/d?api-version=2025-01-01", origin(&model));
    world
        .configure(&format!("model = 'old/m'\n[providers.old]\napi = 'chat'\nbase_url = '{url}'\napi_key_env = 'KEY'"));
    world.ws(&["run", "go"]);
    assert_eq!(model.last().target(), "/openai/deployments/d/chat/completions?api-version=2025-01-01");
    assert_eq!(model.last().header("api-key"), Some("dummy"));
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Works AWS's signature out again from its specification, and gives the key's id and the region.
fn verified_signer(request: &Request) -> (String, String) {
    let hash = |text: &str| hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref());
    let authorization = request.header("authorization").unwrap();
    let field = |name: &str| authorization.split(name).nth(1).unwrap().split(',').next().unwrap();
    let (id, scope) = field("Credential=").split_once('/').unwrap();
    let names = field("SignedHeaders=");
    let headers: String = names.split(';').map(|name| format!("{name}:{}\n", request.header(name).unwrap())).collect();
    let path = request.target().replace('%', "%25").replace(':', "%3A");
    let canonical = format!("POST\n{path}\n\n{headers}\n{names}\n{}", hash(&request.text()));
    let signed = format!("AWS4-HMAC-SHA256\n{}\n{scope}\n{}", request.header("x-amz-date").unwrap(), hash(&canonical));
    let mut key = format!("AWS4{AWS_SECRET}").into_bytes();
    for part in scope.split('/').chain([signed.as_str()]) {
        key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().into();
    }
    assert_eq!(field("Signature="), hex(&key));
    assert!(scope.ends_with("/bedrock/aws4_request") && names.contains("host"));
    (id.into(), scope.split('/').nth(1).unwrap().into())
}

fn on_bedrock(model: &Model) -> World {
    let mut world = World::new();
    world.set("CLAUDE_CODE_USE_BEDROCK", "1");
    world.set("ANTHROPIC_BEDROCK_BASE_URL", origin(model));
    world.write("leaked", AWS_SECRET);
    world
}

#[test]
fn bedrock_gets_signed_requests_in_its_own_form_and_its_frames_are_read() {
    let model = Model::new(Api::Anthropic, |request| match request.number {
        0 => vec![say("Lost."), Step::Raw(json!({"exception": "throttlingException", "message": "Too many tokens"}))],
        1 => prying().remove(0),
        _ => vec![say("Done.")],
    });
    let mut world = on_bedrock(&model);
    world.set("AWS_REGION", "eu-west-1");
    world.set("AWS_ACCESS_KEY_ID", "dummy-id");
    world.set("AWS_SECRET_ACCESS_KEY", AWS_SECRET);
    world.set("AWS_SESSION_TOKEN", "dummy-session");
    assert_eq!(world.ws(&ON_THE_HOST), "Done.");
    assert_has(world.notices("s1"), "It said: Too many tokens");
    let request = model.last();
    assert_eq!(request.target(), "/model/eu.anthropic.claude-sonnet-5-6/invoke-with-response-stream");
    assert_eq!(verified_signer(&request), ("dummy-id".into(), "eu-west-1".into()));
    assert_eq!(request.header("x-amz-security-token"), Some("dummy-session"));
    assert_eq!(request.body["anthropic_version"], "bedrock-2023-05-31");
    assert_eq!(request.body["thinking"]["type"], "adaptive");
    assert!(["model", "stream", "cache_control"].iter().all(|refused| request.body[refused].is_null()));
    let marks = |value: &Value| value.to_string().matches("cache_control").count();
    assert_eq!((marks(&request.body), marks(request.messages().last().unwrap())), (2, 1));
    assert_kept_from_agents(&world, &model, &[AWS_SECRET], &["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]);

    world.set("ANTHROPIC_MODEL", "arn:aws:bedrock:eu-west-1:1:application-inference-profile/abc");
    world.ws(&["run", "go"]);
    assert_has(model.last().target(), "/model/arn:aws:bedrock:eu-west-1:1:application-inference-profile%2Fabc/");
    verified_signer(&model.last());

    world.set("AWS_BEARER_TOKEN_BEDROCK", "dummy-bearer");
    world.ws(&["run", "go"]);
    assert_eq!(model.last().header("authorization"), Some("Bearer dummy-bearer"));
}

#[test]
fn an_aws_profile_comes_from_its_file_or_from_the_aws_program_and_never_from_a_metadata_service() {
    let model = Model::replying_on(Api::Anthropic, prying());
    let mut world = on_bedrock(&model);
    world.write("../home/.aws/config", "[default]\nregion = us-west-2\n[profile sso]\nregion = ap-south-1\n");
    world.write(
        "../home/.aws/credentials",
        format!("[default]\naws_access_key_id = filed\naws_secret_access_key = {AWS_SECRET}"),
    );
    world.ws(&ON_THE_HOST);
    assert_eq!(verified_signer(&model.last()), ("filed".into(), "us-west-2".into()));
    assert_kept_from_agents(&world, &model, &[AWS_SECRET], &[]);

    let keys = json!({"Version": 1, "AccessKeyId": "printed", "SecretAccessKey": AWS_SECRET, "Expiration": "2999-01-01T00:00:00+00:00"});
    world.install(
        "aws",
        &format!("#!/bin/sh\necho $* $AWS_PROFILE $AWS_EC2_METADATA_DISABLED >> ~/runs\necho '{keys}'"),
    );
    world.set("AWS_PROFILE", "sso");
    world.ws(&ON_THE_HOST);
    assert_eq!(verified_signer(&model.last()), ("printed".into(), "ap-south-1".into()));
    assert_eq!(world.read("../home/runs"), "configure export-credentials --format process sso true\n");

    world.set("AWS_PROFILE", "another");
    assert_has(world.refusal(&["run", "go"]), "set AWS_REGION");
}

fn on_vertex(model: &Model) -> World {
    let mut world = World::new();
    world.set("ANTHROPIC_VERTEX_BASE_URL", &model.url);
    world.set("GOOGLE_VERTEX_BASE_URL", origin(model));
    world.write("leaked", "dummy-access-token-1 dummy-refresh-token-1");
    world
}

fn token_service() -> Site {
    Site::saying(r#"{"access_token": "dummy-access-token-1", "expires_in": 3600}"#)
}

fn form(visit: &Visit) -> HashMap<String, String> {
    form_urlencoded::parse(visit.body.as_bytes()).into_owned().collect()
}

#[test]
fn claude_on_vertex_uses_a_persons_sign_in_to_gcloud() {
    let model = Model::replying_on(Api::Anthropic, prying());
    let mut world = on_vertex(&model);
    world.set("CLAUDE_CODE_USE_VERTEX", "true");
    world.set("ANTHROPIC_VERTEX_PROJECT_ID", "p");
    world.set("CLOUD_ML_REGION", "us-east5");
    world.set("ANTHROPIC_MODEL", "claude-haiku-4-5@20251001");
    let tokens = token_service();
    let file = json!({"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "dummy-refresh-token-1", "token_uri": tokens.url});
    let path = "../home/.config/gcloud/application_default_credentials.json";
    world.write(path, file.to_string());
    world.ws(&ON_THE_HOST);
    let request = model.last();
    let model_path = "publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict";
    assert_eq!(request.target(), format!("/v1/projects/p/locations/us-east5/{model_path}"));
    assert_eq!(request.header("authorization"), Some("Bearer dummy-access-token-1"));
    assert_eq!(
        (&request.body["anthropic_version"], &request.body["model"]),
        (&json!("vertex-2023-10-16"), &Value::Null)
    );
    assert_eq!(
        tokens.visits().iter().map(|visit| form(visit)["refresh_token"].clone()).collect::<Vec<_>>(),
        ["dummy-refresh-token-1"]
    );
    assert_kept_from_agents(&world, &model, &["dummy-access-token-1", "dummy-refresh-token-1"], &[]);
    assert_eq!(world.json(&["show", "s1"])["agents"][0]["context_window"], 200_000);

    world.sh(&format!("rm {path}"));
    world.ws(&["server", "restart"]);
    assert_has(world.refusal(&["run", "go"]), "run `gcloud auth application-default login`");
}

#[test]
fn gemini_on_vertex_uses_a_service_account() {
    let model = Model::replying_on(Api::Gemini, []);
    let mut world = on_vertex(&model);
    let tokens = token_service();
    let key = KeyPair::generate(KeySize::Rsa2048).unwrap();
    let pem = format!(
        "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n",
        BASE64_STANDARD.encode(key.as_der().unwrap().as_ref())
    );
    let file = json!({"type": "service_account", "client_email": "a@example.com", "private_key": pem, "token_uri": tokens.url});
    world.write("../home/account.json", file.to_string());
    world.set("GOOGLE_APPLICATION_CREDENTIALS", world.root.join("home/account.json"));
    world.set("GOOGLE_GENAI_USE_VERTEXAI", "True");
    world.set("GOOGLE_CLOUD_PROJECT", "p");
    world.ws(&["run", "go"]);
    let model_path = "publishers/google/models/gemini-3.8-flash:streamGenerateContent?alt=sse";
    assert_eq!(model.last().target(), format!("/v1beta1/projects/p/locations/global/{model_path}"));
    assert_eq!(model.last().header("authorization"), Some("Bearer dummy-access-token-1"));

    let assertion = &form(&tokens.await_visit(0))["assertion"];
    let (signed, signature) = assertion.rsplit_once('.').unwrap();
    let decoded = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key().as_ref());
    public.verify(signed.as_bytes(), &decoded(signature)).unwrap();
    let claims: Value = serde_json::from_slice(&decoded(signed.split_once('.').unwrap().1)).unwrap();
    assert_eq!((&claims["iss"], &claims["aud"]), (&json!("a@example.com"), &json!(tokens.url)));
}

#[test]
fn a_cloud_can_be_a_table_of_the_config() {
    let model = Model::replying_on(Api::Anthropic, []);
    let world = World::with(&model);
    world.add_tables("Cloud = 'Vertex'\napi_key_command = 'echo dummy'");
    world.ws(&["run", "go"]);
    assert_eq!(model.last().target(), "/v1/publishers/anthropic/models/m:streamRawPredict");
    assert_eq!([model.last().header("authorization"), model.last().header("x-api-key")], [Some("Bearer dummy"), None]);
}
