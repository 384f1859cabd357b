//! Lists come a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Method;

/// A part of a list.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `after` for the next page. It is null on the last one.
    pub next: Option<String>,
    /// What kept the list from being whole, such as a file that cannot be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl<T> Page<T> {
    pub fn new(items: Vec<T>, next: Option<String>) -> Self {
        Self { items, next, warnings: Vec::new() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Paging {
    /// The `next` of the page before.
    pub after: Option<String>,
    /// The most items to give: 200 by default, and 1,000 at most. A page of large items has fewer.
    pub limit: Option<u32>,
}

impl Paging {
    const DEFAULT_LIMIT: u32 = 200;
    pub const MAX_LIMIT: u32 = 1000;

    pub fn first(limit: u32) -> Self {
        Self { after: None, limit: Some(limit) }
    }

    pub fn size(&self) -> usize {
        self.limit.unwrap_or(Self::DEFAULT_LIMIT).clamp(1, Self::MAX_LIMIT) as usize
    }
}

/// Which end a list starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    OldestFirst,
    NewestFirst,
}

/// A method that gives a [`Page`], so that a client can ask for all of it.
pub trait Paged: Method<Reply = Page<Self::Item>> {
    type Item;

    fn paging(&mut self) -> &mut Paging;
}
