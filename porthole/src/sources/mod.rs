//! Makes the sources and tools that a config describes.

mod database;
mod draft;
mod http;
mod loaded;
mod loader;
mod mcp;
mod network;
mod oauth;
mod openapi;
mod read;
mod source;
mod tables;
mod trial;

pub(crate) use draft::limits;
pub(crate) use loaded::{Loaded, open};
pub(crate) use loader::Loader;
pub(crate) use mcp::{discover, live_definitions, read_lock, try_tools};
pub(crate) use network::{Destination, client, guarded};
pub(crate) use openapi::Documents;
pub(crate) use source::{Source, close};
pub(crate) use trial::try_fixed_tool;
