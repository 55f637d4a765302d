//! `check`: the config against the live sources.

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use connector_core::{Caller, Keyring, Tool, random};
use connector_db::{Schema, Select};
use egress::Refusal;
use futures_util::future::join_all;
use indexmap::IndexSet;

use super::print;
use crate::{
    auth::Issuers,
    catalog::Catalog,
    config::{Config, Problems},
    failure::Failure,
    mcp,
    sources::{self, Loaded, Source},
};

/// Tokenizers make about one token of every four bytes of such JSON.
const BYTES_PER_TOKEN: usize = 4;

pub(crate) async fn check(file: &Path, caller: Option<&Caller>) -> Result<(), Failure> {
    // Nothing is sealed here, so no key has to be made or given.
    let ((config, mut problems), keys) = (Config::read(file)?, Keyring::ephemeral());
    let issuers = Issuers::new(&config, None, &mut problems);
    Catalog::new(&config, &keys, crate::app::public_url(&config, None)?, &mut problems);
    let loaded = Loaded::new(config, &keys, None, &mut problems);
    problems.or(())?;

    let (mut problems, mut warnings) = (loaded.config.problems(), IndexSet::new());
    let mut failures = databases(&loaded, &mut problems, &mut warnings).await;
    addresses(&loaded, &mut problems, &mut warnings).await;
    failures.extend(drift(&loaded, caller, &mut problems).await);
    failures.extend(issuers.check().await.into_iter().map(|line| format!("error: {line}")));
    failures.extend(problems.or(()).err().map(|failure| failure.to_string()));

    let mut tools = loaded.tools_now();
    loaded.close().await;
    tools.retain(|tool| !tool.is_withheld());
    tools.iter().try_for_each(|tool| print(describe(&loaded.config, tool)))?;
    warnings.iter().try_for_each(|warning| print(format!("warning: {}\n", warning.replace('\n', "\n    "))))?;
    if !failures.is_empty() {
        return Err(Failure::Failed(failures.join("\n")));
    }
    let tokens = mcp::listing(&tools).len().div_ceil(BYTES_PER_TOKEN);
    print(match tools.len() {
        0 => "0 tools.".into(),
        1 => format!("1 tool. The list costs a model about {tokens} tokens."),
        count => format!("{count} tools. The list costs a model about {tokens} tokens."),
    })
}

fn describe(config: &Config, tool: &Tool) -> String {
    let source = config.tools.get(tool.name()).map_or("", |settings| &settings.source);
    let scopes = if tool.scopes().is_empty() {
        String::new()
    } else {
        format!(", for tokens with {}", tool.scopes().join(" and "))
    };
    format!("{} reads {source}{scopes}:\n    {}\n", tool.name(), tool.summary().replace('\n', "\n    "))
}

async fn databases(loaded: &Loaded, problems: &mut Problems, warnings: &mut IndexSet<String>) -> Vec<String> {
    let mut failures = Vec::new();
    let schemas: Vec<Schema> = loaded.loaders.values().map(|loader| loader.database.schema()).collect();
    let attempts =
        join_all(loaded.loaders.values().zip(&schemas).map(|(loader, schema)| loader.make_all(schema))).await;
    for (((name, loader), schema), attempt) in loaded.loaders.iter().zip(&schemas).zip(attempts) {
        let (path, mut misfits) = (format!("sources.{name}.database"), loader.misfits());
        match attempt {
            Err(error) => problems.add(&path, format!("the database cannot be reached: {}", error.detail())),
            Ok(()) if !misfits.is_empty() => {
                failures.extend(loader.wanted.iter().filter_map(|wanted| misfits.remove(&wanted.name)));
            }
            Ok(()) => {
                let selects: Vec<&Select> = loader.wanted.iter().map(|wanted| &wanted.select).collect();
                for select in &selects {
                    let advice = schema.advice(select).await.map_err(|error| error.detail().to_owned());
                    warnings.extend(
                        problems.take(&path, advice).into_iter().flatten().map(|advice| format!("{name}: {advice}")),
                    );
                }
                warnings.extend(problems.take(&path, reader(name, schema, &selects).await).flatten());
            }
        }
    }
    failures
}

/// The password is new each time, so that pasting the SQL as it is leaves no account with a known one.
async fn reader(source: &str, schema: &Schema, selects: &[&Select]) -> Result<Option<String>, String> {
    // The start satisfies password policies that count kinds of characters.
    let password = format!("Ph_1{}", BASE64_STANDARD.encode(random::<18>()));
    let sql = schema.reader_sql(selects, &format!("porthole_{source}"), &password).await;
    let sql = sql.map_err(|error| error.detail().to_owned())?;
    Ok(sql.map(|sql| {
        format!("{source}: the account can write. Create one that can only read, and put it in the URL:\n{sql}")
    }))
}

/// Holds each HTTP source's addresses against its rules. No request is sent, since only its tools were reviewed.
async fn addresses(loaded: &Loaded, problems: &mut Problems, warnings: &mut IndexSet<String>) {
    for (name, settings) in &loaded.config.sources {
        let (Some(url), Some(Source::Http(_, client))) = (&settings.http, loaded.sources.get(name)) else { continue };
        match client.check_endpoint(&url.0.0.origin().ascii_serialization()).await {
            Ok(_) => {}
            Err(refusal @ Refusal::Unresolved) => drop(warnings.insert(format!("{name}: {refusal} from here"))),
            Err(refusal) => problems.add(&format!("sources.{name}.http"), refusal),
        }
    }
}

async fn drift(loaded: &Loaded, caller: Option<&Caller>, problems: &mut Problems) -> Vec<String> {
    let pinned = sources::read_lock(&loaded.config, problems).unwrap_or_default();
    let live = sources::live_definitions(&loaded.config, &loaded.sources, caller, problems).await;
    let drifted = pinned.changes(&live).into_iter().filter(|change| change.new.is_some() && change.is_drift());
    drifted
        .map(|change| {
            format!("error: a tool differs from porthole.lock; review this, then run `porthole lock`:\n{change}")
        })
        .collect()
}
