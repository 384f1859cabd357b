//! What goes into a message for a model.

use serde::{Deserialize, Serialize};

/// The content of a message: its text and images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MessageContent {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl From<String> for MessageContent {
    fn from(text: String) -> Self {
        Self { text, images: Vec::new() }
    }
}

/// A picture for a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    /// The bytes of the file, in base64.
    pub data: String,
}

impl Image {
    pub fn url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.data)
    }
}
