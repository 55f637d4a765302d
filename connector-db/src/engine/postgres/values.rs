//! PostgreSQL's types, and how values get in and out.

use std::{collections::HashMap, sync::LazyLock};

use jiff::civil::DateTime;
use serde_json::Value as Json;

use super::{Postgres, binary};
use crate::{
    Kind, Operator,
    bind::{
        Expected, Slots, Test,
        scalar::{self, fold, is_decimal, text, uuid, whole},
    },
    engine::{Cell, Param, Values, cell::rebound_from_server},
    plan::Form,
    render,
    schema::{Digits, Type},
    time::Zone,
};

/// The name of the type that [`Form::Spelling`] has.
pub(super) const SPELLING: &str = "spelling";

impl Values for Postgres {
    fn keeps_dates_loosely(&self) -> bool {
        false
    }

    /// Before version 16, nothing can tell whether a text is JSON without failing on one that is not.
    fn holds_json(&self, of_type: &Type) -> bool {
        of_type.kind == Kind::Json
    }

    fn holds_exactly(&self, _: Digits) -> bool {
        true
    }

    fn adds_up(&self, of_type: &Type) -> bool {
        matches!(of_type.native.name.as_str(), "money" | "interval")
    }

    fn has_spellings(&self, of_type: &Type) -> bool {
        matches!(of_type.kind, Kind::Text | Kind::Decimal)
    }

    fn sorts_by(&self, of_type: &Type) -> &'static [Form] {
        if of_type.kind == (Kind::Time { zoned: true }) {
            &[Form::Meaning]
        } else {
            &[Form::Plain]
        }
    }

    fn groups_by(&self, of_type: &Type) -> Form {
        self.sorts_by(of_type)[0]
    }

    fn groups_periods_by_start(&self) -> bool {
        true
    }

    fn type_in(&self, form: Form, of_type: &Type) -> Type {
        match (form, &of_type.kind) {
            (Form::Spelling, _) => {
                let mut spelled = of_type.derived(Kind::Text);
                spelled.native.name = SPELLING.into();
                spelled
            }
            (Form::Unicode, _) => Type::of(Kind::Bytes),
            (Form::Meaning, Kind::Other { .. }) => Type::of(Kind::Text),
            // A cast to `date` would drop the time.
            (Form::Instant, Kind::Date) => Type::of(Kind::Timestamp { zoned: false }),
            _ => of_type.clone(),
        }
    }

    fn id(&self, of_type: &Type, id: &str, slots: &mut Slots) -> Test {
        let text = || Param::Text(id.into());
        let param = match &of_type.kind {
            Kind::Integer { .. } => whole(id).and_then(|number| number.try_into().ok()).map(Param::Int),
            Kind::Decimal => whole(id).map(|number| number.try_into().map_or(text(), Param::Int)),
            Kind::Uuid => uuid(id).map(|_| text()),
            Kind::Bytes => Some(Param::Blob(id.into())),
            Kind::Text | Kind::Enum(_) => return id_as_text(of_type, id, slots),
            _ => None,
        };
        param.map_or(Test::NEVER, |param| slots.compare(Form::Plain, Operator::Equal, param))
    }

    fn test(&self, of_type: &Type, operator: Operator, given: &Json, slots: &mut Slots) -> Result<Test, Expected> {
        let (form, param) = match &of_type.kind {
            Kind::Array(element) if operator == Operator::Contains => (
                Form::Plain,
                Param::Text(format!("{{{}}}", array_literal(element, given)?)),
            ),
            _ if operator.matches_text() => (Form::Plain, Param::Text(pattern(of_type, operator, &text(given)?))),
            Kind::Text if fit(of_type, &text(given)?) != Fit::Yes => (Form::Unicode, Param::Blob(text(given)?.into())),
            Kind::Json => (Form::Plain, Param::Text(given.to_string())),
            kind @ (Kind::Time { zoned: true } | Kind::Other { ordered: false }) => {
                (Form::Meaning, param(kind, given)?)
            }
            kind => (Form::Plain, param(kind, given)?),
        };
        Ok(slots.compare(form, operator, param))
    }

    fn decimal(&self, digits: &str) -> Param {
        Param::Text(digits.into())
    }

    fn instant(&self, time: DateTime) -> Param {
        Param::Text(format!("{time:.6}"))
    }

    fn is_odd_date(&self, text: &str) -> bool {
        let is_far = text
            .split_once('-')
            .is_some_and(|(year, _)| year.len() > 4 && is_decimal(year));
        is_far || text.ends_with(" BC") || matches!(text, "infinity" | "-infinity")
    }

    fn rebound(&self, of_type: &Type, cell: Cell<'_>) -> Option<Param> {
        match cell {
            Cell::Blob(bytes) => Some(Param::Text(binary::text(&of_type.kind, bytes))),
            _ => rebound_from_server(&of_type.kind, cell),
        }
    }

    fn write(&self, out: &mut Vec<u8>, of_type: &Type, cell: Cell<'_>, zone: Option<&Zone>) {
        match (cell, &of_type.kind) {
            (Cell::Text(bytes), Kind::Array(element)) => array(out, element, &String::from_utf8_lossy(bytes), zone),
            (Cell::Blob(bytes), kind) => binary::write(out, kind, bytes, zone),
            _ => render::from_server(out, &of_type.kind, cell, zone),
        }
    }
}

/// The test that a text or an enum is exactly this id, whatever its collation would let through.
fn id_as_text(of_type: &Type, id: &str, slots: &mut Slots) -> Test {
    match fit(of_type, id) {
        Fit::No => Test::NEVER,
        Fit::Unknown => slots.compare(Form::Unicode, Operator::Equal, Param::Blob(id.into())),
        Fit::Yes => {
            // A label that was added since the tool was made cannot be cast safely, and still has its rows.
            let can_be_cast = match &of_type.kind {
                Kind::Enum(labels) => labels.iter().any(|label| label == id),
                _ => true,
            };
            let mut tests = Vec::new();
            if can_be_cast {
                tests.push(slots.compare(Form::Plain, Operator::Equal, Param::Text(id.into())));
            }
            tests.push(slots.compare(Form::Spelling, Operator::Equal, Param::Text(id.into())));
            Test::All(tests)
        }
    }
}

fn param(kind: &Kind, given: &Json) -> Result<Param, Expected> {
    match kind {
        Kind::Decimal if matches!(given.as_str(), Some("NaN" | "Infinity" | "-Infinity")) => {
            text(given).map(Param::Text)
        }
        Kind::Float { .. } | Kind::Boolean => {
            // The value is checked here, and then sent as text for the server to cast.
            scalar::param(kind, given)?;
            text(given).map(Param::Text)
        }
        Kind::Time { .. } if scalar::hours(given) == Some(24) => text(given).map(Param::Text),
        Kind::Array(element) if given.is_array() => array_literal(element, given).map(Param::Text),
        Kind::Array(_) => Err("a list"),
        _ => scalar::param(kind, given),
    }
}

/// Whether the database's encoding has all of a text's characters. The server refuses a parameter that it cannot convert.
#[derive(PartialEq)]
enum Fit {
    Yes,
    No,
    Unknown,
}

fn fit(of_type: &Type, text: &str) -> Fit {
    match of_type.native.charset.as_ref().map(|charset| charset.as_str()) {
        Some("LATIN1") if text.chars().any(|character| character > '\u{ff}') => Fit::No,
        Some("LATIN1") | None => Fit::Yes,
        Some(_) if text.is_ascii() => Fit::Yes,
        Some(_) => Fit::Unknown,
    }
}

/// A regular expression that spells out the cases of each letter, since what `lower` knows depends on the database's locale.
/// Where the encoding is not Unicode's, it is for the text's UTF-8 in hexadecimal.
fn pattern(of_type: &Type, operator: Operator, needle: &str) -> String {
    static CASES: LazyLock<HashMap<char, Vec<char>>> = LazyLock::new(|| {
        let mut cases = HashMap::<char, Vec<char>>::new();
        // No letter with cases lies beyond the first two planes.
        for character in ('\0'..='\u{1ffff}').filter(|character| fold(*character) != *character) {
            cases.entry(fold(character)).or_default().push(character);
        }
        cases
    });
    let is_hex = of_type.native.charset.is_some();
    let spelled = |character: char| -> String {
        if is_hex {
            hex::encode(character.to_string())
        } else if character.is_ascii_punctuation() {
            format!("\\{character}")
        } else {
            character.to_string()
        }
    };
    let mut pattern = String::from(match operator {
        Operator::Prefix => "^",
        _ if is_hex => "^(?:..)*",
        _ => "",
    });
    for folded in needle.chars().map(fold) {
        let mut cases = vec![spelled(folded)];
        if let Some(others) = CASES.get(&folded) {
            cases.extend(others.iter().copied().map(spelled));
        }
        pattern += &format!("(?:{})", cases.join("|"));
    }
    pattern + if operator == Operator::Suffix { "$" } else { "" }
}

/// PostgreSQL's text for an array. It is bound as one value.
fn array_literal(element: &Kind, value: &Json) -> Result<String, Expected> {
    match value {
        Json::Null => Ok("NULL".into()),
        Json::Array(items) => {
            let items: Result<Vec<_>, _> = items.iter().map(|item| array_literal(element, item)).collect();
            Ok(format!("{{{}}}", items?.join(",")))
        }
        _ => {
            let spelled = match param(element, value)? {
                Param::Blob(bytes) => format!("\\x{}", hex::encode(bytes)),
                Param::Int(number) => number.to_string(),
                _ => text(value)?,
            };
            Ok(format!("\"{}\"", spelled.replace('\\', "\\\\").replace('"', "\\\"")))
        }
    }
}

/// Writes as JSON what is PostgreSQL's text for an array, such as `[0:1]={{1,NULL},{"a \"b\"",c}}`.
fn array(out: &mut Vec<u8>, element: &Kind, literal: &str, zone: Option<&Zone>) {
    let mut characters = literal.chars().skip_while(|character| *character != '{').peekable();
    while let Some(character) = characters.next() {
        match character {
            '{' => out.push(b'['),
            '}' => out.push(b']'),
            ',' => out.push(b','),
            '"' => render::server_text(out, element, &rest_of_quoted(&mut characters), zone),
            first => {
                let mut item = String::from(first);
                while let Some(character) = characters.next_if(|next| !matches!(next, ',' | '}')) {
                    item.push(character);
                }
                if item == "NULL" {
                    render::json(out, &());
                } else {
                    render::server_text(out, element, &item, zone);
                }
            }
        }
    }
}

/// Reads an item of an array from after its opening quote to after its closing one.
fn rest_of_quoted(characters: &mut impl Iterator<Item = char>) -> String {
    let mut item = String::new();
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => item.push(characters.next().unwrap_or('\\')),
            other => item.push(other),
        }
    }
    item
}
