//! Callers, tools and the one path by which a tool is called.
//!
//! Every front end goes through [`Toolbox::call`]: audit { deadline and cancel { admit, authorize, validate, run,
//! bound } }. The other Porthole crates make [`Tool`]s; a [`Handler`] of your own makes one too.
//!
//! ```
//! use connector_core::{Call, Caller, Error, Handler, Record, Tool, Toolbox, Tools, async_trait};
//! use serde_json::json;
//!
//! struct WhoAmI;
//!
//! #[async_trait]
//! impl Handler for WhoAmI {
//!     async fn run(&self, call: &Call<'_>) -> Result<String, Error> {
//!         Ok(call.caller().tenant().to_string())
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let schema = json!({ "type": "object", "properties": {}, "additionalProperties": false });
//! let tools = Tools::new([Tool::new("who_am_i", "The caller's tenant.", schema, WhoAmI)?])?;
//! let toolbox = Toolbox::new(tools, |record: &Record<'_>| eprintln!("{} {}", record.tool, record.outcome()));
//!
//! let caller = Caller::new("acme".parse()?);
//! assert_eq!(toolbox.call(&caller, "who_am_i", json!({})).await?, "acme");
//! # Ok(()) }
//! ```
//!
//! # Guarantees
//!
//! - A handler runs only after the caller was authorized and the arguments were validated, on this very call.
//! - Each call leaves one audit record, also when it is refused, panics or is dropped. Records hold no argument
//!   values and no results. A result is returned only once the [`Audit`] says that its record is written.
//! - A tenant stays within its [`Quota`], and one with few calls in flight is let in while others are shed.
//! - A result is never longer than the tool's [`Limits`] allow, and an [`Error`] displays only a safe sentence.
//! - Validation never fetches a `$ref`.
//!
//! The path cannot be skipped. A tool has no way to run, its handler cannot be taken out again, and only a
//! [`Toolbox`] can make the [`Call`] that a handler needs:
//!
//! ```compile_fail,E0599
//! async fn skip(tool: connector_core::Tool, call: &connector_core::Call<'_>) {
//!     tool.run(call).await;
//! }
//! ```
//!
//! ```compile_fail,E0616
//! fn skip(tool: connector_core::Tool) {
//!     let _ = tool.behaviour;
//! }
//! ```
//!
//! ```compile_fail,E0451
//! use connector_core::{Call, Caller};
//! fn forge<'a>(call: Call<'a>, caller: &'a Caller) -> Call<'a> {
//!     Call { caller, ..call }
//! }
//! ```
//!
//! # Not guaranteed
//!
//! - A [`Caller`] is taken at its word. Build one only from something you verified, never from an argument.
//! - A handler of your own has to scope its reads to the tenant and cap what it buffers. The toolbox stops it at the
//!   deadline, as long as it yields, and refuses an oversized result.

mod arguments;
mod audit;
mod backoff;
mod caller;
#[cfg(feature = "catalog")]
pub mod catalog;
mod claims;
#[cfg(feature = "catalog")]
pub mod connection;
pub mod database;
mod error;
pub mod fair;
mod flaws;
pub mod http;
mod id;
mod inspection;
pub mod json;
#[cfg(feature = "keyring")]
mod keyring;
mod limits;
#[cfg(feature = "mcp")]
pub mod mcp;
pub mod schema;
mod secrets;
mod tool;
mod toolbox;

pub use arguments::Arguments;
pub use async_trait::async_trait;
pub use audit::{Audit, Record, Trace};
pub use backoff::Backoff;
pub use caller::{Caller, CallerField, Supplied};
pub use claims::Claims;
pub use error::{Error, ErrorKind};
pub use fair::Quota;
pub use flaws::{Flaw, Flaws};
pub use id::{InvalidId, Subject, TenantId};
pub use inspection::Inspection;
#[cfg(feature = "keyring")]
pub use keyring::{Keyring, OpenError, random};
pub use limits::{InvalidLimit, Limits};
pub use secrets::Secrets;
pub use tool::{Answer, Call, Handler, InvalidTool, Tool, ToolSet, Tools};
pub use toolbox::{Authorizer, Toolbox};

/// Locks a mutex whose contents stay consistent across a panic, so that one failed call does not fail all later ones.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
