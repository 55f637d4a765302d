//! What drafts from OpenAPI documents and MCP servers have in common.

use std::net::IpAddr;

use connector_core::Flaws;
use connector_db::draft::looks_secret;
use url::Url;

use super::{
    request::{Header, Init, Origin, TenantIn, filled},
    target::Target,
};
use crate::{commands::print, failure::Failure, yaml};

const MAX_SUMMARY: usize = 100;

/// A tool's `tenant` key.
pub(super) fn tenant_key(tenant_in: &TenantIn) -> String {
    match tenant_in {
        TenantIn::Shared => yaml::comment("Every tenant gets the same answers.") + "tenant: shared\n",
        TenantIn::Sent { carrier, name } => format!("tenant: {{ {}: {} }}\n", carrier.key(), yaml::text(name)),
    }
}

/// The keys of a source at `url`, which stands under `key`.
pub(super) fn web_source(target: &Target, key: &str, url: &str, request: &Init) -> Result<String, Failure> {
    let query = url.split_once('?').map_or("", |(_, query)| query);
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        no_secret(&name, &value)?;
    }
    let mut text = format!("{key}: {}\n", yaml::scalar(url));
    if request.private || is_on_this_machine(&filled(url)?) {
        text += "network: private   # opens private addresses and plain http, to this origin alone\n";
    }
    if let Some(file) = &request.ca_file {
        text += &format!("ca_file: {}\n", yaml::scalar(&target.relative(file)?));
    }
    let mut headers = String::new();
    for Header(header) in &request.headers {
        let Some((name, value)) = header.split_once(':') else {
            return Err(Failure::wrong("--header is written 'Name: value'"));
        };
        no_secret(name, value)?;
        headers += &format!("{}: {}\n", yaml::scalar(name.trim()), yaml::scalar(value.trim()));
    }
    Ok(text + &yaml::section("headers", &headers))
}

fn is_on_this_machine(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

/// Keeps a secret out of a file that is meant to be committed.
pub(super) fn no_secret(name: &str, value: &str) -> Result<(), Failure> {
    if looks_secret(name) && !value.contains("${") {
        let name = yaml::line(name);
        return Err(Failure::wrong(format!(
            "{name} looks like a secret; give its value as '${{VARIABLE}}', in single quotes"
        )));
    }
    Ok(())
}

/// A whole config with one source.
pub(super) fn config(heading: &str, name: &str, source: &str, tools: &[String]) -> String {
    let heading = yaml::comment(&format!("Drafted by `porthole init`. {heading}"));
    let sources = yaml::section("sources", &yaml::section(name, source));
    format!("{heading}\n{sources}\n{}", yaml::section("tools", &tools.join("\n")))
}

/// An operation or a tool that could be drafted.
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) about: String,
}

/// Prints the entries that have all the words searched for, and then the options that come `next`.
pub(super) fn list(entries: &[Entry], request: &Init, next: &str) -> Result<(), Failure> {
    let search = request.search.as_deref().unwrap_or_default().to_lowercase();
    let mut count = 0;
    for Entry { name, about } in entries {
        let text = format!("{name} {about}").to_lowercase();
        if search.split_whitespace().all(|word| text.contains(word)) {
            let about = about.lines().next().unwrap_or_default();
            print(yaml::line(format!("{name:32}  {about:.MAX_SUMMARY$}").trim_end()))?;
            count += 1;
        }
    }
    print(format!(
        "\n{count} of {}. Narrow these with --search WORDS. To draft some, add:\n\n  {next}",
        entries.len()
    ))
}

/// The options that draft a tool from `origin`, beginning with `options`.
pub(super) fn drafting_options(options: &str, origin: Origin) -> String {
    format!("{options} --tenant-in {}|shared", origin.tenant_choices().join("|"))
}

/// The items that `--tool` names, each once. An item answers to any of its `names`, of which the first is offered.
pub(super) fn named<'a, T>(
    items: &'a [T],
    request: &Init,
    names: impl Fn(&'a T) -> Vec<&'a str>,
) -> Result<Vec<&'a T>, Failure> {
    let mut chosen: Vec<&T> = Vec::new();
    for wanted in &request.tools {
        let mut found = items.iter().filter(|item| names(item).contains(&wanted.as_str()));
        let problem = match (found.next(), found.next()) {
            (Some(item), None) => {
                chosen.retain(|other| !std::ptr::eq(*other, item));
                chosen.push(item);
                continue;
            }
            (Some(_), _) => format!("several operations are called {wanted}; name one by its path"),
            (None, _) => {
                let hint = Flaws::hint(wanted, items.iter().filter_map(|item| names(item).first().copied()));
                format!("{wanted} is not among what can be drafted; {hint}")
            }
        };
        return Err(Failure::wrong(yaml::line(&problem)));
    }
    Ok(chosen)
}
