//! How PostgreSQL spells things.

use sea_query::{Expr, ExprTrait, PostgresQueryBuilder, SelectStatement};

use super::{Postgres, binary, sql, values::SPELLING};
use crate::{
    Kind, Operator, Stored,
    bind::{Slot, SlotKind},
    engine::{MAX_CELL, Nulls, Subqueries, Syntax, Typed, quoting::json_path},
    model::{Function, Part, Sign, Summary},
    plan::Form,
    schema::Type,
    sql::{Tail, Writer, comparison, name, slot},
    time::{ISO_8601, Offsets, Zone},
};

/// The type `json` stores some escapes and numbers that it fails on reading. Only a text that matches this can have one.
const SUSPECT: &str = r"\\u|[eE][+-]?[0-9]{5}|[0-9]{255}";
/// Matches the escape of a NUL, or of half a surrogate pair.
const BAD_ESCAPE: &str = r"\\u0000|\\u[dD][89abAB]..(?!\\u[dD][c-fC-F])|(?<!\\u[dD][89abAB]..)\\u[dD][c-fC-F]..";
/// Matches a string, which is kept, or an exponent or a run of digits that is too long, of which only the start is kept.
/// That start is still beyond what a float holds.
const LONG_NUMBER: &str = r#"("[^"]*")|([eE][+-]?)0*([1-9][0-9]{3})[0-9]+|([0-9]{200}[0-9]{200})[0-9]+"#;

impl Syntax for Postgres {
    fn render(&self, select: &SelectStatement, tail: &Tail, writer: &mut Writer<'_>) {
        writer.statement(&PostgresQueryBuilder, select, tail);
    }

    /// Prepared statements are found by their text, so the text has to tell the types apart.
    fn placeholder(&self, number: usize, kind: SlotKind) -> String {
        let of_type = match kind {
            SlotKind::Int => "int8",
            SlotKind::Real => "float8",
            SlotKind::Text { .. } => "text",
            SlotKind::Blob | SlotKind::RawText => "bytea",
        };
        format!("${number}::{of_type}")
    }

    fn shown(&self, typed @ Typed(value, of_type): Typed<'_>, characters: Option<usize>) -> Expr {
        match binary::type_name(of_type) {
            // The cast costs nothing, and settles the result's type whatever has become of the column's.
            Some(own) if characters.is_none() => sql(&format!("$1::{own}"), &[value]),
            _ => as_text(typed, characters),
        }
    }

    fn view(&self, typed @ Typed(value, of_type): Typed<'_>, form: Form, _: &Zone) -> Expr {
        match (form, &of_type.kind) {
            (Form::Spelling, _) => spelling(value),
            (Form::Unicode, _) => sql("convert_to($1::text, 'UTF8')", &[value]),
            (Form::Meaning, Kind::Time { .. }) => sql("$1 AT TIME ZONE 'UTC'", &[value]),
            (Form::Meaning, _) => as_text(typed, None),
            _ => value.clone(),
        }
    }

    fn operand(&self, of_type: &Type, given: Slot) -> Expr {
        let value = slot(given);
        if !matches!(given.kind, SlotKind::Text { .. }) {
            return value;
        }
        let cast = match (&of_type.kind, type_name(of_type)) {
            (Kind::Integer { .. } | Kind::Decimal, _) => "numeric",
            (Kind::Text, _) if of_type.native.name == "name" => return value,
            (_, Some(own)) => return sql("$1::$2", &[&value, &own]),
            (Kind::Float { .. }, None) => "float8",
            (Kind::Boolean, None) => "bool",
            (Kind::Timestamp { zoned: true }, None) => "timestamptz",
            (Kind::Timestamp { zoned: false }, None) => "timestamp",
            (_, None) => return value,
        };
        sql(&format!("$1::{cast}"), &[&value])
    }

    fn compare(&self, typed @ Typed(value, of_type): Typed<'_>, operator: Operator, given: Slot) -> Expr {
        let native = &of_type.native;
        let operand = self.operand(of_type, given);
        match (&of_type.kind, &native.operators, type_name(of_type)) {
            (Kind::Array(_), ..) if operator == Operator::Contains => sql("$1 @> $2", &[value, &operand]),
            _ if operator.matches_text() => {
                let text = match (&native.charset, &native.collation) {
                    (Some(_), _) => sql("encode(convert_to($1::text, 'UTF8'), 'hex')", &[value]),
                    (_, Some(_)) => spelling(value),
                    _ => sql("$1::text", &[value]),
                };
                sql("$1 ~ $2", &[&text, &slot(given)])
            }
            (Kind::Json, ..) => comparison(document(typed), operator, sql("$1::jsonb", &[&slot(given)])),
            // This repeats a plain comparison. Within a CASE, the planner does not count it a second time when it estimates rows.
            _ if native.name == SPELLING => {
                Expr::expr(Expr::case(comparison(value.clone(), operator, operand), 1)).is_not_null()
            }
            // Off the search path, a type's own operators would silently give way to those of what it can be cast to.
            (_, Some(schema), _) => {
                let sign = if operator == Operator::NotEqual {
                    "<>"
                } else {
                    operator.as_str()
                };
                sql(&format!("$1 OPERATOR($2.{sign}) $3"), &[value, &name(schema), &operand])
            }
            // An enum's operators do not take a domain over it.
            (Kind::Enum(_), _, Some(base)) if native.is_domain => {
                comparison(sql("$1::$2", &[value, &base]), operator, operand)
            }
            _ => comparison(value.clone(), operator, operand),
        }
    }

    fn seeks_by_row(&self, of_type: &Type) -> bool {
        of_type.native.operators.is_none() && !(of_type.native.is_domain && matches!(of_type.kind, Kind::Enum(_)))
    }

    /// `IS NULL` would also hold for a composite value whose fields are all NULL.
    fn is_null(&self, Typed(value, of_type): Typed<'_>) -> Expr {
        match of_type.kind {
            Kind::Other { .. } => sql("$1 IS NOT DISTINCT FROM NULL", &[value]),
            _ => value.clone().is_null(),
        }
    }

    fn nulls(&self, descending: bool) -> Nulls {
        if descending { Nulls::First } else { Nulls::Last }
    }

    fn pairs(&self, Typed(through, through_type): Typed<'_>, Typed(key, key_type): Typed<'_>) -> Vec<(Expr, Expr)> {
        let mut pairs = Vec::new();
        // A polymorphic reference often holds a number or a UUID as text, and then only the spellings can be compared.
        if (through_type.kind == Kind::Text) == (key_type.kind == Kind::Text) {
            pairs.push((through.clone(), key.clone()));
        }
        if !through_type.kind.compares_exactly_with(&key_type.kind) {
            pairs.push((spelling(through), spelling(key)));
        }
        pairs
    }

    fn in_outer_join(&self, rules: Expr) -> Expr {
        rules
    }

    fn readable(&self, _: Typed<'_>, _: bool) -> Option<Expr> {
        None
    }

    fn tells_unreadable_exactly(&self) -> bool {
        true
    }

    fn stored(&self, raw: &Expr, stored: Stored, _: &Kind) -> Expr {
        let template = match stored {
            Stored::Text => "CASE WHEN $1::text COLLATE \"C\" ~ $2 THEN $1::text::timestamptz END",
            Stored::Unix => {
                "CASE WHEN $1 >= -62135596800 AND $1 < 253402300800 THEN to_timestamp(round($1::numeric, 6)::float8) END"
            }
            Stored::UnixMs => {
                "CASE WHEN $1 >= -62135596800000 AND $1 < 253402300800000 \
                 THEN to_timestamp(0) + round($1::numeric, 3)::float8 * interval '1 millisecond' END"
            }
            Stored::Julian => {
                "CASE WHEN $1 >= 1721425.5 AND $1 < 5373484.5 \
                 THEN to_timestamp(0) + round(($1::float8 - 2440587.5) * 86400000) * interval '1 millisecond' END"
            }
        };
        sql(template, &[raw, &Expr::val(ISO_8601)])
    }

    fn json(&self, typed: Typed<'_>, path: &[String], kind: &Kind) -> Expr {
        let path = Expr::val(format!("strict {}", json_path(path)));
        let found = sql(
            "jsonb_path_query_first($1, $2::jsonpath, '{}', true)",
            &[&document(typed), &path],
        );
        let (named, value) = match kind {
            Kind::Text => ("string", sql("$1 #>> '{}'", &[&found])),
            Kind::Boolean => ("boolean", sql("$1::bool", &[&found])),
            _ => ("number", to_float(&sql("$1::numeric", &[&found]))),
        };
        sql(
            &format!("CASE WHEN jsonb_typeof($1) = '{named}' THEN $2 END"),
            &[&found, &value],
        )
    }

    fn exact(&self, Typed(number, of_type): Typed<'_>) -> Expr {
        let template = if of_type.kind == Kind::Decimal {
            "nullif($1, 'NaN'::numeric)"
        } else {
            "$1::numeric"
        };
        sql(template, &[number])
    }

    fn float(&self, typed @ Typed(number, of_type): Typed<'_>) -> Expr {
        let number = if of_type.kind == Kind::Decimal {
            self.exact(typed)
        } else {
            number.clone()
        };
        sql("$1::float8", &[&number])
    }

    fn rounded(&self, decimal: Expr, _: Sign) -> Expr {
        decimal
    }

    /// The zone's offsets are written into the statement. The server's own zones may be older than ours, and it takes some of
    /// their names for abbreviations.
    fn local(&self, time: &Expr, zone: &Zone) -> Expr {
        let Offsets { changes, offsets } = zone.offsets();
        let index = sql(
            &format!("width_bucket(date_part('epoch', $1), '{{{changes}}}'::float8[]) + 1"),
            &[time],
        );
        // sea-query fills in nothing between square brackets, so each bracket is an expression of its own.
        let offsets = Expr::cust(format!("('{{{offsets}}}'::int4[])["));
        let offset = Expr::cust_with_exprs("$1 $2 $3", [offsets, index, Expr::cust("]")]);
        sql(
            "CASE WHEN $1 BETWEEN '0001-01-02' AND '9999-12-30' THEN $1 + $2 * interval '1 second' ELSE $1 END",
            &[time, &offset],
        )
    }

    fn micros(&self, time: &Expr) -> Expr {
        sql(
            "CASE WHEN isfinite($1) THEN extract(epoch FROM $1)::numeric * 1000000 END",
            &[time],
        )
    }

    /// What lies outside the calendar is a period of its own, spelled as the engine does.
    fn part(&self, time: &Expr, part: Part) -> Expr {
        let period = match part {
            Part::Hour => return sql("CASE WHEN isfinite($1) THEN date_part('hour', $1)::int4 END", &[time]),
            Part::Weekday => return sql("CASE WHEN isfinite($1) THEN extract(isodow FROM $1)::int4 END", &[time]),
            Part::Months => {
                let template =
                    "CASE WHEN isfinite($1) THEN (date_part('year', $1) * 12 + date_part('month', $1))::int4 END";
                return sql(template, &[time]);
            }
            Part::Day => "to_char($1, 'YYYY-MM-DD')",
            Part::Week => "to_char(date_trunc('week', $1), 'YYYY-MM-DD')",
            Part::Month => "to_char($1, 'YYYY-MM')",
            Part::Quarter => "to_char($1, 'YYYY-\"Q\"Q')",
            Part::Year => "to_char($1, 'YYYY')",
        };
        sql(
            &format!("CASE WHEN $1 >= '0001-01-01' AND $1 < '10000-01-01' THEN {period} ELSE $1::text END"),
            &[time],
        )
    }

    fn part_of_stored(&self, raw: &Expr, stored: Stored, part: Part) -> Expr {
        self.part(&self.stored(raw, stored, &Kind::Timestamp { zoned: true }), part)
    }

    fn period_start(&self, time: &Expr, part: Part) -> Option<Expr> {
        let start = format!("date_trunc('{}', $1)", Function::Part(part).name());
        Some(sql(
            &format!("CASE WHEN $1 >= '0001-01-01' AND $1 < '10000-01-01' THEN {start} ELSE $1 END"),
            &[time],
        ))
    }

    /// `percentile_cont` computes in floats, so it is exact only for small whole numbers and their halves.
    fn median(&self, Typed(value, of_type): Typed<'_>) -> Option<Expr> {
        let is_small = of_type.kind == Kind::Integer { wide: false };
        is_small.then(|| sql("(percentile_cont(0.5) WITHIN GROUP (ORDER BY $1))::numeric", &[value]))
    }

    fn subqueries(&self) -> Subqueries {
        Subqueries::Hashed
    }

    fn total(&self, summary: Option<Summary>, Typed(value, of_type): Typed<'_>) -> Expr {
        let function = match summary {
            Some(Summary::Sum) => "sum",
            Some(Summary::Avg) => "avg",
            Some(Summary::Min) => "min",
            Some(Summary::Max) => "max",
            _ => return sql("(array_agg($1) FILTER (WHERE num_nulls($1) = 0))[1]", &[value]),
        };
        match (&of_type.kind, of_type.native.name.as_str(), &of_type.native.operators) {
            // The last digits of a sum of floats depend on the order of its rows, which differs from one page to the next.
            (Kind::Float { .. }, ..) if matches!(function, "sum" | "avg") => {
                to_float(&sql(&format!("{function}($1::float8::numeric)"), &[value]))
            }
            (_, "money", _) if function == "avg" => sql("avg($1::numeric)::money", &[value]),
            (_, "citext", Some(schema)) => sql(&format!("$2.{function}($1)"), &[value, &name(schema)]),
            _ => sql(&format!("{function}($1)"), &[value]),
        }
    }
}

/// The value as text or bytes, of which at most `characters` and one more leave the engine.
fn as_text(Typed(value, of_type): Typed<'_>, characters: Option<usize>) -> Expr {
    let template = match of_type.kind {
        Kind::Bytes => "substr($1, 1, $2)",
        Kind::Time { zoned: true } => "($1 AT TIME ZONE 'UTC')::text",
        Kind::Text | Kind::Json | Kind::Array(_) => "substr($1::text, 1, $2)",
        // For some types a cast says more than the engine's own text does.
        Kind::Other { .. } => "CASE WHEN num_nulls($1) = 0 THEN substr(concat($1), 1, $2) END",
        _ => "$1::text",
    };
    let length = Expr::val(characters.unwrap_or(MAX_CELL) as i64 + 1);
    sql(template, &[value, &length])
}

/// The value as text that equals only the very same bytes.
fn spelling(value: &Expr) -> Expr {
    sql("$1::text COLLATE \"C\"", &[value])
}

/// The base type of a column. A computed value has none.
fn type_name(of_type: &Type) -> Option<Expr> {
    let schema = of_type.native.schema.as_ref()?;
    Some(Expr::col((schema.to_string(), of_type.native.name.clone())))
}

/// A `numeric` as the nearest float. A plain cast fails beyond a float's range.
fn to_float(number: &Expr) -> Expr {
    let template = "CASE WHEN abs($1) < 1e-307 THEN 0 \
        WHEN abs($1) BETWEEN 1.79e308 AND 'Infinity' THEN sign($1)::float8 * 'Infinity' ELSE $1::float8 END";
    sql(template, &[number])
}

/// A document as `jsonb`. A character that this cannot hold becomes a substitute, and a number is cut short.
fn document(Typed(value, of_type): Typed<'_>) -> Expr {
    if of_type.native.name == "jsonb" {
        return value.clone();
    }
    let bad_escape = match of_type.native.charset.as_ref().map(|charset| charset.as_str()) {
        None => BAD_ESCAPE,
        Some("LATIN1") => r"\\u(0000|(?!00)....)",
        Some(_) => r"\\u(0000|(?!00[0-7])....)",
    };
    // After the first two, every backslash begins an escape and every quote begins or ends a string.
    let steps = [
        ("replace($1, $2, $3)", r"\\", r"\u005c"),
        ("replace($1, $2, $3)", r#"\""#, r"\u0022"),
        ("regexp_replace($1, $2, $3, 'g')", bad_escape, r"\\u001a"),
        ("regexp_replace($1, $2, $3, 'g')", LONG_NUMBER, r"\1\2\3\4"),
    ];
    let mut mended = sql("$1::text", &[value]);
    for (template, from, to) in steps {
        mended = sql(template, &[&mended, &Expr::val(from), &Expr::val(to)]);
    }
    sql(
        "CASE WHEN $1::text ~ $2 THEN $3::jsonb ELSE $1::jsonb END",
        &[value, &Expr::val(SUSPECT), &mended],
    )
}
