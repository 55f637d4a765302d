//! Makes a tool of a [`Select`].

mod reader;

use std::sync::Arc;

use connector_core::{Error, Limits, Supplied, Tool, schema};
pub(crate) use reader::Reader;
use serde_json::{Value, json};

use crate::{
    Schema, Select, SetupError,
    bind::Shape,
    engine::{Fault, Job, Locks},
    plan::Plan,
    schema::Inspector,
    sql::Builder,
};

/// `None` if one of its tables is locked.
pub(crate) async fn make(
    schema: &Schema,
    name: &str,
    description: &str,
    select: &Select,
    locks: Locks,
) -> Result<Option<Tool>, SetupError> {
    let Some(reader) = reader(schema, name, select, locks).await? else { return Ok(None) };
    let shared = &schema.database.0;
    let limits = select.limits.unwrap_or(shared.limits);
    let limits = limits.with_max_bytes(limits.max_bytes().min(Limits::DEFAULT_BYTES)).unwrap_or(limits);
    let input = input_schema(&reader.plan, select).map_err(|message| SetupError::flawed("filters", message))?;
    let (summary, scopes) = (reader.plan.summary(), reader.plan.scopes.clone());
    let tool = Tool::new(name, description, input, reader)
        .map_err(|error| SetupError::flawed("filters", error.to_string()))?;
    let tool = tool
        .with_needs(&select.needs())
        .with_needs(shared.session.iter().map(|(_, value)| value).filter_map(Supplied::field));
    Ok(Some(tool.with_scopes(scopes).with_limits(limits).with_read_only_hint().with_summary(summary)))
}

/// Plans `select`, and has the database confirm that it can be run. `None` if one of its tables is locked.
pub(crate) async fn reader(
    schema: &Schema,
    name: &str,
    select: &Select,
    locks: Locks,
) -> Result<Option<Reader>, SetupError> {
    let inspector = schema.inspector().await?;
    let mut plan = schema.plan(select).await?;
    let (probe, sorting) = probe(schema, &inspector, &plan, locks)?;
    match inspector.run::<0>(probe).await {
        Ok(_) => {}
        Err(Fault::Locked) => return Ok(None),
        // These come from evaluating something, such as a policy that reads the setting of a caller, and there is none.
        Err(Fault::Refused(error) | Fault::Lost(error)) if error.detail().starts_with("SQLSTATE") => {}
        Err(fault) => return Err(Error::from(fault).into()),
    }
    if let Some(question) = sorting {
        let answer = inspector.run::<1>(question).await.map_err(Error::from)?;
        plan.assumptions.sorting = answer.into_flattened().concat();
    }
    Ok(Some(Reader::new(schema, name, select, plan, Arc::clone(&inspector.place))))
}

/// The job that tries the plan on no rows, and the one that asks how its order columns sort.
fn probe(schema: &Schema, inspector: &Inspector, plan: &Plan, locks: Locks) -> Result<(Job, Option<Job>), SetupError> {
    let (dialect, site) = (schema.database.0.dialect, &inspector.place.site);
    let (shape, params) = Shape::probe(plan, dialect, site.clone());
    let builder = Builder::new(dialect, plan, &shape, site.schema.as_deref());
    let prepared = builder.probe();
    if builder.has_too_many_tables() {
        return Err(SetupError::flawed(
            "table",
            "with the rules of all that it uses, this tool would read tables over 200 times",
        ));
    }
    let statements = prepared.templates.iter().map(|template| template.with(&params, false)).collect();
    let probe = Job { witness: Some(prepared.witness), locks, ..inspector.job(statements) };
    Ok((probe, builder.sorting_question().map(|question| inspector.job(vec![question]))))
}

fn input_schema(plan: &Plan, select: &Select) -> Result<Value, String> {
    let mut input = match &select.arguments {
        Some((schema, _)) => schema.clone(),
        None => {
            let properties = plan.arguments.iter().map(|(filter, schema)| (filter.name.clone(), schema.clone()));
            let required = select.filters.iter().filter(|filter| filter.required).map(|filter| filter.name.clone());
            schema::object(properties.collect(), required.collect())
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
