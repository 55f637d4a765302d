//! What the crates that connect to a database server agree on: its URL, its TLS, and how long a connection is kept.
//!
//! Nothing here knows the driver. With the feature `database`, a `ServerUrl` hands it a `Route` for each attempt to
//! connect.

#[cfg(feature = "database")]
mod connect;
mod lifetime;
#[cfg(feature = "database")]
mod relay;
#[cfg(feature = "database")]
mod server_url;
#[cfg(feature = "database")]
mod tls;
#[cfg(feature = "database")]
mod verifier;

#[cfg(feature = "database")]
pub use connect::{ConnectError, Route};
pub use lifetime::Lifetime;
#[cfg(feature = "database")]
pub use relay::Relay;
#[cfg(feature = "database")]
pub use server_url::{InvalidUrl, Protocol, ServerUrl};
