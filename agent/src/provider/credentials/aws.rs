//! AWS's keys, where its own tools keep them, and the signing of a request to Bedrock.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::{Method, Url};
use serde::Deserialize;

use super::{Credential, Env, Fetched, command};
use crate::provider::Header;
use crate::safety::locate::{Location, find_program, search_path};
use crate::safety::variable;

const CREDENTIALS_FILE: Location = Location::new("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials");
const CONFIG_FILE: Location = Location::new("AWS_CONFIG_FILE", ".aws/config");

/// The fields are named as `aws configure export-credentials` prints them.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Keys {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: Option<String>,
    expiration: Option<String>,
}

/// `get` is asked for names in lower case.
fn keys_from(get: impl Fn(&str) -> Option<String>) -> Option<Keys> {
    Some(Keys {
        access_key_id: get("aws_access_key_id")?,
        secret_access_key: get("aws_secret_access_key")?,
        session_token: get("aws_session_token"),
        expiration: None,
    })
}

pub fn keys_in_variables(env: &Env) -> Option<Keys> {
    keys_from(|name| variable(env, &name.to_uppercase()))
}

pub fn region(env: &Env) -> Option<String> {
    let named = variable(env, "AWS_REGION").or_else(|| variable(env, "AWS_DEFAULT_REGION"));
    named.or_else(|| setting(CONFIG_FILE.find(env), &profile_name(env), "region"))
}

fn profile_name(env: &Env) -> String {
    variable(env, "AWS_PROFILE").unwrap_or("default".into())
}

fn setting(file: Option<PathBuf>, profile: &str, name: &str) -> Option<String> {
    setting_in(&crate::files::read_text(&file?).ok()??, profile, name)
}

fn setting_in(text: &str, profile: &str, name: &str) -> Option<String> {
    let mut is_in_profile = false;
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((section, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_in_profile = section.trim().trim_start_matches("profile ").trim() == profile;
        } else if is_in_profile
            && let Some((key, value)) = line.split_once('=')
            && key.trim().eq_ignore_ascii_case(name)
        {
            return Some(value.trim().into());
        }
    }
    None
}

/// Plain keys are read from the file. Single sign-on, roles and the rest are left to AWS's own program.
pub(super) async fn from_profile(env: &Env) -> Result<Fetched> {
    let profile = profile_name(env);
    let is_role = setting(CONFIG_FILE.find(env), &profile, "role_arn").is_some();
    if !is_role && let Some(keys) = keys_from(|name| setting(CREDENTIALS_FILE.find(env), &profile, name)) {
        return Ok(Fetched::new(Credential::Aws(keys), None));
    }
    ensure!(
        find_program("aws", &search_path(env)).is_ok(),
        "the AWS profile {profile:?} has no keys in a file, and the aws program is not installed; set \
         AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    );
    let mut env = env.clone();
    env.retain(|name, _| !name.starts_with("AWS_CONTAINER_"));
    env.insert("AWS_EC2_METADATA_DISABLED".into(), "true".into());
    let line = "aws configure export-credentials --format process";
    let printed = command::output(line, line, &env).await?;
    // The parser's message could quote a key.
    let keys: Keys = serde_json::from_str(&printed).ok().with_context(|| format!("{line} printed no keys"))?;
    let expiration = keys.expiration.as_ref().and_then(|time| time.parse::<jiff::Timestamp>().ok());
    Ok(Fetched::new(Credential::Aws(keys), expiration.map(|time| time.as_millisecond())))
}

/// The headers of a signature, in version 4.
pub(crate) fn sign(keys: &Keys, region: &str, method: &Method, url: &Url, body: &[u8]) -> Result<Vec<Header>> {
    let identity =
        Credentials::new(&keys.access_key_id, &keys.secret_access_key, keys.session_token.clone(), None, "ws").into();
    let parameters = SigningParams::builder().identity(&identity).region(region).name("bedrock");
    let parameters = parameters.time(SystemTime::now()).settings(SigningSettings::default()).build()?.into();
    let body = SignableBody::Precomputed(crate::files::sha256(body));
    let request = SignableRequest::new(method.as_str(), url.as_str(), std::iter::empty(), body)?;
    let (instructions, _) = aws_sigv4::http_request::sign(request, &parameters)?.into_parts();
    Ok(instructions.headers().map(|(name, value)| Header { name: name.into(), value: value.into() }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_that_of_its_own_profile_however_the_file_was_saved() {
        let text = "\u{feff}[default]\r\nRegion=us-east-1\r\n\r\n# region = no\r\n[ profile  work ] # mine\r\n  region = eu-west-1 \r\n\
                    [sso-session other]\r\nregion = ap-south-1\r\n";
        let region = |profile| setting_in(text, profile, "region");
        assert_eq!(
            ["default", "work", "other"].map(region),
            [Some("us-east-1".into()), Some("eu-west-1".into()), None]
        );
    }
}
