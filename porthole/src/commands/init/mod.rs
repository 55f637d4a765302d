//! `init`: a commented draft of the config, from one source.
//!
//! A draft is loaded by the same code as any config before it is written, and nothing is ever overwritten.

mod database;
mod lists;
mod mcp;
mod openapi;
mod request;
mod tables;
mod target;
mod upstream;

use std::path::Path;

use connector_core::database::Scheme;
pub(crate) use request::Init;
use request::{filled, shell_word};
use serde_json::json;
use target::{Draft, Target};

use super::print;
use crate::{config::Listen, failure::Failure, yaml};

pub(crate) async fn init(file: &Path, request: &Init) -> Result<(), Failure> {
    let target = Target::new(file)?;
    if request.tenant_column.is_some() || !request.tools.is_empty() {
        target::vacant(file)?;
    }
    let Some(draft) = draft(&target, request).await? else {
        return Ok(());
    };
    target.write(&draft)?;
    print(format!("{}\n{}", draft.summary, next_steps(file, &draft, request)))
}

/// Gives `None` if the source's tools were only listed.
async fn draft(target: &Target, request: &Init) -> Result<Option<Draft>, Failure> {
    if !request.command.is_empty() {
        return mcp::from_command(target, request).await;
    }
    let source = request.source.as_deref().unwrap_or_default().trim();
    let filled = filled(source)?;
    let is_sqlite_file = [".db", ".sqlite", ".sqlite3"]
        .iter()
        .any(|ending| filled.ends_with(ending));
    match filled.split_once(':') {
        Some(("http" | "https", _)) => mcp::from_url(target, source, request).await,
        // A URL of an engine that is not known is refused as one, and not as a file that is missing.
        Some((_, rest)) if Scheme::of(&filled).is_some() || rest.contains("//") => {
            database::draft(target, source, request).await.map(Some)
        }
        _ if is_sqlite_file => database::draft(target, &format!("sqlite:{source}"), request)
            .await
            .map(Some),
        _ => openapi::draft(target, source, request),
    }
}

fn next_steps(file: &Path, draft: &Draft, request: &Init) -> String {
    let shown = file.display().to_string();
    let and_lock = if draft.lock.is_some() { " and porthole.lock" } else { "" };
    let config = if shown == "porthole.yaml" {
        String::new()
    } else {
        format!(" --config {}", shell_word(&shown))
    };
    let as_tenant = match &request.tenant {
        Some(tenant) => format!(" --tenant {}", shell_word(tenant.as_str())),
        None => String::new(),
    };
    let read_password = match draft.variable {
        Some(name) => format!("  read -rs {name} && export {name}   # type the password as the URL spells it\n"),
        None => String::new(),
    };
    let id = match (&draft.tenant_id, &request.tenant_column) {
        (Some(id), _) => yaml::line(id),
        (None, Some(column)) => yaml::line(&format!("a value of {column}")),
        (None, None) => "a tenant's id".into(),
    };
    let url = format!("http://{}/mcp", Listen::default().0);
    let server = json!({ "type": "http", "url": url, "headers": { "Authorization": "Bearer TOKEN" } });
    let client_config = json!({ "mcpServers": { "porthole": server } });
    format!(
        "Wrote {shown}{and_lock}. Read it through, then:\n\n{read_password}  porthole check{config}{as_tenant}\n  \
         porthole token{config} --tenant ID   # ID is {id}\n  porthole serve{config}\n\n\
         And paste this into an MCP client's config, with that token:\n\n  {client_config}"
    )
}
