//! All of Porthole, put together from `porthole.yaml`: sources and tools, tokens, MCP, the REST API and the console.
//!
//! The `porthole` binary is [`run`]. To have the same inside a program of your own, with tools and rules of your own
//! beside the config's, start a [`Porthole`]. `examples/embedded.rs` is a whole app.
//!
//! ```no_run
//! use connector_core::Caller;
//! use porthole::Porthole;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let porthole = Porthole::new("porthole.yaml").start().await?;
//!
//! // Call a tool directly, as a tenant that your own session names.
//! let acme = Caller::new("acme".parse()?);
//! println!("{}", porthole.toolbox().call(&acme, "list_invoices", "{}").await?);
//!
//! // Or serve every route of the binary.
//! let app = axum::Router::new().nest("/agents", porthole.router());
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await?;
//! porthole.close().await?;
//! # Ok(()) }
//! ```
//!
//! # Guarantees
//!
//! - MCP, the command line and the console all call tools through one [`Toolbox`](connector_core::Toolbox).
//! - Over HTTP the tenant comes from a verified token, and no setting turns that off. A token is never sent upstream.
//! - A config with any error does not load, and a reload that fails leaves the old config running.
//! - Calls are refused while their audit records cannot be written.
//!
//! # Not guaranteed
//!
//! - Whoever can run the command with the config, or has the token secret, can act as every tenant.
//! - The listener speaks plain HTTP/1.1. Put TLS in front of it.
//! - Where you serve [`Running::router`] yourself, slow clients and the number of connections are yours to bound.

mod app;
mod auth;
mod catalog;
mod cli;
mod commands;
mod config;
mod failure;
mod keys;
mod names;
mod observe;
mod reload;
mod review;
mod running;
mod saved_query;
mod server;
mod setup;
mod sources;
mod yaml;

pub use cli::run;
pub use failure::Failure;
pub use running::Running;
pub use setup::Porthole;

#[cfg(doctest)]
#[doc = include_str!("../../docs/crates.md")]
struct Manual;
