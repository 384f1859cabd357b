//! What a server answers, as text and images.

use base64::Engine;
use rmcp::model::{CallToolResult, ContentBlock, Resource, ResourceContents, ResourceTemplate};
use ws_log::event::Image;

const MAX_IMAGES: usize = 4;

/// An answer whose images have not been decoded, since that can be slow.
pub enum Answer {
    Result(CallToolResult),
    Resource(Vec<ResourceContents>),
    Resources { listed: Vec<Resource>, templates: Vec<ResourceTemplate> },
}

#[derive(Default)]
pub struct Content {
    pub lines: Vec<String>,
    pub images: Vec<Image>,
    pub is_error: bool,
    max_images: usize,
}

impl Answer {
    pub fn into_content(self) -> Content {
        let mut content = Content { max_images: MAX_IMAGES, ..Content::default() };
        match self {
            Self::Result(result) => {
                content.is_error = result.is_error == Some(true);
                for block in result.content {
                    content.add_block(block);
                }
                if content.lines.is_empty() {
                    content.lines.extend(result.structured_content.map(|value| value.to_string()));
                }
            }
            Self::Resource(parts) => {
                for part in parts {
                    content.add_resource(part);
                }
            }
            Self::Resources { listed, templates } => {
                // The templates come first, since a long list is cut.
                let templates = templates.into_iter().map(|it| (it.uri_template, it.description.unwrap_or(it.name)));
                let listed = listed.into_iter().map(|it| (it.uri, it.description.unwrap_or(it.name)));
                content.lines = templates.chain(listed).map(|(uri, about)| format!("{uri}  {about}")).collect();
            }
        }
        content
    }
}

impl Content {
    pub fn without_images() -> Self {
        Self::default()
    }

    pub fn add_block(&mut self, block: ContentBlock) {
        match block {
            ContentBlock::Text(text) => self.lines.push(text.text),
            ContentBlock::Image(image) => self.add_image(&image.data),
            ContentBlock::Resource(embedded) => self.add_resource(embedded.resource),
            ContentBlock::ResourceLink(link) => self.lines.push(format!("[{}: {}]", link.name, link.uri)),
            _ => self.lines.push("[Content that cannot be shown.]".into()),
        }
    }

    fn add_resource(&mut self, resource: ResourceContents) {
        match resource {
            ResourceContents::TextResourceContents { text, .. } => self.lines.push(text),
            ResourceContents::BlobResourceContents { blob, mime_type, uri, .. } => {
                if mime_type.is_some_and(|media_type| media_type.starts_with("image/")) {
                    return self.add_image(&blob);
                }
                let text = decoded(&blob).and_then(|bytes| String::from_utf8(bytes).ok());
                self.lines.push(text.filter(|text| !text.contains('\0')).unwrap_or(format!("[{uri} is not text.]")));
            }
            _ => self.lines.push("[Content that cannot be shown.]".into()),
        }
    }

    fn add_image(&mut self, base64: &str) {
        let mut image = None;
        if self.images.len() < self.max_images {
            image = decoded(base64).and_then(|bytes| crate::files::image::from_bytes(&bytes).ok()?);
        }
        self.lines.push(if image.is_some() { "[An image.]" } else { "[An image that cannot be shown.]" }.into());
        self.images.extend(image);
    }
}

fn decoded(base64: &str) -> Option<Vec<u8>> {
    base64::prelude::BASE64_STANDARD.decode(base64).ok()
}
