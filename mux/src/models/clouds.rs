//! Azure OpenAI, Bedrock and Vertex, set up from the variables that Claude Code and the makers' SDKs read.

use anyhow::{Context, Result, ensure};
use ws_agent::provider::credentials::{Credential, FetchMethod, KeySource, aws};
use ws_agent::provider::{Api, Cloud, Endpoint};

use super::Catalog;
use crate::config::makers::{BEDROCK, VERTEX, is_on, uses_bedrock, uses_gemini_on_vertex, uses_vertex};

const AZURE: &str = "azure";
const CLAUDE: &str = "claude-sonnet-5-6";
const GEMINI: &str = "gemini-3.8-flash";

impl Catalog<'_> {
    fn first_variable(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.variable(name))
    }

    /// The clouds that the variables ask for. Keys for AWS or Google alone do not, since those are for much else.
    pub(super) fn clouds(&self) -> Vec<&'static str> {
        let uses_azure = self.variable("AZURE_OPENAI_ENDPOINT").is_some();
        let all = [(BEDROCK, uses_bedrock(self.env)), (VERTEX, uses_vertex(self.env)), (AZURE, uses_azure)];
        all.into_iter().filter(|(_, is_used)| *is_used).map(|(name, _)| name).collect()
    }

    /// Whoever has told another agent to use a cloud must not be sent to the maker instead, whatever keys they have.
    pub(super) fn demanded_cloud(&self) -> Option<&'static str> {
        if is_on(self.env, "CLAUDE_CODE_USE_BEDROCK") {
            Some(BEDROCK)
        } else if is_on(self.env, "CLAUDE_CODE_USE_VERTEX") || uses_gemini_on_vertex(self.env) {
            Some(VERTEX)
        } else {
            None
        }
    }

    /// Azure has none, since each company names its own deployments.
    pub(super) fn default_in_cloud(&self, cloud: &str) -> Option<String> {
        let id = match cloud {
            BEDROCK => self.claude_in_variables().unwrap_or_else(|| {
                // The profile keeps requests within the region's part of the world, where there is such a one.
                let region = aws::region(self.env).unwrap_or_default();
                let area = region.split('-').next().filter(|area| ["us", "eu"].contains(area));
                format!("{}.anthropic.{CLAUDE}", area.unwrap_or("global"))
            }),
            VERTEX if uses_gemini_on_vertex(self.env) && !is_on(self.env, "CLAUDE_CODE_USE_VERTEX") => GEMINI.into(),
            VERTEX => self.claude_in_variables().unwrap_or(CLAUDE.into()),
            _ => return None,
        };
        Some(format!("{cloud}/{id}"))
    }

    /// The model that Claude Code would use. Its variable may hold an alias, and may ask for a long window.
    pub(super) fn claude_in_variables(&self) -> Option<String> {
        let named = |name: &str| Some(self.variable(name)?.trim_end_matches("[1m]").to_owned());
        match named("ANTHROPIC_MODEL").as_deref() {
            None | Some("sonnet" | "default" | "opusplan") => named("ANTHROPIC_DEFAULT_SONNET_MODEL"),
            Some(alias @ ("opus" | "haiku" | "fable")) => {
                named(&format!("ANTHROPIC_DEFAULT_{}_MODEL", alias.to_uppercase()))
            }
            Some(id) => Some(id.into()),
        }
    }

    /// Returns `None` when `name` is no cloud's.
    pub(super) fn cloud_endpoint(&self, name: &str, model: Option<&str>) -> Option<Result<Endpoint>> {
        match name {
            AZURE => Some(self.azure()),
            BEDROCK => Some(self.bedrock()),
            VERTEX => Some(self.vertex(model.map_or(uses_gemini_on_vertex(self.env), |id| !id.starts_with("claude")))),
            _ => None,
        }
    }

    fn azure(&self) -> Result<Endpoint> {
        let address = self.variable("AZURE_OPENAI_ENDPOINT").context("azure needs AZURE_OPENAI_ENDPOINT")?;
        // The portal also hands out the whole address of one deployment.
        let address = address.split('?').next().unwrap_or_default().trim_end_matches('/');
        let resource = address.rsplit_once("/openai/").map_or(address.trim_end_matches("/openai"), |(start, _)| start);
        let (key, header) = match self.variable("AZURE_OPENAI_AD_TOKEN") {
            Some(token) => (token, "authorization"),
            None => (
                self.variable("AZURE_OPENAI_API_KEY").context("azure needs a key: set AZURE_OPENAI_API_KEY")?,
                "api-key",
            ),
        };
        let endpoint = self.plain_endpoint(AZURE, Api::Responses, format!("{resource}/openai/v1"))?;
        Ok(Endpoint { key: Some(key).into(), key_header: Some(header.into()), ..endpoint })
    }

    pub(super) fn bedrock_region(&self, configured: Option<String>) -> Result<String> {
        as_region(configured.or_else(|| aws::region(self.env)).context("Bedrock needs a region: set AWS_REGION")?)
    }

    pub(super) fn aws_key(&self) -> Result<KeySource> {
        if let Some(token) = self.variable("AWS_BEARER_TOKEN_BEDROCK") {
            return Ok(Some(token).into());
        }
        if is_on(self.env, "CLAUDE_CODE_SKIP_BEDROCK_AUTH") {
            return Ok(self.variable("ANTHROPIC_AUTH_TOKEN").into());
        }
        match aws::keys_in_variables(self.env) {
            Some(keys) => Ok(KeySource::Given(Credential::Aws(keys))),
            None => self.fetched(FetchMethod::AwsProfile),
        }
    }

    fn bedrock(&self) -> Result<Endpoint> {
        let address = self.first_variable(&["ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"]);
        let key = self.aws_key()?;
        let is_signed = !matches!(key, KeySource::None | KeySource::Given(Credential::Key(_)));
        // A gateway that takes a token chooses the region itself.
        let region = if is_signed || address.is_none() { self.bedrock_region(None)? } else { String::new() };
        let address = address.unwrap_or_else(|| format!("https://bedrock-runtime.{region}.amazonaws.com"));
        let endpoint = self.plain_endpoint(BEDROCK, Api::Anthropic, address)?;
        Ok(Endpoint { cloud: Some(Cloud::Bedrock { region }), key, headers: self.anthropic_headers()?, ..endpoint })
    }

    pub(super) fn google_key(&self) -> Result<KeySource> {
        if is_on(self.env, "CLAUDE_CODE_SKIP_VERTEX_AUTH") {
            return Ok(self.variable("ANTHROPIC_AUTH_TOKEN").into());
        }
        match self.variable("CLOUDSDK_AUTH_ACCESS_TOKEN") {
            Some(token) => Ok(Some(token).into()),
            None => self.fetched(FetchMethod::GoogleDefault),
        }
    }

    fn vertex(&self, is_gemini: bool) -> Result<Endpoint> {
        let mut projects = ["ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"];
        let mut regions = ["CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"];
        if is_gemini {
            projects.reverse();
            regions.reverse();
        }
        let project =
            self.first_variable(&projects).with_context(|| format!("vertex needs a project: set {}", projects[0]))?;
        let region = as_region(self.first_variable(&regions).unwrap_or("global".into()))?;
        let usual = match region.as_str() {
            "global" => "https://aiplatform.googleapis.com".into(),
            "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com"),
            _ => format!("https://{region}-aiplatform.googleapis.com"),
        };
        let root = if is_gemini {
            let address = self.variable("GOOGLE_VERTEX_BASE_URL").unwrap_or(usual);
            format!("{}/v1beta1", address.trim_end_matches('/'))
        } else {
            self.variable("ANTHROPIC_VERTEX_BASE_URL").unwrap_or(format!("{usual}/v1"))
        };
        let address = format!("{}/projects/{project}/locations/{region}", root.trim_end_matches('/'));
        let endpoint = self.plain_endpoint(VERTEX, if is_gemini { Api::Gemini } else { Api::Anthropic }, address)?;
        let headers = if is_gemini { Vec::new() } else { self.anthropic_headers()? };
        Ok(Endpoint { cloud: Some(Cloud::Vertex), key: self.google_key()?, headers, ..endpoint })
    }
}

/// A region becomes part of the name of the host that gets the key.
fn as_region(text: String) -> Result<String> {
    ensure!(
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
        "{text:?} is not the name of a region"
    );
    Ok(text.to_lowercase())
}
