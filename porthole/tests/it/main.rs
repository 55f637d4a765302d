//! The binary, run as its users run it.
#![cfg(test)]

mod clients;
mod commands;
mod config;
mod conformance;
mod consent;
mod console;
mod drills;
mod fixture;
mod generated;
mod init;
mod init_doubts;
mod init_tables;
mod init_upstreams;
mod manual;
mod operations;
mod programs;
mod protocol;
mod query;
mod released;
mod sources;
mod tables;
mod tls;
mod tokens;
mod upstreams;
