//! A [`Select`] that has been checked against the schema, and the tool that runs it.

mod guard;
mod query;
mod resolve;
mod summary;
mod totals;

use std::sync::Arc;

use connector_core::{Call, CallerField, Error, ErrorKind, Handler, Limits, Tool, async_trait, schema};
use serde_json::{Map, Value, json};

use crate::{
    Database, Filter, Kind, Schema, Select, SetupError, argument,
    engine::{Fault, Job, Locks, Witness},
    page::{Page, open_cursor, seal_cursor},
    schema::Doubts,
    select::Mapper,
    sql::{Dialect, Field, Statement},
};

pub(crate) struct Plan {
    pub(crate) dialect: Dialect,
    /// The table, which goes by the alias `t`.
    table: String,
    guard: guard::Guard,
    scope: Scope,
    conditions: Vec<Condition>,
    filters: Vec<(Filter, Field)>,
    /// With totals: the groups and aggregates of a subquery, which the rest then reads as if it were the table.
    totals: Option<totals::Totals>,
    /// What is selected.
    cells: Vec<Expression>,
    pub(crate) outputs: Vec<Output>,
    pub(crate) order: Vec<Key>,
    pub(crate) has_cursor: bool,
    limit: usize,
}

enum Scope {
    Column(Field),
    Parent { link: Box<Link>, tenant: Field, conditions: Vec<Condition> },
}

/// The way from a row to one row of another table.
#[derive(Clone)]
struct Link {
    through: Field,
    /// The other table, under the alias `p`.
    from: String,
    key: Field,
}

enum Condition {
    Constant(Field, Value),
    Caller(Field, CallerField),
}

#[derive(Clone)]
enum Expression {
    Plain(String),
    Lookup { value: String, link: Box<Link>, tenant: Option<Box<Field>> },
}

pub(crate) struct Output {
    /// What stands before the value in a row's JSON, such as `,"Total":`.
    pub(crate) label: Vec<u8>,
    pub(crate) kind: Kind,
    pub(crate) truncate: Option<usize>,
    pub(crate) cell: usize,
}

pub(crate) struct Key {
    pub(crate) field: Field,
    descending: bool,
    pub(crate) cell: usize,
}

/// `None` if one of its tables is locked.
pub(crate) async fn tool(
    schema: &Schema,
    name: &str,
    description: &str,
    select: &Select,
    locks: Locks,
) -> Result<Option<Tool>, SetupError> {
    let mut plan = resolve::plan(schema, select).await?;

    // A query that matches nothing shows what the schema cannot: missing rights, and types that do not compare.
    let first_witness = plan.guard.witness(plan.dialect, false);
    let probe = Job { witness: Some(first_witness.clone()), locks, ..schema.job(query::probe(&plan)?) };
    match schema.run::<0>(probe).await {
        Ok(_) => {}
        Err(Fault::Locked) => return Ok(None),
        // These come from evaluating something, such as a policy that reads the setting of a caller, and there is none.
        Err(Fault::Refused(error) | Fault::Lost(error)) if error.detail().starts_with("SQLSTATE") => {}
        Err(fault) => return Err(Error::from(fault).into()),
    }
    let mut question = Statement { is_kept: false, ..Statement::new(plan.dialect) };
    if let Some(sorting) = plan.guard.sorting_question(&mut question) {
        question.text = format!("SELECT {sorting}");
        let answer: Vec<[String; 1]> = schema.run(schema.job(question)).await.map_err(Error::from)?;
        plan.guard.sorting = answer.into_iter().flatten().collect();
    }

    let shared = &schema.database.0;
    let limits = select.limits.unwrap_or(shared.limits);
    let limits = limits.with_max_bytes(limits.max_bytes().min(Limits::DEFAULT_BYTES)).unwrap_or(limits);
    let needs_subject = select.needs_subject() || shared.session.iter().any(|(_, value)| value.needs_subject());
    let input = input_schema(&plan, select).map_err(|message| SetupError::flawed("filters", message))?;
    let summary = summary::of(select, &plan);
    let mapper = select.arguments.as_ref().map(|(_, mapper)| Arc::clone(mapper));
    let reader = Reader {
        database: schema.database.clone(),
        fingerprint: format!("{name}\0{}", query::outline(&plan)?),
        first_witness,
        later_witness: plan.guard.witness(plan.dialect, true),
        plan,
        mapper,
        tables: select.tables().map(Into::into).collect(),
        doubts: schema.doubts.clone(),
    };
    let tool = Tool::new(name, description, input, reader);
    let tool = tool.map_err(|error| SetupError::flawed("filters", error.to_string()))?;
    Ok(Some(tool.with_limits(limits).with_read_only_hint().with_subject_needed(needs_subject).with_summary(summary)))
}

fn input_schema(plan: &Plan, select: &Select) -> Result<Value, String> {
    let mut input = match &select.arguments {
        Some((schema, _)) => schema.clone(),
        None => {
            let property = |(filter, field): &(Filter, Field)| {
                let mut schema = argument::schema(&field.column.kind, filter.operator)?;
                let described = || argument::describe(&field.column, filter.operator);
                schema["description"] = filter.description.clone().unwrap_or_else(described).into();
                Some((filter.name.clone(), schema))
            };
            let required = select.filters.iter().filter(|filter| filter.required).map(|filter| filter.name.clone());
            schema::object(plan.filters.iter().filter_map(property).collect(), required.collect())
        }
    };
    let properties =
        input.get_mut("properties").and_then(Value::as_object_mut).ok_or("the schema has no `properties`")?;
    if properties.contains_key("limit") || properties.contains_key("cursor") {
        return Err("`limit` and `cursor` are the tool's own arguments; choose another name".into());
    }
    let limit =
        json!({ "type": "integer", "minimum": 1, "maximum": plan.limit, "description": "The most rows to return." });
    properties.insert("limit".into(), limit);
    if plan.has_cursor {
        let description = "The next_cursor of the page before. Repeat that call's filters.";
        properties.insert("cursor".into(), json!({ "type": "string", "description": description }));
    }
    Ok(input)
}

struct Reader {
    database: Database,
    plan: Plan,
    mapper: Option<Mapper>,
    /// Ties cursors to the tool as it is now.
    fingerprint: String,
    /// For the first page, and for those after it.
    first_witness: Arc<Witness>,
    later_witness: Arc<Witness>,
    tables: Vec<String>,
    doubts: Arc<Doubts>,
}

#[async_trait]
impl Handler for Reader {
    async fn run(&self, call: &Call<'_>) -> Result<String, Error> {
        let (shared, plan, caller) = (&self.database.0, &self.plan, call.caller());
        let mut values = call.arguments().clone();
        let limit = values.remove("limit").and_then(|limit| limit.as_f64()).map_or(plan.limit, |limit| limit as usize);
        let cursor = values.remove("cursor");
        let values = self.map(values)?;

        let context = || {
            let given: Vec<_> = plan.filters.iter().map(|(filter, _)| values.get(&filter.name)).collect();
            json!([self.fingerprint, caller.tenant(), caller.subject(), given]).to_string()
        };
        // Models send an empty cursor for the first page.
        let after = match cursor.as_ref().and_then(Value::as_str).filter(|cursor| !cursor.is_empty()) {
            Some(cursor) => Some(open_cursor(plan, &shared.cursor_keys, &context(), cursor).ok_or(Error::invalid_input(
                "The cursor is not from this tool with these filters. Repeat the filters, or start again without a cursor.",
            ))?),
            None => None,
        };

        let session = shared.session.iter().map(|(name, value)| Ok((name.clone(), value.text(caller)?)));
        let job = Job {
            statements: query::page(plan, caller, &values, limit, after.as_deref())?,
            session: session.collect::<Result<_, Error>>()?,
            timeout: call.limits().timeout(),
            locks: Locks::Wait,
            witness: Some(if after.is_some() { &self.later_witness } else { &self.first_witness }.clone()),
        };
        let mut page = Page::new(plan, limit, call.limits().max_bytes());
        match shared.pool.run(Some(caller.tenant()), job, &mut |row| page.push(row)).await {
            Err(fault) => Err(self.explain(fault, &values)),
            Ok(()) => page.finish(|position| seal_cursor(&shared.cursor_keys, &context(), position)),
        }
    }
}

impl Reader {
    fn explain(&self, fault: Fault, values: &Map<String, Value>) -> Error {
        match fault {
            Fault::Stale(cause) => {
                self.doubts.raise(&self.tables);
                let advice = "The database's tables have just changed. Try again in a few seconds.";
                Error::new(ErrorKind::Unavailable, advice).with_cause(format!("the schema has changed: {cause}"))
            }
            Fault::Locked => fault.into(),
            Fault::Refused(error) | Fault::Lost(error) if error.kind() != ErrorKind::InvalidInput => error,
            // The engine refused a value, and none came from the model.
            Fault::Refused(error) | Fault::Lost(error) if values.is_empty() => Error::internal(error.detail()),
            Fault::Refused(error) | Fault::Lost(error) => {
                let names: Vec<&str> = values.keys().map(String::as_str).collect();
                Error::invalid_input(format!("The database refused a value. Check {}.", names.join(" and ")))
                    .with_cause(error.detail())
            }
        }
    }

    /// The value of each filter that is given.
    fn map(&self, arguments: Map<String, Value>) -> Result<Map<String, Value>, Error> {
        let Some(mapper) = &self.mapper else { return Ok(arguments) };
        let mut values = mapper(&arguments)?;
        values.retain(|_, value| !value.is_null());
        let filters = || self.plan.filters.iter().map(|(filter, _)| filter);
        if let Some(name) = values.keys().find(|name| !filters().any(|filter| filter.name == **name)) {
            return Err(Error::internal(format!("the mapper gave a value for {name}, which is no filter")));
        }
        match filters().find(|filter| filter.required && !values.contains_key(&filter.name)) {
            Some(filter) => Err(Error::internal(format!("the mapper gave no value for {}", filter.name))),
            None => Ok(values),
        }
    }
}
