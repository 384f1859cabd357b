//! The page's own files, which are built into the binary. Nothing is ever served from the disk.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::write::GzEncoder;
use parking_lot::Mutex;
use ws_agent::tools::blocking;

use super::routes::{Refusal, Site};

/// Gives a file of the page by its path, which has no `/` in front.
pub type PageFiles = fn(&str) -> Option<&'static [u8]>;

pub struct Files {
    page: PageFiles,
    prepared: Mutex<HashMap<String, Prepared>>,
}

#[derive(Clone)]
struct Prepared {
    plain: &'static [u8],
    gzipped: Bytes,
    /// It is weak, since it stands for both encodings.
    etag: String,
}

fn prepare(plain: &'static [u8]) -> Result<Prepared> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(plain)?;
    Ok(Prepared { plain, gzipped: encoder.finish()?.into(), etag: format!("W/\"{:.32}\"", ws_agent::sha256(plain)) })
}

impl Files {
    pub fn new(page: PageFiles) -> Self {
        Self { page, prepared: Mutex::default() }
    }

    /// A file is compressed when it is first asked for.
    async fn get(&self, name: &str) -> Result<Option<Prepared>> {
        let Some(plain) = (self.page)(name) else { return Ok(None) };
        if let Some(prepared) = self.prepared.lock().get(name) {
            return Ok(Some(prepared.clone()));
        }
        let prepared = blocking(move || prepare(plain)).await?;
        self.prepared.lock().insert(name.into(), prepared.clone());
        Ok(Some(prepared))
    }
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next().unwrap_or_default() {
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "txt" => "text/plain; charset=utf-8",
        "webmanifest" => "application/manifest+json",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        _ => "application/octet-stream",
    }
}

/// The entries of a header that is a list.
fn entries(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers.get_all(name).iter().filter_map(|value| value.to_str().ok()).flat_map(|list| list.split(',')).map(str::trim)
}

fn takes_gzip(headers: &HeaderMap) -> bool {
    entries(headers, header::ACCEPT_ENCODING).any(|entry| {
        let (coding, weight) = entry.split_once(';').unwrap_or((entry, ""));
        let is_refused = weight.trim().strip_prefix("q=").is_some_and(|weight| weight.parse() == Ok(0.0));
        coding.trim().eq_ignore_ascii_case("gzip") && !is_refused
    })
}

pub async fn serve(
    State(site): State<Arc<Site>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let name = if uri.path() == "/" { "index.html" } else { uri.path().strip_prefix('/').unwrap_or_default() };
    // The look-up takes `a//b` and `a/./b` for `a/b`, and each spelling would be compressed and kept.
    let is_plain = name.split('/').all(|part| !part.is_empty() && part != ".");
    let is_asked_for = is_plain && (method == Method::GET || method == Method::HEAD);
    let file = if is_asked_for { site.web.files.get(name).await? } else { None };
    let file = file.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "there is no such page"))?;

    // An upgrade brings new files under the same names, so a browser has to ask each time.
    let caching = [(header::ETAG, &*file.etag), (header::CACHE_CONTROL, "no-cache"), (header::VARY, "accept-encoding")];
    if entries(&headers, header::IF_NONE_MATCH).any(|known| known == file.etag) {
        return Ok((StatusCode::NOT_MODIFIED, caching).into_response());
    }
    let kind = [(header::CONTENT_TYPE, media_type(name))];
    if takes_gzip(&headers) && file.gzipped.len() < file.plain.len() {
        return Ok((caching, kind, [(header::CONTENT_ENCODING, "gzip")], file.gzipped.clone()).into_response());
    }
    Ok((caching, kind, file.plain).into_response())
}
