//! The binary, run as its users run it.
#![cfg(test)]

mod clients;
mod commands;
mod config;
mod conformance;
mod consent;
mod console;
mod cors;
mod database_urls;
mod drills;
#[expect(dead_code, reason = "the test calls the example's app, and not its main")]
#[path = "../../examples/embedded.rs"]
mod embedded;
mod fixture;
mod generated;
mod https;
mod identity_providers;
mod init;
mod init_doubts;
mod init_tables;
mod init_upstreams;
mod inspection;
mod library;
mod manual;
mod operations;
mod packages;
mod programs;
mod protocol;
mod query;
mod released;
mod signing;
mod sources;
mod strict;
mod tables;
mod tls;
mod tokens;
mod upstreams;
