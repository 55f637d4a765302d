//! A draft from the named tools of an MCP server, with their lock.

use std::path::Path;

use connector_core::Caller;
use connector_mcp::{Client, Definition, Exposure, Lockfile, Tenancy};

use super::{
    request::{Carrier, Init, Origin, TenantIn, filled},
    target::{Draft, Target},
    upstream::{self, Entry},
};
use crate::{
    failure::Failure,
    names::Names,
    sources::{self, Source},
    yaml,
};

const NAME: &str = "upstream";
const HEADING: &str = "Check that each tool only reads, and heeds the tenant that it is sent. What the model is told of \
    them is pinned in porthole.lock: read that too, and commit both.";

pub(super) async fn from_url(target: &Target, url: &str, request: &Init) -> Result<Option<Draft>, Failure> {
    if [".json", ".yaml", ".yml"].iter().any(|ending| url.ends_with(ending)) {
        return Err(Failure::wrong(
            "save an OpenAPI document beside the config, where it is reviewed, and name that file",
        ));
    }
    request.refuse_other_options(Origin::McpUrl)?;
    let source = upstream::web_source(target, "mcp", url, request)?;
    draft(target, &source, Origin::McpUrl, request).await
}

pub(super) async fn from_command(target: &Target, request: &Init) -> Result<Option<Draft>, Failure> {
    request.refuse_other_options(Origin::McpCommand)?;
    let mut words = Vec::new();
    for (place, word) in request.command.iter().enumerate() {
        if let Some((name, value)) = word.split_once('=') {
            upstream::no_secret(name, value)?;
        } else if let Some(value) = request.command.get(place + 1)
            && word.starts_with("--")
            && !value.starts_with('-')
        {
            upstream::no_secret(word, value)?;
        }
        // The program runs in the config's folder, so paths are written as seen from there.
        let is_path = if place == 0 {
            word.contains('/')
        } else {
            Path::new(&filled(word)?).is_file()
        };
        let word = if is_path { target.relative(word)? } else { word.clone() };
        words.push(yaml::scalar(&word));
    }
    let mut env = String::new();
    for name in &request.env {
        if name.contains('=') {
            return Err(Failure::wrong(
                "--env takes only the name of a variable, which is then read from the environment",
            ));
        }
        let variable = format!("${{{name}}}");
        env += &format!("{}: {}\n", yaml::scalar(name), yaml::scalar(&variable));
    }
    let source = format!("command: [{}]\n{}", words.join(", "), yaml::section("env", &env));
    draft(target, &source, Origin::McpCommand, request).await
}

/// `source` holds the source's keys as YAML.
async fn draft(target: &Target, source: &str, origin: Origin, request: &Init) -> Result<Option<Draft>, Failure> {
    let tenant_in = if request.tools.is_empty() && request.tenant_in.is_none() {
        // The tools are only listed, and no tenant is sent for that.
        &TenantIn::Shared
    } else {
        request.tenant_in(origin)?
    };
    let mut loaded = target.load(&upstream::config(HEADING, NAME, source, &[]), None)?;
    let Some(Source::Mcp(client)) = loaded.sources.swap_remove(NAME) else {
        return Err(Failure::wrong("this is no MCP server"));
    };
    let caller = request.tenant.clone().map(Caller::new);
    let draft = match sources::discover(&client, caller.as_ref(), tenancy(tenant_in)).await {
        Err(why) => Err(Failure::failed(format!("the MCP server: {why}"))),
        Ok(listed) if request.tools.is_empty() => list(&listed, origin, request).map(|()| None),
        Ok(listed) => pin(&client, &listed, source, tenant_in, request).map(Some),
    };
    client.close().await;
    draft
}

fn list(listed: &[Definition], origin: Origin, request: &Init) -> Result<(), Failure> {
    let entry = |tool: &Definition| Entry {
        name: tool.name.clone(),
        about: format!("({}) {}", claim(tool), tool.description.trim()),
    };
    let entries: Vec<_> = listed.iter().map(entry).collect();
    upstream::list(&entries, request, &upstream::drafting_options("--tool NAME", origin))
}

fn pin(
    client: &Client,
    listed: &[Definition],
    source: &str,
    tenant_in: &TenantIn,
    request: &Init,
) -> Result<Draft, Failure> {
    let mut names = Names::default();
    let mut lock = Lockfile::default();
    let mut tools = Vec::new();
    for definition in upstream::named(listed, request, |tool| vec![tool.name.as_str()])? {
        let name = names.give(&definition.name, "tool");
        if let Err(error) = client.tool(definition, Exposure::new(&name, tenancy(tenant_in))) {
            return Err(Failure::wrong(yaml::line(&format!("{}: {error}", definition.name))));
        }
        let mut keys = yaml::comment(&format!("By the server's own account: {}.", claim(definition)));
        keys += &format!("source: {NAME}\nremote: {}\n", yaml::text(&definition.name));
        keys += &upstream::tenant_key(tenant_in);
        tools.push(yaml::section(&yaml::scalar(&name), &keys));
        lock.insert(NAME, definition.clone());
    }
    let summary = Lockfile::default()
        .changes(&lock)
        .iter()
        .map(ToString::to_string)
        .collect();
    Ok(Draft {
        text: upstream::config(HEADING, NAME, source, &tools),
        lock: Some(lock),
        summary,
        ..Draft::default()
    })
}

fn tenancy(tenant_in: &TenantIn) -> Tenancy {
    match tenant_in {
        TenantIn::Shared => Tenancy::Shared,
        TenantIn::Sent {
            carrier: Carrier::Header,
            name,
        } => Tenancy::Header(name.clone()),
        // `Init::tenant_in` lets an MCP server have no other carrier.
        TenantIn::Sent { name, .. } => Tenancy::Argument(name.clone()),
    }
}

fn claim(tool: &Definition) -> &'static str {
    if tool.read_only_hint == Some(true) {
        "read-only"
    } else {
        "may write"
    }
}
