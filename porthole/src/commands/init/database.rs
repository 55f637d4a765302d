//! A draft from a database's schema.

use std::path::Path;

use connector_core::{
    Error,
    database::{Scheme, SqliteFile, password_places},
};
use connector_db::{
    Database, Query, SetupError,
    draft::{self, Places, Survey, Unclear, Wishes},
};

use super::{
    lists,
    request::{Init, Origin, shell_word},
    tables,
    target::{Draft, Secret, Target},
};
use crate::{
    commands::print,
    failure::Failure,
    sources::{Loaded, Source},
    yaml,
};

const PASSWORD: &str = "DATABASE_PASSWORD";
const MAX_CANDIDATES: usize = 10;
/// How many of the tables that have a candidate column are named.
const MAX_HOLDERS: usize = 5;
const HEADING: &str = "Drafted by `porthole init`. An agent may read the tables and columns below, as one tenant. Delete what a \
    tenant should not see, add `visible` rules where its users see different rows, and say in each description what a row is.";
const QUERY_TOOLS: &str = "query: { source: db, query: all }\ndescribe: { source: db, describe: query }\n";

pub(super) async fn draft(target: &Target, url: &str, request: &Init) -> Result<Draft, Failure> {
    request.refuse_other_options(Origin::Database)?;
    let (url, secret) = match Scheme::of(url) {
        Some(Scheme::Sqlite) => (from_config_s_folder(target, url)?, None),
        _ => without_password(url)?,
    };
    let head = format!(
        "{}\nsources:\n  db:\n    database: {}\n",
        yaml::comment(HEADING),
        yaml::scalar(&url)
    );
    let Some(Source::Database(database)) = target.load(&head, secret.as_ref())?.sources.swap_remove("db") else {
        return Err(Failure::wrong("this is no database URL"));
    };
    let draft = from_schema(target, &database, &head, secret.as_ref(), request).await;
    database.close().await;
    Ok(Draft {
        variable: secret.map(|secret| secret.variable),
        ..draft?
    })
}

/// A SQLite URL whose path starts from the working folder, as the config has to spell it.
fn from_config_s_folder(target: &Target, url: &str) -> Result<String, Failure> {
    let file = SqliteFile::parse(url, Path::new("")).map_err(Failure::wrong)?;
    if file.path().is_absolute() {
        return Ok(url.into());
    }
    Ok(format!("sqlite:{}", target.relative(&file.path().to_string_lossy())?))
}

/// The URL with a variable in place of its password, and that password as the URL spells it.
fn without_password(url: &str) -> Result<(String, Option<Secret>), Failure> {
    let is_variable = |text: &str| text.starts_with("${") && text.find('}') == Some(text.len() - 1);
    let mut places = password_places(url);
    places.retain(|place| !place.is_empty() && !is_variable(&url[place.clone()]));
    match places.as_slice() {
        [] => Ok((url.into(), None)),
        [place] => {
            let secret = Secret {
                variable: PASSWORD,
                value: url[place.clone()].into(),
            };
            let url = format!("{}${{{PASSWORD}}}{}", &url[..place.start], &url[place.end..]);
            Ok((url, Some(secret)))
        }
        _ => Err(Failure::wrong("the URL has two passwords")),
    }
}

async fn from_schema(
    target: &Target,
    database: &Database,
    head: &str,
    secret: Option<&Secret>,
    request: &Init,
) -> Result<Draft, Failure> {
    let survey = database.schema().survey().await.map_err(|error| unreachable(&error))?;
    if survey.is_empty() {
        return Err(Failure::failed(
            "the database has no tables that this account can read; if the URL names a schema, only that one counts",
        ));
    }
    let mut wishes = Wishes::default();
    wishes.tenant_column.clone_from(&request.tenant_column);
    wishes.tables.clone_from(&request.tables);
    wishes.shared.clone_from(&request.shared);
    wishes.is_placed = request.placed;
    // Each draft is checked against the database, as `check` would do it. Other tables may reach their tenant through one
    // that does not fit, so the draft is made again without it, until all fit.
    loop {
        let draft = survey.draft(&wishes).or_else(|unclear| explain(&survey, &unclear))?;
        if !request.tables.is_empty() && draft.tables.is_empty() && draft.unfit.is_empty() {
            return Err(Failure::wrong(
                "nothing leads from these tables to a tenant; if they are reference tables, use --shared",
            ));
        }
        let text = text(head, &draft, request.query);
        let loaded = target.load(&text, secret)?;
        let refused = refusals(&loaded, &draft).await;
        loaded.close().await;
        let refused = refused?;
        if refused.is_empty() {
            let tenant_id = draft
                .places
                .as_ref()
                .map(|places| format!("a tenant's id, such as {}", places.sample));
            return Ok(Draft {
                text,
                summary: summary(&draft),
                tenant_id,
                ..Draft::default()
            });
        }
        wishes.unfit.extend(refused);
    }
}

/// The tables of a draft that do not fit their database, each with the reason.
async fn refusals(loaded: &Loaded, draft: &draft::Draft) -> Result<Vec<(String, String)>, Failure> {
    if !has_tables(draft) {
        return Ok(Vec::new());
    }
    let Some(Source::Database(database)) = loaded.sources.get("db") else {
        return Ok(Vec::new());
    };
    let losses = match database.schema().query_report(&Query::all()).await {
        Ok(report) => report.losses,
        Err(SetupError::Unavailable(error)) => return Err(unreachable(&error)),
        Err(SetupError::Invalid(flaws)) => {
            return Err(Failure::failed(yaml::line(&format!(
                "the draft does not fit the database: {flaws}"
            ))));
        }
    };
    let mut refused = Vec::new();
    for (name, flaws) in losses {
        if let Some(table) = draft.tables.iter().find(|table| table.name == name)
            && let Some(flaw) = flaws.into_iter().next()
        {
            refused.push((table.found_as.clone(), flaw.message));
        }
    }
    Ok(refused)
}

fn has_tables(draft: &draft::Draft) -> bool {
    draft
        .tables
        .iter()
        .any(|table| table.is_sure() && !table.columns.is_empty())
}

fn unreachable(error: &Error) -> Failure {
    Failure::failed(format!("the database cannot be reached: {}", error.detail()))
}

/// Where the tenant column is the trouble, prints the columns that may be it. It always fails.
fn explain<T>(survey: &Survey, unclear: &Unclear) -> Result<T, Failure> {
    let candidates = survey.candidates();
    if matches!(unclear, Unclear::TenantColumn(_)) && !candidates.is_empty() {
        print("Columns that may hold the tenant, the likeliest first:\n")?;
        for (column, holders) in candidates.iter().take(MAX_CANDIDATES) {
            let more = if holders.len() > MAX_HOLDERS {
                format!(" and {} more", holders.len() - MAX_HOLDERS)
            } else {
                String::new()
            };
            let holders = holders[..holders.len().min(MAX_HOLDERS)].join(", ");
            print(yaml::line(&format!(
                "  --tenant-column {:20} in {holders}{more}",
                shell_word(column)
            )))?;
        }
        print("")?;
    }
    Err(Failure::wrong(yaml::line(&unclear.to_string())))
}

fn text(head: &str, draft: &draft::Draft, has_query: bool) -> String {
    let (sure, doubtful): (Vec<_>, Vec<_>) = draft.tables.iter().partition(|table| table.is_sure());
    let entries: Vec<String> = sure.into_iter().chain(doubtful).map(tables::entry).collect();
    let source =
        draft.places.as_ref().map(placement).unwrap_or_default() + &yaml::section("tables", &entries.join("\n"));
    let tools = if !has_query {
        lists::tools(draft)
    } else if has_tables(draft) {
        QUERY_TOOLS.into()
    } else {
        yaml::prefixed("# ", QUERY_TOOLS)
    };
    let mut parts = vec![
        head.to_owned() + &yaml::prefixed("    ", &source),
        yaml::section("tools", &tools),
    ];
    for (name, why) in &draft.unfit {
        parts.push(yaml::comment(&format!("{name} is not exposed: {why}")));
    }
    if !draft.without_way.is_empty() {
        let why = "Not exposed, as nothing leads from them to a tenant. They may hold the data of all tenants. \
                   Only one that holds nobody's, as a list of countries does, is for --shared:";
        parts.push(yaml::comment(why) + &yaml::comment(&draft.without_way.join(", ")));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn placement(places: &Places) -> String {
    let mut keys = vec![
        format!("schema: {}", yaml::text(&places.schema)),
        format!("sample: {}", yaml::text(&places.sample)),
    ];
    let mut note = format!(
        "{} schemas have the same tables, so each is taken for one tenant's. Delete any table whose rows the \
         application keeps in the default schema instead.",
        places.count
    );
    if let Some(directory) = &places.directory {
        keys.push(format!(
            "directory: {{ table: {}, key: {} }}",
            yaml::text(&directory.table),
            yaml::text(&directory.key)
        ));
        note += " A tenant's id is the name of its schema, and must be in the directory.";
    }
    yaml::comment(&note) + &yaml::map("placement", keys)
}

fn summary(draft: &draft::Draft) -> String {
    let readable = draft.tables.iter().filter(|table| !table.columns.is_empty());
    let mut sure = Vec::new();
    let mut doubtful = Vec::new();
    for table in readable {
        if table.is_sure() {
            sure.push(table.name.as_str());
        } else {
            doubtful.push(table.name.as_str());
        }
    }
    let unfit = draft.unfit.iter().map(|(name, _)| name.as_str()).collect();
    let without_way = draft.without_way.iter().map(String::as_str).collect();

    let line = |title: &str, names: &[&str]| format!("{title} ({}): {}\n", names.len(), yaml::line(&names.join(", ")));
    let mut summary = line("Tables", &sure);
    for (title, names) in [
        ("Drafted as comments, for you to decide", doubtful),
        ("Not exposed, for a reason that the draft gives", unfit),
        ("Not exposed, with no way to a tenant", without_way),
    ] {
        if !names.is_empty() {
            summary += &line(title, &names);
        }
    }
    summary
}
