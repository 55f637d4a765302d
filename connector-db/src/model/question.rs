//! One call of a query tool, as the model wrote it.

use connector_core::Flaws;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::Operator;

const MAX_SELECT: usize = 50;
const MAX_ORDER: usize = 8;
const MAX_RELATED: usize = 8;
const MAX_TOTALS: usize = 20;
/// This limit and the next count all the filters of a call, also those in `related` and `totals`.
const MAX_FILTERS: usize = 50;
const MAX_VALUES: usize = 500;

/// It is serialized only as its [outline](Self::outline).
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Question {
    pub(crate) table: String,
    pub(crate) select: Vec<String>,
    pub(crate) filters: Vec<Comparison>,
    pub(crate) any_of: Vec<Comparison>,
    pub(crate) related: Vec<Related>,
    pub(crate) totals: Vec<PartialTotal>,
    #[serde(serialize_with = "whether_it_has_words")]
    pub(crate) search: String,
    pub(crate) distinct: bool,
    pub(crate) order_by: Vec<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Comparison {
    pub(crate) field: String,
    op: String,
    #[serde(serialize_with = "whether_it_has_a_wildcard")]
    value: Option<String>,
    #[serde(serialize_with = "how_many")]
    values: Vec<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Related {
    pub(crate) path: String,
    #[serde(rename = "match")]
    matching: Option<String>,
    at_least: Option<f64>,
    pub(crate) filters: Vec<Comparison>,
}

/// How many related rows a row must have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quantity {
    None,
    Some,
    AtLeast(u32),
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct PartialTotal {
    pub(crate) name: String,
    pub(crate) of: String,
    pub(crate) filters: Vec<Comparison>,
}

impl Question {
    /// The limits on a call's size that it exceeds. This comes before any name is looked up.
    pub(crate) fn excesses(&self) -> Flaws {
        let filters = self.comparisons();
        let values = filters.iter().map(|filter| filter.values.len()).sum();
        let mut flaws = Flaws::default();
        for (key, count, most, what) in [
            ("select", self.select.len(), MAX_SELECT, "expressions"),
            ("order_by", self.order_by.len(), MAX_ORDER, "expressions"),
            ("related", self.related.len(), MAX_RELATED, "entries"),
            ("totals", self.totals.len(), MAX_TOTALS, "entries"),
            ("filters", filters.len(), MAX_FILTERS, "filters in all"),
            ("filters", values, MAX_VALUES, "`values` in all"),
        ] {
            if count > most {
                flaws.add(key, format!("a call takes at most {most} {what}"));
            }
        }
        flaws
    }

    /// All its filters, also those in `related` and `totals`. Questions of one outline have theirs in the same places.
    pub(crate) fn comparisons(&self) -> Vec<&Comparison> {
        let of_related = self.related.iter().flat_map(|related| &related.filters);
        let of_totals = self.totals.iter().flat_map(|total| &total.filters);
        let own = self.filters.iter().chain(&self.any_of);
        own.chain(of_related).chain(of_totals).collect()
    }

    /// All of the question that a plan depends on, which is little of the values that its filters and its search look for.
    pub(crate) fn outline(&self) -> Result<String, serde_json::Error> {
        serde_json::to_string(self)
    }
}

fn whether_it_has_words<S: Serializer>(search: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(!search.trim().is_empty())
}

/// A result that finds nothing then has a note, which says that `%` is none.
fn whether_it_has_a_wildcard<S: Serializer>(value: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(value.as_ref().is_some_and(|value| value.contains('%')))
}

/// The length of a list counts towards a call's limits.
fn how_many<S: Serializer>(values: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    values.len().serialize(serializer)
}

impl Comparison {
    /// The operator, and what it compares with. Some model APIs make the model fill in every key, so an empty one that the
    /// operator has no use for counts as left out.
    pub(crate) fn operands(&self) -> Result<(Operator, Value), String> {
        let operator: Operator = self.op.parse().map_err(|error| format!("op: {error}"))?;
        let op = operator.as_str();
        let value = self.value.as_deref();
        let is_blank = value.is_none_or(str::is_empty);
        let given = match operator {
            Operator::IsNull | Operator::IsNotNull => match value.unwrap_or_default() {
                "" | "true" | "null" if self.values.is_empty() => true.into(),
                "false" if self.values.is_empty() => false.into(),
                _ => return Err(format!("`{op}` takes no value")),
            },
            Operator::In | Operator::NotIn if self.values.is_empty() => {
                return Err(format!(
                    "`{op}` needs a list in `values` that is not empty; for all rows, leave the filter out"
                ));
            }
            Operator::In | Operator::NotIn if is_blank => self.values.clone().into(),
            Operator::In | Operator::NotIn => return Err(format!("`{op}` takes only `values`, and no `value`")),
            _ if self.values.iter().any(|item| Some(item.as_str()) != value) => {
                return Err(format!(
                    "`{op}` takes one `value`; for several `values`, use `in`, `not_in` or `any_of`"
                ));
            }
            _ if value.is_none() || is_blank && operator.matches_text() => {
                let ways = "for rows without one use `is_null`, and for all rows leave the filter out";
                return Err(format!("`{op}` needs a `value`; {ways}"));
            }
            _ => value.into(),
        };
        Ok((operator, given))
    }
}

impl Related {
    pub(crate) fn quantity(&self) -> Result<Quantity, &'static str> {
        let at_least = self.at_least.map(|count| count as i64);
        match (self.matching.as_deref(), at_least) {
            (Some("none"), None | Some(0 | 1)) => Ok(Quantity::None),
            (Some("none"), _) => {
                Err("`none` does not go with `at_least`; for fewer than so many, select the id and filter on a count")
            }
            (_, None | Some(1)) | (Some(_), Some(0)) => Ok(Quantity::Some),
            (_, Some(count)) => match u32::try_from(count) {
                Ok(count) if count > 0 => Ok(Quantity::AtLeast(count)),
                _ => Err("`at_least` is from 1 to 4,294,967,295; for no rows, `match` is `none`"),
            },
        }
    }
}
