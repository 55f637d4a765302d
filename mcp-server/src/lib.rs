//! Serves a [`Toolbox`](connector_core::Toolbox) over MCP: as a tower service for streamable HTTP, and on standard input
//! and output.
//!
//! It speaks MCP 2026-07-28 and the revisions that begin with `initialize`, and keeps no session, so any replica can
//! answer any request. Your own middleware says who is calling, by putting a [`Caller`](connector_core::Caller) among the
//! request's extensions. `examples/in_axum.rs` is a whole app.
//!
//! ```
//! use connector_core::{Caller, Record, Toolbox, Tools};
//! use http::Request;
//! use mcp_server::McpServer;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let toolbox = Toolbox::new(Tools::default(), |record: &Record<'_>| eprintln!("{}", record.tool));
//! let server = McpServer::new(toolbox);
//!
//! let request = Request::post("/mcp")
//!     .header("content-type", "application/json")
//!     .extension(Caller::new("acme".parse()?))
//!     .body(String::from(r#"{ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }"#))?;
//! assert_eq!(server.answer(request).await.status(), 200);
//!
//! let app: axum::Router = axum::Router::new().route_service("/mcp", server);
//! # Ok(()) }
//! ```
//!
//! # Guarantees
//!
//! - A request without a caller is refused, and so is one from a web page whose origin you have not allowed.
//! - Every listing and call goes through the toolbox, as that caller. Arguments reach it as text, with every digit.
//! - A call stops when its client hangs up, or when the same caller cancels it. Nobody else can cancel it.
//! - A message is at most 262,144 bytes, and one tenant's requests and unread answers take at most 32 MiB.
//!
//! # Not guaranteed
//!
//! - The caller is taken at its word. Build it only from a session or a token that you verified.
//! - No CORS header is sent. See [`McpServer::with_allowed_origins`].
//! - Slow clients and the number of connections are your HTTP server's to bound.
//! - A `notifications/cancelled` over HTTP stops a call only on the replica that it reaches.

mod escape;
mod exchange;
mod http;
mod instructions;
mod lines;
mod memory;
mod message;
mod reply;
mod revision;
mod running;
mod server;

pub use memory::TOO_MUCH_MEMORY;
pub use server::{McpServer, RequestId};
