//! Database sources. Their tools need the live schema, so they come once the database answers.

use connector_core::{Flaws, Keyring, Limits};
use connector_db::{Aggregate, Database, Filter, Lookup, LookupTenant, Operator, Query, Select, Tenancy};

use super::{
    draft::Draft,
    read::{Read, Wanted},
    source::Source,
    tables,
};
use crate::config::{
    self, Config, DatabaseSource, DescribeTool, Either, FixedTool, Given, Parsed, QueryTool, TenantForm, Where,
};

pub(super) fn open(
    config: &Config,
    settings: &DatabaseSource,
    limits: Limits,
    keys: &Keyring,
    path: &str,
    flaws: &mut Flaws,
) -> Option<Source> {
    let mut builder = Database::builder(&settings.database)
        .relative_to(&config.folder)
        .limits(limits)
        .keys(keys);
    for (name, Given(value)) in &settings.session {
        builder = builder.session(name, value.clone());
    }
    if let Some(connections) = settings.max_connections {
        builder = builder.max_connections(connections);
    }
    if let Some(Given(zone)) = &settings.timezone {
        builder = builder.timezone(zone.clone());
    }
    if let Some(placement) = &settings.placement {
        builder = builder.placement(tables::placement(placement));
    }
    let flaws_before = flaws.len();
    builder = builder.tables(tables::tables(settings, path, flaws));
    flaws.add_below(path, builder.flaws());
    if flaws.len() > flaws_before {
        return None;
    }
    let database = flaws.take(&format!("{path}.database"), builder.build())?;
    Some(Source::Database(database))
}

/// What a database's tool reads.
pub(super) fn read(draft: &Draft<'_>, tool: &config::Tool, flaws: &mut Flaws) -> Option<Read> {
    if draft.limits.max_bytes() > Limits::DEFAULT_BYTES {
        flaws.add(
            &draft.key("max_bytes"),
            "a database tool's result is at most 32,000 bytes",
        );
    }
    match tool {
        config::Tool::Fixed(tool) => Some(Read::Fixed(Box::new(select(draft, tool, flaws)?))),
        config::Tool::Query(tool) => {
            let mut query = query(tool).limits(draft.limits);
            if let Some(name) = describer(draft, tool) {
                query = query.described_by(name);
            }
            Some(Read::Query(query))
        }
        config::Tool::Describe(tool) => {
            let described = described(draft, tool, flaws)?;
            Some(Read::Describe(
                query(described).asked_with(&tool.describe).limits(draft.limits),
            ))
        }
        config::Tool::Http(_) | config::Tool::Mcp(_) => None,
    }
}

fn query(tool: &QueryTool) -> Query {
    let query = match tool.query.as_slice() {
        [word] if word == "all" => Query::all(),
        tables => Query::of(tables),
    };
    match tool.limit {
        Some(limit) => query.limit(limit),
        None => query,
    }
}

/// The name of the first tool that describes this query tool.
fn describer<'a>(draft: &Draft<'a>, query: &QueryTool) -> Option<&'a str> {
    for (name, tool) in &draft.config.tools {
        if let config::Tool::Describe(tool) = tool
            && tool.source == query.source
            && tool.describe == draft.name
        {
            return Some(name);
        }
    }
    None
}

/// The query tool that this tool describes.
fn described<'a>(draft: &Draft<'a>, tool: &DescribeTool, flaws: &mut Flaws) -> Option<&'a QueryTool> {
    let wanted = &tool.describe;
    let mut others = Vec::new();
    for (name, other) in &draft.config.tools {
        if let config::Tool::Query(query) = other
            && query.source == tool.source
        {
            if name == wanted {
                return Some(query);
            }
            others.push(name.as_str());
        }
    }
    if !draft.config.is_incomplete(&format!("tools.{wanted}")) {
        let hint = Flaws::hint(wanted, others);
        flaws.add(
            &draft.key("describe"),
            format!("this source has no query tool {wanted}; {hint}"),
        );
    }
    None
}

fn select(draft: &Draft<'_>, tool: &FixedTool, flaws: &mut Flaws) -> Option<Select> {
    let mut select = scoped(draft, tool, flaws)?
        .columns(&tool.columns)
        .key(&tool.key)
        .limits(draft.limits)
        .limit(tool.limit.unwrap_or(Select::DEFAULT_LIMIT));
    for (name, given) in &tool.filters {
        select = select.filter(filter(name, given));
    }
    for (column, Where(condition)) in &tool.conditions {
        select = select.condition(column, condition.clone());
    }
    for order in &tool.order_by {
        select = select.order_by(order.as_str().into());
    }
    for (column, characters) in &tool.truncate {
        select = select.truncate(column, *characters);
    }
    match &tool.totals {
        None => {}
        Some(Either::Short(names)) => {
            for name in names {
                select = select.total(name, Aggregate::Expression(name.clone()));
            }
        }
        Some(Either::Long(named)) => {
            for (name, total) in named {
                select = select.total(name, tables::total(total));
            }
        }
    }
    for group in &tool.group_by {
        select = select.group_by(group.as_str().into());
    }
    for (name, given) in &tool.lookups {
        select = select.lookup(lookup(name, given));
    }
    flaws.add_below(&draft.path, select.flaws());
    Some(select)
}

/// A read of the tool's table, scoped by the tool's `tenant` or else by the rules that are declared for that table.
fn scoped(draft: &Draft<'_>, tool: &FixedTool, flaws: &mut Flaws) -> Option<Select> {
    let description = draft.required("description", tool.description.as_deref(), flaws);
    let table = draft.required("table", tool.table.as_deref(), flaws);
    let select = match &tool.tenant {
        Some(tenant) => {
            let source = draft.config.sources.get(&tool.source)?.as_database()?;
            let tenancy = flaws.take(&draft.key("tenant"), tenancy(tenant, source))?;
            Select::new(table?, tenancy)
        }
        None => Select::of(table?),
    };
    description.and(Some(select))
}

fn tenancy(given: &Either<String, config::Tenant>, source: &DatabaseSource) -> Result<Tenancy, &'static str> {
    match given {
        Either::Short(word) if word == "shared" => Err("a database tool cannot be shared; name the tenant column"),
        Either::Short(word) if word == "placed" && source.placement.is_some() => Ok(Tenancy::Placed),
        Either::Short(column) => Ok(Tenancy::Column(column.clone())),
        Either::Long(tenant) => match tenant.form() {
            Some(TenantForm::Column(column)) => Ok(Tenancy::Column(column)),
            Some(TenantForm::Parent(parent)) => Ok(parent.into()),
            _ => Err("expected the tenant column, or a parent with all of `through`, `table`, `key` and `column`"),
        },
    }
}

fn filter(name: &str, given: &Either<String, config::Filter>) -> Filter {
    let given = match given {
        Either::Short(column) => return Filter::new(name, column, Operator::Equal),
        Either::Long(given) => given,
    };
    let operator = match given.op {
        Some(Parsed(operator)) => operator,
        None => Operator::Equal,
    };
    let column = given.column.as_deref().unwrap_or_default();
    let filter = Filter::new(name, column, operator).required(given.required);
    match &given.description {
        Some(description) => filter.description(description),
        None => filter,
    }
}

fn lookup(name: &str, given: &config::Lookup) -> Lookup {
    let tenant = match given.tenant.as_str() {
        "shared" => LookupTenant::SharedByAllTenants,
        column => LookupTenant::Column(column.into()),
    };
    Lookup {
        name: name.into(),
        through: given.through.clone(),
        table: given.table.clone(),
        key: given.key.clone(),
        column: given.column.clone(),
        tenant,
    }
}

/// Notes the flaws that show only when a database's tools are compared with each other and with its declared tables.
pub(super) fn review(database: &Database, wanted: &[Wanted], flaws: &mut Flaws) {
    let all: Vec<&Select> = wanted.iter().filter_map(|wanted| wanted.read.select()).collect();
    for Wanted { name, read, .. } in wanted {
        let found = match read {
            Read::Fixed(select) => database.tables().flaws_of(select, &all),
            Read::Query(query) => query.flaws(database.tables()),
            Read::Describe(_) => continue,
        };
        flaws.add_below(&format!("tools.{name}"), found);
    }
}
