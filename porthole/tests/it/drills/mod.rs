//! The server under load and faults.

mod audit;
mod clients;
mod crashes;
pub(crate) mod load;
mod memory;
mod migrations;
mod neighbours;
mod reload;
mod sqlite;
mod upstreams;
