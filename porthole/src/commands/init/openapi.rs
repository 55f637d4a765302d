//! A draft from the named operations of an OpenAPI document.

use std::io;

use connector_openapi::{Document, Operation, Place};

use super::{
    request::{Carrier, Init, Origin, TenantIn, filled},
    target::{Draft, Target},
    upstream::{self, Entry},
};
use crate::{commands::print, failure::Failure, names::Names, yaml};

const HEADING: &str = "Check that each operation only reads, and that the API answers with nothing but the data of \
    the tenant that it is sent, whatever the other parameters are.";

pub(super) fn draft(target: &Target, file: &str, request: &Init) -> Result<Option<Draft>, Failure> {
    // The text is not repeated: it may be a connection string with a password.
    let document = Document::read(filled(file)?).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Failure::wrong(
            "SOURCE is no file, and no URL that starts with sqlite:, postgres://, mysql:// or https://. \
             The command of an MCP server goes after --",
        ),
        _ => Failure::wrong(format!("SOURCE cannot be read as an OpenAPI document: {error}")),
    })?;
    request.refuse_other_options(Origin::OpenApi)?;
    // An operation behind such a reference is missing from the list, and this says why.
    for refusal in document.refused_references() {
        print(format!("warning: {}", yaml::line(refusal)))?;
    }
    let operations = document.operations();
    if request.tools.is_empty() {
        let entries: Vec<_> = operations.iter().map(entry).collect();
        let next = upstream::drafting_options("--tool NAME --base-url URL", Origin::OpenApi);
        upstream::list(&entries, request, &next)?;
        return Ok(None);
    }
    let chosen = upstream::named(&operations, request, |each| {
        each.id.iter().chain([&each.path]).map(String::as_str).collect()
    })?;
    let tenant_in = request.tenant_in(Origin::OpenApi)?;
    let url = request.base_url.as_deref().ok_or(Failure::wrong(
        "give the API's URL with --base-url. It is never taken from the document, since your credentials go there",
    ))?;
    let source = upstream::web_source(target, "http", url, request)?;
    let source = format!("{source}openapi: {}\n", yaml::scalar(&target.relative(file)?));

    let mut taken = Names::default();
    let mut names = Vec::new();
    let mut tools = Vec::new();
    for operation in chosen {
        let name = match &operation.id {
            Some(id) => taken.give(id, "get"),
            None => taken.give(&format!("get {}", operation.path), "get"),
        };
        tools.push(yaml::section(&yaml::scalar(&name), &keys(operation, tenant_in)));
        names.push(name);
    }
    let text = upstream::config(HEADING, "api", &source, &tools);
    target.load(&text, None)?;
    Ok(Some(Draft {
        text,
        summary: format!("Tools ({}): {}\n", names.len(), names.join(", ")),
        ..Draft::default()
    }))
}

fn entry(operation: &Operation) -> Entry {
    let Operation { id, path, summary, .. } = operation;
    Entry {
        name: id.as_ref().unwrap_or(path).clone(),
        about: format!("GET {path}  {summary}"),
    }
}

/// An optional parameter is left to the user, since it may widen the answer, as `all_accounts` would.
fn keys(operation: &Operation, tenant_in: &TenantIn) -> String {
    let mut required = Vec::new();
    let mut optional = Vec::new();
    for parameter in &operation.parameters {
        let name = parameter.name.as_str();
        let is_for_model = match parameter.place {
            Place::Path => !tenant_in.is(Carrier::Path, name),
            Place::Query => !tenant_in.is(Carrier::Query, name),
            _ => false,
        };
        if is_for_model && parameter.required {
            required.push(name);
        } else if is_for_model {
            optional.push(name);
        }
    }
    let mut text = String::new();
    if !operation.summary.is_empty() {
        text += &yaml::comment(&operation.summary);
    }
    text += "source: api\n";
    if let Some(id) = &operation.id {
        text += &format!("operation: {}\n", yaml::text(id));
    }
    text += &format!("path: {}\n", yaml::text(&operation.path));
    text += &upstream::tenant_key(tenant_in);
    text += &yaml::list("params", required);
    if !optional.is_empty() {
        text += &yaml::comment(&format!(
            "Add those that the model may set too: {}",
            optional.join(", ")
        ));
    }
    text
}
