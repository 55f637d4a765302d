//! The `porthole` command: the config file, tokens, the MCP server and the console.
//!
//! This is the only crate in which the others meet. To put tools into a program of your own, take those instead.
//!
//! ```
//! let code = porthole::run(["porthole", "check", "--config", "missing.yaml"]);
//! assert_eq!(code, std::process::ExitCode::from(2));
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

mod app;
mod auth;
mod catalog;
mod cli;
mod commands;
mod config;
mod failure;
mod keys;
mod mcp;
mod messages;
mod observe;
mod reload;
mod server;
mod sources;

pub use cli::run;

#[cfg(doctest)]
#[doc = include_str!("../../docs/crates.md")]
struct Manual;
