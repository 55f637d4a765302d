//! The values of a query tool's filters. A model gives all of them as text, whatever they are compared with.

use jiff::civil::{Date, Weekday};
use serde_json::Value as Json;

use super::{Binder, Expected, argument, scalar::is_decimal};
use crate::{
    Kind, Operator,
    engine::Dialect,
    model::Part,
    plan::{Node, Value},
    time::{Clock, Moment, When, Zone},
};

const SPANS: &str = "For the last 3 months up to today write `>=` `3 months ago`, and for those before this one `=` `last 3 whole \
    months`. To compare two columns, filter on `days(a, b)`";

/// Checks a filter of a model's. `name` is what the model called the field.
///
/// # Errors
/// With a message that says how to mend the call. It never repeats `given`.
pub(crate) fn check(
    dialect: &'static dyn Dialect,
    name: &str,
    value: &Value,
    operator: Operator,
    given: Json,
) -> Result<(), String> {
    if argument::schema(value, operator).is_none() {
        let fitting = Operator::ALL
            .into_iter()
            .filter(|other| argument::schema(value, *other).is_some());
        let fitting: Vec<&str> = fitting.map(Operator::as_str).collect();
        return Err(format!(
            "`{}` does not work on {name}, which takes {}",
            operator.as_str(),
            fitting.join(", ")
        ));
    }
    converted(dialect, name, value, operator, given).map(drop)
}

/// Turns a model's text into the value that a fixed tool's filter would be given. The operator must work on `value`.
///
/// # Errors
/// As [`check`].
pub(crate) fn converted(
    dialect: &'static dyn Dialect,
    name: &str,
    value: &Value,
    operator: Operator,
    given: Json,
) -> Result<Json, String> {
    let clock = Clock::new(Zone::UTC);
    let convert = |given: Json| -> Result<Json, String> {
        let Json::String(text) = given else { return Ok(given) };
        if let Some(why) = cannot_be_meant(value, operator, &text, &clock) {
            return Err(format!("{name} {why}"));
        }
        match value.labels {
            Some(_) => Ok(text.into()),
            None => Ok(typed(&value.of_type.kind, operator, text)),
        }
    };
    let given = match given {
        Json::Array(items) => items.into_iter().map(convert).collect::<Result<_, _>>()?,
        given => convert(given)?,
    };
    match Binder::new(dialect).argument(value, operator, &given, &clock) {
        Ok(_) => Ok(given),
        Err(expected) => Err(format!(
            "the value for {name} must be {}",
            advice(value, &given, expected)
        )),
    }
}

/// What `given` should have been, with a hint at what the model may have tried to do.
fn advice(value: &Value, given: &Json, expected: Expected) -> String {
    let is_too_long = given.as_array().is_some_and(|all| all.len() > argument::MAX_LIST);
    let kind = &value.of_type.kind;
    match argument::choices(value) {
        Some(choices) if !is_too_long => format!("one of {:.1000}", choices.join(", ")),
        _ if kind.is_dated() => format!("{expected}. {SPANS}"),
        _ if kind.is_number() => format!("{expected}. To compare two columns, filter on `a - b`"),
        _ => expected.into(),
    }
}

/// The JSON value of this kind that a text spells. A text that spells none is left as it is, for the binder to refuse.
fn typed(kind: &Kind, operator: Operator, text: String) -> Json {
    match (kind, text.trim().to_lowercase().as_str()) {
        (Kind::Boolean | Kind::Integer { .. }, "true") | (Kind::Boolean, "1") => true.into(),
        (Kind::Boolean | Kind::Integer { .. }, "false") | (Kind::Boolean, "0") => false.into(),
        (Kind::Integer { .. }, number) if is_decimal(number) && number.contains('.') => {
            number.trim_end_matches('0').trim_end_matches('.').into()
        }
        (Kind::Array(element), _) if operator == Operator::Contains => typed(element, Operator::Equal, text),
        (Kind::Array(_) | Kind::Json, _) => text.parse().unwrap_or(Json::String(text)),
        _ => text.into(),
    }
}

/// Why a comparison that would run gives no answer to what was most likely meant.
fn cannot_be_meant(value: &Value, operator: Operator, text: &str, clock: &Clock) -> Option<String> {
    if operator.matches_text() {
        return None;
    }
    if let Node::Part(_, part) = value.node {
        let advice = "For a span such as `last month` or `last 8 whole weeks`, filter on the column itself";
        return form_of(part, text).map(|form| format!("gives {form}. {advice}"));
    }
    let is_in_words =
        || text.contains(char::is_alphabetic) && Moment::parse(text).is_none() && When::parse(text, clock).is_some();
    let is_text = matches!(value.of_type.kind, Kind::Text | Kind::Any) && value.labels.is_none();
    (is_text && !operator.is_about_sameness() && is_in_words())
        .then(|| "is text and not a time, so it takes no span; give a date such as 2026-03-01".into())
}

/// Says what this part of a time looks like, if `text` does not look like that.
fn form_of(part: Part, text: &str) -> Option<&'static str> {
    let day = |text: &str| text.parse::<Date>().ok().filter(|day| day.to_string() == text);
    let number = text.parse::<i8>().unwrap_or(-1);
    let (fits, form) = match part {
        Part::Day => (day(text).is_some(), "a day such as 2026-03-04"),
        Part::Week => (
            day(text).is_some_and(|day| day.weekday() == Weekday::Monday),
            "a week's Monday, such as 2026-03-02",
        ),
        Part::Month => (
            day(&format!("{text}-01")).is_some(),
            "a month such as 2026-03 (for March of any year, `suffix` -03)",
        ),
        Part::Quarter => {
            let mut years = ["-Q1", "-Q2", "-Q3", "-Q4"]
                .iter()
                .filter_map(|quarter| text.strip_suffix(quarter));
            let fits = years.any(|year| day(&format!("{year}-01-01")).is_some());
            (fits, "a quarter such as 2026-Q1")
        }
        Part::Year => (day(&format!("{text}-01-01")).is_some(), "a year such as 2026"),
        Part::Months => return None,
        Part::Hour => ((0..=24).contains(&number), "0 to 23"),
        Part::Weekday => ((1..=7).contains(&number), "1 for Monday to 7 for Sunday"),
    };
    (!fits).then_some(form)
}
