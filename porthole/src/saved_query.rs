//! Writes one call of a query tool as the YAML of a fixed tool.
//!
//! Each comparison becomes a required filter, so the model still gives the values, and nothing else.

use connector_core::{Tool, schema::WHOLE_NUMBER};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value, json};

use crate::{
    config::{QueryTool, Span},
    names::Names,
    yaml,
};

/// The arguments of a query tool's call.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Question {
    table: String,
    select: Vec<String>,
    filters: Vec<Comparison>,
    any_of: Vec<Comparison>,
    related: Vec<Value>,
    totals: Vec<Value>,
    search: String,
    distinct: bool,
    order_by: Vec<String>,
    limit: Option<usize>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Comparison {
    field: String,
    op: String,
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Vec<String>>,
}

pub(crate) struct SavedQuery {
    pub(crate) name: String,
    /// The tool's keys, as YAML.
    pub(crate) keys: String,
    /// What the call gave for each filter.
    values: IndexMap<String, Value>,
}

impl SavedQuery {
    /// `query` is the tool that was asked. The error says why no fixed tool is the same.
    pub(crate) fn of(question: &Question, query: &QueryTool, tool_names: &mut Names) -> Result<Self, &'static str> {
        if let Some(why) = question.obstacle() {
            return Err(why);
        }
        let name = tool_names.give_with_ending(&question.table, "table", "_report");
        let narrowing = Narrowing::of(question);
        let description = format!("Gives {} of {}.", question.select.join(", "), question.table);

        let mut keys = format!("source: {}\n", yaml::text(&query.source));
        keys += &format!("description: {}\n", yaml::text(&description));
        keys += &list_unless_empty("scopes", &query.scopes);
        keys += &format!("table: {}\n", yaml::text(&question.table));
        keys += &yaml::list("columns", &question.select);
        keys += &yaml::section("where", &narrowing.conditions);
        keys += &yaml::section("filters", &narrowing.filters);
        keys += &list_unless_empty("order_by", &question.order_by);
        if let Some(limit) = question
            .limit
            .or(query.limit.filter(|most| *most < connector_db::Select::DEFAULT_LIMIT))
        {
            keys += &format!("limit: {limit}\n");
        }
        if let Some(Span(timeout)) = query.timeout {
            keys += &format!("timeout: {}\n", humantime::format_duration(timeout));
        }
        if let Some(max_bytes) = query.max_bytes {
            keys += &format!("max_bytes: {max_bytes}\n");
        }
        Ok(Self {
            name,
            keys,
            values: narrowing.values,
        })
    }

    /// The entry for `tools`, indented as one.
    pub(crate) fn entry(&self) -> String {
        yaml::prefixed("  ", &yaml::section(&yaml::scalar(&self.name), &self.keys))
    }

    /// The arguments with which `tool`, which is made of this YAML, repeats the call. The error says why none do.
    pub(crate) fn arguments_for(&self, tool: &Tool) -> Result<Map<String, Value>, &'static str> {
        let properties = &tool.input_schema()["properties"];
        let values = self.values.iter();
        values
            .map(|(name, value)| Ok((name.clone(), typed(value, &properties[name])?)))
            .collect()
    }
}

impl Question {
    /// As the query tool takes them.
    pub(crate) fn arguments(&self) -> Map<String, Value> {
        json!(self).as_object().cloned().unwrap_or_default()
    }

    fn obstacle(&self) -> Option<&'static str> {
        if self.select.is_empty() {
            Some("without `select`, each caller gets other columns; name the fields")
        } else if self.any_of.len() > 1 {
            Some("all filters of a fixed tool must hold, so it cannot ask for any one of several")
        } else if !self.related.is_empty() {
            Some("a fixed tool cannot ask whether a row has related rows; it can show their count, and filter on that")
        } else if !self.totals.is_empty() {
            Some("a total of a fixed tool takes no values from the model; write it under `totals`, with a `where`")
        } else if self.distinct {
            Some("a fixed tool has no `distinct`; with a count beside them, it gives equal rows once")
        } else {
            None
        }
    }
}

/// The lines of a tool's `where` and `filters`.
#[derive(Default)]
struct Narrowing {
    conditions: String,
    /// The fields that `conditions` has. It can have each only once.
    conditioned: Vec<String>,
    filters: String,
    filter_names: Names,
    values: IndexMap<String, Value>,
}

impl Narrowing {
    fn of(question: &Question) -> Self {
        let mut narrowing = Self {
            filter_names: Names::besides(["limit", "cursor"]),
            ..Self::default()
        };
        for comparison in question.filters.iter().chain(&question.any_of) {
            narrowing.compare(comparison);
        }
        if !question.search.trim().is_empty() {
            let name = narrowing.filter_names.give("search", "");
            narrowing.add_filter(name, "op: search", question.search.as_str().into());
        }
        narrowing
    }

    fn compare(&mut self, comparison: &Comparison) {
        let field = yaml::text(comparison.field.trim());
        let op = yaml::text(&comparison.op);
        let value = comparison.value.as_deref().unwrap_or_default();
        let given = match comparison.op.as_str() {
            "is_null" | "is_not_null" if value != "false" && !self.conditioned.contains(&field) => {
                // Only values are filled from the environment, so a key is written as it is.
                self.conditions += &format!("{}: {{ op: {op} }}\n", yaml::scalar(comparison.field.trim()));
                self.conditioned.push(field);
                return;
            }
            "is_null" | "is_not_null" => (value != "false").into(),
            "in" | "not_in" => comparison.values.clone().unwrap_or_default().into(),
            _ => value.into(),
        };
        let name = self
            .filter_names
            .give_with_ending(&comparison.field, "value", suffix(&comparison.op));
        self.add_filter(name, &format!("column: {field}, op: {op}"), given);
    }

    fn add_filter(&mut self, name: String, keys: &str, value: Value) {
        self.filters += &format!("{}: {{ {keys}, required: true }}\n", yaml::scalar(&name));
        self.values.insert(name, value);
    }
}

/// What tells a model how a filter compares, at the end of its name.
fn suffix(op: &str) -> &'static str {
    match op {
        ">=" => "_from",
        ">" => "_above",
        "<=" => "_to",
        "<" => "_below",
        "!=" | "not_in" => "_not",
        "prefix" => "_prefix",
        "contains" => "_contains",
        "suffix" => "_suffix",
        _ => "",
    }
}

fn list_unless_empty(key: &str, items: &[String]) -> String {
    if items.is_empty() {
        String::new()
    } else {
        yaml::list(key, items)
    }
}

/// A query takes every value as text, and a fixed tool takes it in the type of its column.
fn typed(value: &Value, schema: &Value) -> Result<Value, &'static str> {
    let is_unlisted = schema["enum"].as_array().is_some_and(|labels| !labels.contains(value));
    match value {
        _ if is_unlisted => Err("a fixed tool takes only a column's labels, and not the values that they stand for"),
        Value::Array(items) => items.iter().map(|item| typed(item, &schema["items"])).collect(),
        Value::String(text) => Ok(spelled_by(text, schema).unwrap_or_else(|| value.clone())),
        _ => Ok(value.clone()),
    }
}

/// A query tool also takes spellings that JSON lacks, such as `.5`, `+2`, and `1` for true.
fn spelled_by(text: &str, schema: &Value) -> Option<Value> {
    let plain = text.trim().to_lowercase();
    let whole = || match plain.as_str() {
        "true" => Some(1),
        "false" => Some(0),
        number => number.split('.').next()?.parse::<i128>().ok(),
    };
    match schema["type"].as_str()? {
        "boolean" => Some((whole()? == 1).into()),
        "integer" => Number::from_i128(whole()?).map(Value::Number),
        "number" => Some(match plain.parse::<f64>().ok()? {
            f64::INFINITY => "Infinity".into(),
            f64::NEG_INFINITY => "-Infinity".into(),
            real if real.is_nan() => "NaN".into(),
            real => real.into(),
        }),
        "string" if schema["pattern"] == WHOLE_NUMBER => Some(whole()?.to_string().into()),
        "string" => None,
        _ => text.parse().ok(),
    }
}
