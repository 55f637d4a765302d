//! A draft from a database's schema.

use std::collections::BTreeMap;

use connector_core::{Error, Flaws};
use connector_db::{Database, Schema, SetupError, Table};

use super::{
    Draft, Init, Target,
    columns::Columns,
    names::Names,
    print, shell_word,
    ways::{self, Tables, Verdict, Way, Ways},
    yaml,
};
use crate::{failure::Failure, sources::Source, sources::Wanted};

const PASSWORD: &str = "DATABASE_PASSWORD";
const MAX_CANDIDATES: usize = 10;
const HEADING: &str = "Drafted by `porthole init`. Each tool below is a read that an agent may make as one tenant. Delete the \
    tools and columns that a tenant should not see, and say in each description what the rows mean.";

pub(super) async fn draft(target: &Target, url: &str, request: &Init) -> Result<Draft, Failure> {
    request.only("tenant-column", "a database")?;
    let (url, password) = match url.strip_prefix("sqlite://").or(url.strip_prefix("sqlite:")) {
        Some(file) if !file.is_empty() && !file.starts_with(':') => {
            (format!("sqlite:{}", target.relative(file)?), None)
        }
        _ => without_password(url)?,
    };
    let secret = password.map(|password| (PASSWORD, password));
    let head = format!("{}\nsources:\n  db:\n    database: {}\n", yaml::comment(HEADING), yaml::scalar(&url));
    let Some(Source::Database(database)) = target.load(&head, secret.as_ref())?.sources.swap_remove("db") else {
        return Err(Failure::wrong("this is no database URL"));
    };
    let draft = from_schema(target, &database, &head, secret.as_ref(), request.tenant_column.as_deref()).await;
    database.close().await;
    Ok(Draft { variable: secret.map(|(name, _)| name), ..draft? })
}

/// The URL with a variable in place of its password, and that password as the URL spells it.
fn without_password(url: &str) -> Result<(String, Option<String>), Failure> {
    let before_query = url.split('?').next().unwrap_or_default();
    let in_authority = before_query.rsplit_once('@').and_then(|(user, _)| {
        let start = user.find("://")? + "://".len();
        Some(start + user[start..].find(':')? + 1..user.len())
    });
    let in_query = ["?password=", "&password="].iter().flat_map(|name| url.match_indices(name)).map(|(at, name)| {
        let start = at + name.len();
        start..url[start..].find('&').map_or(url.len(), |length| start + length)
    });
    let is_variable = |text: &str| text.starts_with("${") && text.find('}') == Some(text.len() - 1);
    let mut places =
        in_authority.into_iter().chain(in_query).filter(|at| !at.is_empty() && !is_variable(&url[at.clone()]));
    match (places.next(), places.next()) {
        (None, _) => Ok((url.into(), None)),
        (Some(at), None) => {
            Ok((format!("{}${{{PASSWORD}}}{}", &url[..at.start], &url[at.end..]), Some(url[at].into())))
        }
        _ => Err(Failure::wrong("the URL has two passwords")),
    }
}

async fn from_schema(
    target: &Target,
    database: &Database,
    head: &str,
    secret: Option<&(&str, String)>,
    column: Option<&str>,
) -> Result<Draft, Failure> {
    let schema = database.schema();
    let (tables, mut unfit) = read(&schema).await?;
    let ways = Ways::new(&tables, tenant_column(&tables, column)?);

    // The database has the last word on each tool, as it has in `check`.
    let (first, mut refused) = (Layout::new(&tables, &ways, &unfit), Vec::new());
    let loaded = target.load(&first.text(head), secret)?;
    for Wanted { name: tool, read, .. } in loaded.loaders.values().flat_map(|loader| &loader.wanted) {
        let Some(select) = read.select() else { continue };
        match schema.tool(tool, "A draft.", select).await {
            Ok(_) => {}
            Err(SetupError::Unavailable(error)) => return Err(unreachable(&error)),
            Err(SetupError::Invalid(flaws)) => {
                refused.extend(first.exposed.get(tool).map(|table| (table.to_string(), flaws.to_string())));
            }
        }
    }
    unfit.extend(refused);
    let layout = Layout::new(&tables, &ways, &unfit);
    Ok(Draft { text: layout.text(head), summary: layout.summary(), ..Draft::default() })
}

/// Every table, and why the rest cannot be read. One broken view does not take the others with it.
async fn read(schema: &Schema) -> Result<(Tables, BTreeMap<String, String>), Failure> {
    let (mut tables, mut unfit) = (Tables::new(), BTreeMap::new());
    for name in schema.names().await.map_err(|error| unreachable(&error))? {
        match schema.table(&name).await.map_err(SetupError::from) {
            Ok(Some(table)) => drop(tables.insert(name, table)),
            Ok(None) => drop(unfit.insert(name, "its columns cannot be read".into())),
            Err(SetupError::Invalid(flaws)) => drop(unfit.insert(name, flaws.to_string())),
            Err(SetupError::Unavailable(error)) => return Err(unreachable(&error)),
        }
    }
    if tables.is_empty() {
        return Err(Failure::failed("the database has no tables that this account can read"));
    }
    Ok((tables, unfit))
}

fn unreachable(error: &Error) -> Failure {
    Failure::failed(format!("the database cannot be reached: {}", error.detail()))
}

/// The column that was asked for, if it can be the tenant's. Otherwise, prints those that can.
fn tenant_column<'a>(tables: &Tables, wanted: Option<&'a str>) -> Result<&'a str, Failure> {
    let all = || tables.values().flat_map(|table| &table.columns).map(|column| column.name.as_str());
    let problem = match wanted.map(|wanted| (wanted, all().filter(|name| name.eq_ignore_ascii_case(wanted)).count())) {
        None => "name the column that holds the tenant's id with --tenant-column".into(),
        Some((wanted, 0)) => format!("no table has a column {wanted}; {}", Flaws::hint(wanted, all())),
        Some((wanted, 2..)) if wanted.eq_ignore_ascii_case("id") => {
            format!("{wanted} means something else in each table; name the column that points at the tenant")
        }
        Some((wanted, _)) => return Ok(wanted),
    };
    let candidates = ways::candidates(tables);
    if !candidates.is_empty() {
        print("Columns that may hold the tenant, the likeliest first:\n")?;
        for (column, holders) in candidates.iter().take(MAX_CANDIDATES) {
            let more = if holders.len() > 5 { format!(" and {} more", holders.len() - 5) } else { String::new() };
            let holders = holders[..holders.len().min(5)].join(", ");
            print(yaml::line(&format!("  --tenant-column {:20} in {holders}{more}", shell_word(column))))?;
        }
        print("")?;
    }
    Err(Failure::wrong(yaml::line(&problem)))
}

/// Where each table stands in the draft.
#[derive(Default)]
struct Layout<'a> {
    /// The table of each tool.
    exposed: BTreeMap<String, &'a str>,
    tools: Vec<String>,
    /// Tables that are drafted as comments, with these.
    doubtful: Vec<(&'a str, String)>,
    unfit: Vec<(&'a str, &'a str)>,
    without_way: Vec<&'a str>,
}

impl<'a> Layout<'a> {
    fn new(tables: &'a Tables, ways: &Ways<'a>, unfit: &'a BTreeMap<String, String>) -> Self {
        let unfit_ones = unfit.iter().map(|(name, why)| (name.as_str(), why.as_str())).collect();
        let (mut layout, mut names) = (Self { unfit: unfit_ones, ..Self::default() }, Names::default());
        for (name, table) in tables.iter().filter(|(name, _)| !unfit.contains_key(*name)) {
            let columns = Columns::new(table, ways.own(table).map(|column| column.name.as_str()), tables);
            let mut tool = |tenant: String, more: &str| {
                let (description, table) = (yaml::text(&columns.description()), yaml::text(name));
                let body =
                    format!("source: db\ndescription: {description}\ntable: {table}\n{tenant}{}{more}", columns.keys());
                let tool = names.give(&format!("list {name}"), "list");
                (yaml::section(&tool, &body), tool)
            };
            match ways.verdict(name, table) {
                Verdict::NoWay => layout.without_way.push(name),
                _ if columns.shown.is_empty() => {
                    layout.unfit.push((name, "all its columns are binary, are vectors or look secret"))
                }
                Verdict::Sure(way) => {
                    let (text, tool) = tool(caveats(table, &way) + &tenant(&way), &columns.lookups(name, ways, tables));
                    layout.tools.push(text);
                    layout.exposed.insert(tool, name);
                }
                Verdict::Doubtful { choices, reason, unusable } => {
                    // With several, each stays a comment once the tool is uncommented, so that one has to be chosen.
                    let choose = "uncomment the tool, and then the one `tenant` that says whose a row is";
                    let (prefix, advice) = match (choices.len(), unusable.join(" or ")) {
                        (1, other) if other.is_empty() => ("", "If this is right, uncomment it.".into()),
                        (_, other) if other.is_empty() => ("# ", format!("To expose it, {choose}.")),
                        (_, other) => (
                            "# ",
                            format!(
                                "If {other} says whose a row is, it needs a view that has the tenant column, and what \
                                 is below would leak. Only otherwise, {choose}."
                            ),
                        ),
                    };
                    let (text, _) = tool(yaml::prefixed(prefix, &choices.iter().map(tenant).collect::<String>()), "");
                    let why = yaml::comment(&format!("{name} is not exposed: {reason}. {advice}"));
                    layout.doubtful.push((name, why + &yaml::prefixed("# ", &text)));
                }
            }
        }
        layout
    }

    fn text(&self, head: &str) -> String {
        let tools: Vec<&str> =
            self.tools.iter().chain(self.doubtful.iter().map(|(_, text)| text)).map(String::as_str).collect();
        let mut parts = vec![head.to_owned(), yaml::section("tools", &tools.join("\n"))];
        parts.extend(self.unfit.iter().map(|(name, why)| yaml::comment(&format!("{name} is not exposed: {why}"))));
        if !self.without_way.is_empty() {
            let why = "Not exposed, as they neither have the tenant column nor one foreign key to a unique key of a table that has it:";
            parts.push(yaml::comment(why) + &yaml::comment(&self.without_way.join(", ")));
        }
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    fn summary(&self) -> String {
        let groups: [(&str, Vec<&str>); 4] = [
            ("Tools", self.exposed.keys().map(String::as_str).collect()),
            ("Drafted as comments, for you to decide", self.doubtful.iter().map(|(name, _)| *name).collect()),
            ("Not exposed, for a reason that the draft gives", self.unfit.iter().map(|(name, _)| *name).collect()),
            ("Not exposed, with no way to a tenant", self.without_way.clone()),
        ];
        let filled = groups.iter().enumerate().filter(|(place, (_, names))| *place == 0 || !names.is_empty());
        filled
            .map(|(_, (title, names))| format!("{title} ({}): {}\n", names.len(), yaml::line(&names.join(", "))))
            .collect()
    }
}

fn tenant(way: &Way<'_>) -> String {
    match *way {
        Way::Column("shared") => "tenant: { column: shared }\n".into(),
        Way::Column(column) => format!("tenant: {}\n", yaml::text(column)),
        Way::Parent(link, column) => {
            let [through, table, key, column] = [&link.column, &link.table, &link.key, column].map(yaml::text);
            format!("tenant: {{ through: {through}, table: {table}, key: {key}, column: {column} }}\n")
        }
    }
}

fn caveats(table: &Table, way: &Way<'_>) -> String {
    match way {
        _ if table.is_view => {
            yaml::comment("A view: check that it joins in no other tenant's data and renames no secret.")
        }
        Way::Parent(key, _) if table.column(&key.column).is_some_and(|column| column.nullable) => {
            yaml::comment(&format!("A row whose {} is NULL is shown to nobody.", key.column))
        }
        _ => String::new(),
    }
}
