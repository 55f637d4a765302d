//! The tool that tells a caller which names their query tool takes. It reads no rows.

use std::{cmp::Reverse, sync::Arc};

use connector_core::{Call, Error, ErrorKind, Handler, Tool, async_trait, schema::object};
use serde_json::{Map, Value as Json, json};

use super::{
    Survey,
    lesson::{after_authors_text, type_name},
};
use crate::{
    Query, Schema, SetupError,
    bind::argument::choices,
    engine::Locks,
    plan::{Item, Offer, Seen, Value, View},
    source::Source,
    time::Clock,
};

const USAGE: &str = "Without arguments it lists them, with the time now. With `tables` it gives their columns, types, \
    labels, relations and totals, and with `search` it finds those by word.";
const MAX_TABLES: usize = 50;
const MAX_WORDS: usize = 16;
/// The bytes that a result keeps free for all that is not a table.
const MARGIN: usize = 300;

/// `None` if one of the query's tables is locked.
pub(in crate::tool) async fn describe_tool(
    schema: &Schema,
    name: &str,
    description: &str,
    query: &Query,
    locks: Locks,
) -> Result<Option<Tool>, SetupError> {
    let Some(survey) = Survey::usable(schema, query, locks).await? else {
        return Ok(None);
    };
    let describer = Describer {
        source: schema.source.clone(),
        offer: survey.offer,
    };
    let ours = match &query.asker {
        Some(asker) => format!("Describes the tables that this user can query with `{asker}`. {USAGE}"),
        None => format!("Describes the tables that this user can query. {USAGE}"),
    };
    let tool = Tool::new(name, after_authors_text(description, &ours), input_schema(), describer);
    let mut tool = tool.map_err(|error| SetupError::flawed("describe", error))?;
    if let Some(asker) = &query.asker {
        tool = tool.describing(asker);
    }
    Ok(Some(tool.with_summary(
        "The names that the caller can use in the query tool, and no rows.",
    )))
}

struct Describer {
    source: Arc<Source>,
    offer: Offer,
}

fn input_schema() -> Json {
    let tables =
        json!({ "type": "array", "items": { "type": "string" }, "description": "The tables to describe in full." });
    let description = "Words to look for in names, descriptions and labels. Any may match.";
    let search = json!({ "type": "string", "description": description });
    let properties = Map::from_iter([("tables".into(), tables), ("search".into(), search)]);
    object(properties, Vec::new())
}

#[async_trait]
impl Handler for Describer {
    async fn run(&self, call: &Call<'_>) -> Result<String, Error> {
        let view = View {
            offer: &self.offer,
            held: call.caller().scopes(),
        };
        let room = call.limits().max_bytes().saturating_sub(MARGIN);
        let mut entries = entries(view, call.arguments(), room)?;
        let all = entries.len();
        entries.truncate(how_many_fit(&entries, room));
        if entries.is_empty() && all > 0 {
            return Err(ErrorKind::TooLarge.into());
        }
        let mut clock = Clock::new(self.source.zone_of(call.caller())?);
        // The time is shown in whole seconds.
        clock.micros -= clock.micros % 1_000_000;
        let now = clock.now();
        let left_out = all - entries.len();
        let mut result =
            json!({ "tables": entries, "now": clock.zone.show(now).to_string(), "timezone": clock.zone.name() });
        if left_out > 0 {
            result["note"] =
                format!("{left_out} more tables did not fit. Name fewer `tables`, or `search` for other words.").into();
        }
        Ok(result.to_string())
    }

    fn advice(&self, kind: ErrorKind) -> Option<&'static str> {
        (kind == ErrorKind::TooLarge)
            .then_some("The table is too large to describe at once. Add `search` for the columns you need.")
    }
}

/// One entry for each table that the arguments ask about. `room` is how many bytes there are for them.
fn entries(view: View<'_>, arguments: &Map<String, Json>, room: usize) -> Result<Vec<Json>, Error> {
    let names = arguments
        .get("tables")
        .and_then(Json::as_array)
        .map_or(&[][..], Vec::as_slice);
    let search = arguments
        .get("search")
        .and_then(Json::as_str)
        .unwrap_or_default()
        .to_lowercase();
    let words: Vec<&str> = search
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if names.len() > MAX_TABLES || words.len() > MAX_WORDS {
        return Err(Error::invalid_input("A call takes at most 50 tables and 16 words."));
    }
    let mut tables = Vec::new();
    for name in names.iter().filter_map(Json::as_str) {
        let table = view
            .table(name)
            .map_err(|why| Error::invalid_input(format!("tables: {why}")))?;
        tables.push(table);
    }
    if names.is_empty() {
        tables.extend(view.tables());
    }
    if !words.is_empty() {
        Ok(found(&tables, &words))
    } else if names.is_empty() {
        Ok(overview(&tables, room))
    } else {
        Ok(tables.into_iter().map(|table| in_full(table, &|_| true)).collect())
    }
}

/// How many of the first entries fit into so many bytes, with a comma after each.
fn how_many_fit(entries: &[Json], room: usize) -> usize {
    let mut bytes = 0;
    for (place, entry) in entries.iter().enumerate() {
        bytes += entry.to_string().len() + 1;
        if bytes > room {
            return place;
        }
    }
    entries.len()
}

/// Every table's name, and its description if there is room for all of those.
fn overview(tables: &[Seen<'_>], room: usize) -> Vec<Json> {
    let described: Vec<Json> = tables.iter().map(|table| entry(table.item)).collect();
    if how_many_fit(&described, room) == described.len() {
        return described;
    }
    tables.iter().map(|table| json!({ "name": table.name() })).collect()
}

/// The tables in which a word is found, the best first. One that is found by its own name is given whole.
fn found(tables: &[Seen<'_>], words: &[&str]) -> Vec<Json> {
    let count = |text: &str| {
        let text = text.to_lowercase();
        words.iter().filter(|word| text.contains(without_plural(word))).count()
    };
    let mut found = Vec::new();
    for table in tables {
        let by_name = count(table.name());
        let entry = in_full(*table, &|text| by_name > 0 || count(text) > 0);
        let parts = ["columns", "relations", "totals"].map(|key| entry[key].as_array().map_or(0, Vec::len));
        let within = count(&table.item.description) + parts.iter().sum::<usize>();
        if within > 0 {
            found.push((Reverse((by_name, within)), entry));
        }
    }
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().map(|(_, entry)| entry).collect()
}

fn without_plural(word: &str) -> &str {
    match word.strip_suffix('s') {
        Some(stem) if stem.len() > 2 => stem,
        _ => word,
    }
}

/// A table, with those of its parts whose words are wanted.
fn in_full(table: Seen<'_>, is_wanted: &dyn Fn(&str) -> bool) -> Json {
    let has_wanted_words = |item: &&Item<Value>| {
        let labels = choices(&item.what).unwrap_or_default().join(" ");
        is_wanted(&format!("{} {} {labels}", item.name, item.description))
    };
    let columns = table.columns().filter(has_wanted_words).map(typed).collect();
    let totals = table.totals().filter(has_wanted_words).map(typed).collect();
    let mut relations = Vec::new();
    for (relation, far) in table.relations() {
        if is_wanted(&relation.name) {
            let to = if relation.what.is_to_many { "many" } else { "one" };
            relations.push(json!({ "name": relation.name, "table": far.name(), "to": to }));
        }
    }
    let mut described = entry(table.item);
    for (key, parts) in [("columns", columns), ("relations", relations), ("totals", totals)] {
        if !parts.is_empty() {
            described[key] = parts.into();
        }
    }
    described
}

fn typed(item: &Item<Value>) -> Json {
    let mut described = entry(item);
    described["type"] = type_name(&item.what).into();
    if let Some(labels) = choices(&item.what) {
        described["labels"] = labels.into();
    }
    described
}

fn entry<T>(item: &Item<T>) -> Json {
    let mut entry = json!({ "name": item.name });
    if !item.description.is_empty() {
        entry["description"] = item.description.as_str().into();
    }
    entry
}
