//! Writes the cells of a row as JSON.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::{Serialize, de::IgnoredAny};

use crate::{
    Kind,
    bind::scalar,
    engine::{Cell, Dialect, MAX_CELL},
    plan::{Labels, Selected},
    time::{Moment, Zone},
};

/// Past this, JavaScript and many JSON parsers round.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;
const CUT_MARK: &str = "…[cut]";

/// Writes a cell. `false` if the engine had to cut it, and it is thus too large for any result.
pub(crate) fn cell(
    out: &mut Vec<u8>,
    dialect: &dyn Dialect,
    selected: &Selected,
    zone: Option<&Zone>,
    cell: Cell<'_>,
) -> bool {
    match (cell, selected.truncate) {
        (Cell::Text(bytes), Some(characters))
            if let text = String::from_utf8_lossy(bytes)
                && let Some((end, _)) = text.char_indices().nth(characters) =>
        {
            json(out, &format!("{}{CUT_MARK}", &text[..end]));
        }
        // SQLite did not load the value, so nothing of it can be shown.
        (Cell::Blob(bytes), Some(characters)) if bytes.len() > characters => json(out, CUT_MARK),
        (Cell::Text(bytes) | Cell::Blob(bytes), _) if bytes.len() > MAX_CELL => return false,
        (Cell::Null, _) => json(out, &()),
        _ => {
            let start = out.len();
            dialect.write(out, &selected.value.of_type, cell, zone);
            if let Some(labels) = &selected.value.labels
                && let Some(label) = label_of(labels, &out[start..])
            {
                out.truncate(start);
                json(out, label);
            }
        }
    }
    true
}

fn label_of<'a>(labels: &'a Labels, written: &[u8]) -> Option<&'a str> {
    let stored = scalar::text(&serde_json::from_slice(written).ok()?).ok()?;
    labels
        .iter()
        .find(|(known, _)| *known == stored)
        .map(|(_, label)| label.as_str())
}

pub(crate) fn json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    // Writing a string or a number to memory cannot fail.
    let _ = serde_json::to_writer(out, value);
}

pub(crate) fn integer(out: &mut Vec<u8>, number: i64) {
    if number.unsigned_abs() <= MAX_SAFE_INTEGER {
        json(out, &number)
    } else {
        json(out, &number.to_string())
    }
}

pub(crate) fn real(out: &mut Vec<u8>, kind: &Kind, number: f64) {
    match kind {
        _ if number.is_infinite() => json(out, if number > 0.0 { "Infinity" } else { "-Infinity" }),
        Kind::Float { single: true } => json(out, &(number as f32)),
        _ => json(out, &number),
    }
}

/// Writes a text that is JSON without its white space, and any other text as a string.
pub(crate) fn document(out: &mut Vec<u8>, text: &str) {
    if serde_json::from_str::<IgnoredAny>(text).is_ok() {
        for piece in connector_core::json::compact(text) {
            out.extend_from_slice(piece.as_bytes());
        }
    } else {
        json(out, text)
    }
}

/// Writes a cell of a server, which was asked for text.
pub(crate) fn from_server(out: &mut Vec<u8>, kind: &Kind, cell: Cell<'_>, zone: Option<&Zone>) {
    match cell {
        Cell::Null => json(out, &()),
        Cell::Int(number) => integer(out, number),
        Cell::Real(number) => real(out, kind, number),
        Cell::Text(bytes) if *kind != Kind::Bytes => match str::from_utf8(bytes) {
            // This check is several times as fast as the one that mends.
            Ok(text) => server_text(out, kind, text, zone),
            Err(_) => server_text(out, kind, &String::from_utf8_lossy(bytes), zone),
        },
        Cell::Text(bytes) | Cell::Blob(bytes) => json(out, &BASE64_STANDARD.encode(bytes)),
    }
}

pub(crate) fn server_text(out: &mut Vec<u8>, kind: &Kind, text: &str, zone: Option<&Zone>) {
    let ends_in_digit = || text.ends_with(|c: char| c.is_ascii_digit());
    match kind {
        Kind::Json => document(out, text),
        // Fifteen digits are always safe, and most integers have fewer.
        Kind::Integer { .. } if text.len() <= 15 => out.extend_from_slice(text.as_bytes()),
        Kind::Integer { .. } if let Ok(number) = text.parse() => integer(out, number),
        Kind::Float { .. } if ends_in_digit() => out.extend_from_slice(text.as_bytes()),
        Kind::Boolean => json(out, &text.starts_with(['t', '1'])),
        Kind::Timestamp { .. }
            if let Some(zone) = zone
                && ends_in_digit()
                && let Some(moment) = Moment::parse(text) =>
        {
            json(out, &zone.show(moment.start()).to_string());
        }
        Kind::Time { zoned } | Kind::Timestamp { zoned } if ends_in_digit() => server_time(out, text, *zoned),
        Kind::Bytes => {
            let digits = text.as_bytes().get(2..).unwrap_or_default().chunks(2);
            let bytes: Vec<u8> = digits
                .filter_map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok())
                .collect();
            json(out, &BASE64_STANDARD.encode(bytes));
        }
        _ => json(out, text),
    }
}

/// Writes a server's time as ISO 8601. If it has a zone, that is UTC.
fn server_time(out: &mut Vec<u8>, text: &str, zoned: bool) {
    let mut time = text.strip_suffix("+00").unwrap_or(text);
    let has_day = time.contains(' ');
    let has_fraction = time.contains('.');
    // In an array, a time of day comes with the zone that it was stored with.
    if zoned && !has_day && time.contains(['+', '-']) {
        let in_utc = Moment::time_of_day(time).map(|time| format!("{time}Z"));
        return json(out, in_utc.as_deref().unwrap_or(text));
    }
    if has_fraction {
        time = time.trim_end_matches('0').trim_end_matches('.');
    }
    // Nothing in it needs escaping.
    out.push(b'"');
    out.extend(time.bytes().map(|byte| if byte == b' ' { b'T' } else { byte }));
    out.extend_from_slice(if zoned { b"Z\"" } else { b"\"" });
}
