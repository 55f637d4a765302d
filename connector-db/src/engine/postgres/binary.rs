//! The types that leave PostgreSQL in their binary form, because making text of them is a fifth of its work for a page.
//!
//! They need no guard against being oversized beyond what their type gives. An integer becomes a [`Cell::Int`]. A timestamp or
//! a decimal stays the bytes that the server sent, as a [`Cell::Blob`], and is spelled here just as the server would spell it.

use connector_core::Error;
use sqlx::{Column as _, Row as _, ValueRef, postgres::PgRow};

use crate::{
    Kind,
    engine::{Cell, Row},
    render,
    schema::Type,
    time::Zone,
};

/// The numbers of built-in types, which are the same on every server.
mod oid {
    pub(super) const INT8: u32 = 20;
    pub(super) const INT2: u32 = 21;
    pub(super) const INT4: u32 = 23;
    pub(super) const TIMESTAMP: u32 = 1_114;
    pub(super) const TIMESTAMPTZ: u32 = 1_184;
    pub(super) const NUMERIC: u32 = 1_700;
}

/// The third word of a decimal.
mod sign {
    pub(super) const NEGATIVE: u16 = 0x4000;
    pub(super) const NAN: u16 = 0xC000;
    pub(super) const INFINITY: u16 = 0xD000;
    pub(super) const NEGATIVE_INFINITY: u16 = 0xF000;
}

const MICROS_A_DAY: i64 = 86_400_000_000;
/// The start of the year 1, in microseconds since that of 2000, from which timestamps are counted.
const YEAR_ONE: i64 = -730_119 * MICROS_A_DAY;

/// The name of the type in which such a value is sent, if that is not text. A computed number or time has no such name.
pub(super) fn type_name(of_type: &Type) -> Option<&'static str> {
    let candidates: &[&str] = match of_type.kind {
        Kind::Integer { .. } => &["int2", "int4", "int8"],
        Kind::Timestamp { zoned: false } => &["timestamp"],
        Kind::Timestamp { zoned: true } => &["timestamptz"],
        Kind::Decimal => &["numeric"],
        _ => &[],
    };
    let is_built_in = of_type.native.schema.as_ref()?.as_str() == "pg_catalog";
    candidates
        .iter()
        .copied()
        .find(|name| is_built_in && *name == of_type.native.name)
}

/// A cell is read by the type that the server says it has, and not by the one that a plan expects.
impl Row for PgRow {
    fn cell(&self, index: usize) -> Result<Cell<'_>, Error> {
        let value = self.try_get_raw(index).map_err(Error::internal)?;
        if value.is_null() {
            return Ok(Cell::Null);
        }
        let bytes = value.as_bytes().map_err(Error::internal)?;
        let integer = match self.columns()[index].type_info().oid().map(|oid| oid.0) {
            Some(oid::INT2) => bytes.try_into().map(i16::from_be_bytes).map(i64::from),
            Some(oid::INT4) => bytes.try_into().map(i32::from_be_bytes).map(i64::from),
            Some(oid::INT8) => bytes.try_into().map(i64::from_be_bytes),
            Some(oid::TIMESTAMP | oid::TIMESTAMPTZ | oid::NUMERIC) => return Ok(Cell::Blob(bytes)),
            _ => return Ok(Cell::Text(bytes)),
        };
        integer.map(Cell::Int).map_err(Error::internal)
    }
}

/// Writes a timestamp or a decimal as JSON. The usual ones go straight there, and the rest by way of the server's text.
pub(super) fn write(out: &mut Vec<u8>, kind: &Kind, bytes: &[u8], zone: Option<&Zone>) {
    match (kind, micros(bytes)) {
        (Kind::Decimal, _) => {
            out.push(b'"');
            decimal(out, bytes);
            out.push(b'"');
        }
        (Kind::Timestamp { zoned }, Some(micros)) if zone.is_none() && (YEAR_ONE..i64::MAX).contains(&micros) => {
            out.push(b'"');
            date_and_time(out, micros, b'T');
            if *zoned {
                out.push(b'Z');
            }
            out.push(b'"');
        }
        _ => render::server_text(out, kind, &text(kind, bytes), zone),
    }
}

/// The text that the server would have sent for a timestamp or a decimal.
pub(super) fn text(kind: &Kind, bytes: &[u8]) -> String {
    let mut text = Vec::with_capacity(32);
    match (kind, micros(bytes)) {
        (Kind::Timestamp { .. }, Some(i64::MAX)) => return "infinity".into(),
        (Kind::Timestamp { .. }, Some(i64::MIN)) => return "-infinity".into(),
        (Kind::Timestamp { zoned }, Some(micros)) => {
            date_and_time(&mut text, micros, b' ');
            if *zoned {
                text.extend_from_slice(b"+00");
            }
            if micros < YEAR_ONE {
                text.extend_from_slice(b" BC");
            }
        }
        _ => decimal(&mut text, bytes),
    }
    // It is all ASCII.
    String::from_utf8(text).unwrap_or_default()
}

fn micros(bytes: &[u8]) -> Option<i64> {
    bytes.try_into().ok().map(i64::from_be_bytes)
}

/// Writes a timestamp without its zone and era.
fn date_and_time(out: &mut Vec<u8>, micros: i64, separator: u8) {
    let (year, month, day) = date(micros.div_euclid(MICROS_A_DAY));
    // The year before 1 is 1 BC.
    let year = if year < 1 { 1 - year } else { year };
    if year > 9_999 {
        render::json(out, &(year / 10_000));
    }
    out.extend_from_slice(&digits::<4>(year));

    let in_day = micros.rem_euclid(MICROS_A_DAY);
    let seconds = in_day / 1_000_000;
    for (before, number) in [
        (b'-', month),
        (b'-', day),
        (separator, seconds / 3_600),
        (b':', seconds / 60 % 60),
        (b':', seconds % 60),
    ] {
        let [tens, ones] = digits(number);
        out.extend_from_slice(&[before, tens, ones]);
    }
    let fraction = in_day % 1_000_000;
    if fraction != 0 {
        out.push(b'.');
        out.extend_from_slice(&digits::<6>(fraction));
        while out.pop_if(|last| *last == b'0').is_some() {}
    }
}

/// The year, month and day that is so many days after 1 January 2000. jiff's calendar ends in 9999, and PostgreSQL's in 294276.
fn date(days: i64) -> (i64, i64, i64) {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    // Years are counted from March here, so that a leap day is the last of its year, and of its 400 years.
    let since_march = days - 60;
    let in_cycle = since_march.rem_euclid(DAYS_IN_400_YEARS);
    let leap_days = in_cycle / 1_460 - in_cycle / 36_524 + in_cycle / 146_096;
    let years = (in_cycle - leap_days) / 365;
    let in_year = in_cycle - (365 * years + years / 4 - years / 100);
    // From March on, each five months have 153 days.
    let months = (5 * in_year + 2) / 153;
    let day = in_year - (153 * months + 2) / 5 + 1;
    let year = 2_000 + 400 * since_march.div_euclid(DAYS_IN_400_YEARS) + years;
    if months < 10 {
        (year, months + 3, day)
    } else {
        (year + 1, months - 9, day)
    }
}

/// A decimal is words of 16 bits: how many groups of four digits it has, the power of 10,000 of the first group, its sign, how
/// many digits it shows after the point, and then the groups. Groups of zeros at either end are left out.
fn decimal(out: &mut Vec<u8>, bytes: &[u8]) {
    let ([_, first_power, sign, scale, groups @ ..], _) = bytes.as_chunks::<2>() else {
        return;
    };
    match u16::from_be_bytes(*sign) {
        sign::NAN => return out.extend_from_slice(b"NaN"),
        sign::INFINITY => return out.extend_from_slice(b"Infinity"),
        sign::NEGATIVE_INFINITY => return out.extend_from_slice(b"-Infinity"),
        sign::NEGATIVE => out.push(b'-'),
        _ => {}
    }
    let first_power = i32::from(i16::from_be_bytes(*first_power));
    let group_at = |power: i32| {
        let group = usize::try_from(first_power - power)
            .ok()
            .and_then(|place| groups.get(place));
        group.map_or(0, |group| i64::from(u16::from_be_bytes(*group)))
    };
    render::json(out, &group_at(first_power.max(0)));
    for power in (0..first_power).rev() {
        out.extend_from_slice(&digits::<4>(group_at(power)));
    }
    let scale = u16::from_be_bytes(*scale);
    if scale > 0 {
        out.push(b'.');
        let end = out.len() + usize::from(scale);
        for place in 1..=i32::from(scale.div_ceil(4)) {
            out.extend_from_slice(&digits::<4>(group_at(-place)));
        }
        out.truncate(end);
    }
}

/// The last `N` digits of a number that is not negative.
fn digits<const N: usize>(number: i64) -> [u8; N] {
    let mut rest = number.cast_unsigned();
    let mut digits = [0; N];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (rest % 10) as u8;
        rest /= 10;
    }
    digits
}
