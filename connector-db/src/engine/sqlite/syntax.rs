//! How SQLite spells things. Much of it is left to [our own functions](super::functions).

use sea_query::{Expr, ExprTrait, SelectStatement, SqliteQueryBuilder};

use super::{MAX_VALUE, Sqlite, catalog::UNTYPED, sql, templates::Functions, values::BOOLEANS};
use crate::{
    Kind, Operator, Stored,
    bind::{Slot, SlotKind},
    engine::{MAX_CELL, Nulls, Subqueries, Syntax, Typed, quoting::json_path},
    model::{Part, Sign, Summary},
    plan::Form,
    schema::Type,
    sql::{Tail, Writer, comparison, slot},
    time::Zone,
};

impl Syntax for Sqlite {
    fn render(&self, select: &SelectStatement, tail: &Tail, writer: &mut Writer<'_>) {
        writer.statement(&SqliteQueryBuilder, select, tail);
    }

    fn placeholder(&self, _: usize, kind: SlotKind) -> String {
        match kind {
            SlotKind::RawText => "CAST(? AS TEXT)".into(),
            _ => "?".into(),
        }
    }

    /// `octet_length` measures a value without loading it. One that is too long is replaced by a blob which no result takes.
    fn shown(&self, Typed(value, of_type): Typed<'_>, characters: Option<usize>) -> Expr {
        let is_computed = of_type.native.name.is_empty();
        if is_computed && !matches!(of_type.kind, Kind::Text | Kind::Any) {
            return value.clone();
        }
        let (bytes, cut) = match characters {
            Some(characters) => (MAX_VALUE as usize - 1_000, format!("substr($1, 1, {})", characters + 1)),
            None => (MAX_CELL, "$1".into()),
        };
        let too_long = MAX_CELL + 1;
        let template = format!("CASE WHEN octet_length($1) > {bytes} THEN zeroblob({too_long}) ELSE {cut} END");
        sql(&template, &[value])
    }

    fn view(&self, Typed(value, of_type): Typed<'_>, form: Form, zone: &Zone) -> Expr {
        let meaning = match of_type.kind {
            Kind::Boolean => {
                let words = BOOLEANS.map(|(word, truth)| format!(" WHEN '{word}' THEN {}", u8::from(truth)));
                format!("CASE lower($1){} ELSE $1 END", words.concat())
            }
            Kind::Integer { .. } => "+$1".into(),
            Kind::Time { .. } => "strftime('%H:%M:%f', $1)".into(),
            _ => self.functions.instant(),
        };
        let template = match form {
            Form::Plain | Form::Raw | Form::Unicode => return value.clone(),
            Form::Spelling => return spelling(value),
            Form::Instant if of_type.kind != Kind::Date && !zone.is_utc() => "porthole_instant($1, $2)",
            Form::Instant | Form::Meaning => &meaning,
            Form::Rank => &format!("coalesce({meaning}, $1)"),
            Form::IfNumber => "CASE WHEN typeof($1) IN ('integer', 'real') THEN $1 END",
            Form::UnlessNumber => "CASE WHEN typeof($1) NOT IN ('integer', 'real') THEN $1 END",
        };
        sql(template, &[value, &Expr::val(zone.name())])
    }

    /// Without the cast, SQLite would put the operand of `=` in place of the column throughout the statement, and so also in
    /// the condition that keeps it from loading a huge one.
    fn operand(&self, of_type: &Type, given: Slot) -> Expr {
        let is_text = of_type.kind == Kind::Text && matches!(given.kind, SlotKind::Text { .. });
        if is_text {
            sql("CAST($1 AS TEXT)", &[&slot(given)])
        } else {
            slot(given)
        }
    }

    fn compare(&self, Typed(value, of_type): Typed<'_>, operator: Operator, given: Slot) -> Expr {
        let parts = |of: &str| {
            format!("(SELECT json_group_array(json_array(fullkey, type, atom) ORDER BY fullkey) FROM json_tree({of}))")
        };
        let template = match of_type.kind {
            _ if operator.matches_text() => self.functions.has(operator),
            // The same document, whatever its spacing and its order of keys.
            Kind::Json => format!(
                "CASE WHEN json_valid($1) THEN {} = {} ELSE 0 END",
                parts("$1"),
                parts("$2")
            ),
            _ => return comparison(value.clone(), operator, self.operand(of_type, given)),
        };
        sql(&template, &[value, &slot(given)])
    }

    fn seeks_by_row(&self, _: &Type) -> bool {
        true
    }

    fn is_null(&self, Typed(value, _): Typed<'_>) -> Expr {
        value.clone().is_null()
    }

    fn nulls(&self, descending: bool) -> Nulls {
        if descending { Nulls::Last } else { Nulls::LastIfAsked }
    }

    fn pairs(&self, Typed(through, through_type): Typed<'_>, Typed(key, key_type): Typed<'_>) -> Vec<(Expr, Expr)> {
        let mut pairs = vec![(through.clone(), key.clone())];
        if !matches!(
            (&through_type.kind, &key_type.kind),
            (Kind::Integer { .. }, Kind::Integer { .. })
        ) {
            pairs.push((spelling(through), spelling(key)));
        }
        // A key without a type can hold both 7 and '7', which are spelled alike.
        if key_type.native.name == UNTYPED {
            pairs.push((sql("typeof($1)", &[through]), sql("typeof($1)", &[key])));
        }
        pairs
    }

    fn in_outer_join(&self, rules: Expr) -> Expr {
        rules
    }

    fn readable(&self, Typed(column, of_type): Typed<'_>, _: bool) -> Option<Expr> {
        let can_be_huge = matches!(of_type.kind, Kind::Text | Kind::Json | Kind::Bytes | Kind::Any);
        let template = format!("coalesce(octet_length($1), 0) < {}", MAX_VALUE - 1_000);
        // Only our own connections refuse to load a huge value.
        (can_be_huge && self.functions == Functions::Ours).then(|| sql(&template, &[column]))
    }

    fn tells_unreadable_exactly(&self) -> bool {
        true
    }

    fn stored(&self, raw: &Expr, stored: Stored, kind: &Kind) -> Expr {
        let time = sql(&self.functions.stored(stored), &[raw]);
        if *kind == Kind::Date {
            self.part(&time, Part::Day)
        } else {
            time
        }
    }

    fn json(&self, Typed(document, _): Typed<'_>, path: &[String], kind: &Kind) -> Expr {
        let cases = match kind {
            Kind::Text => "WHEN 'text' THEN json_extract($1, $2)",
            Kind::Boolean => "WHEN 'true' THEN 1 WHEN 'false' THEN 0",
            _ => "WHEN 'integer' THEN json_extract($1, $2) + 0.0 WHEN 'real' THEN json_extract($1, $2)",
        };
        let template = format!("CASE WHEN json_valid($1) THEN CASE json_type($1, $2) {cases} END END");
        sql(&template, &[document, &Expr::val(json_path(path))])
    }

    fn exact(&self, Typed(number, _): Typed<'_>) -> Expr {
        number.clone()
    }

    fn float(&self, Typed(number, _): Typed<'_>) -> Expr {
        sql("CAST($1 AS REAL)", &[number])
    }

    fn rounded(&self, decimal: Expr, sign: Sign) -> Expr {
        let template = match sign {
            Sign::Add | Sign::Subtract => self.functions.rounded_sum("$1"),
            _ => self.functions.rounded_product("$1"),
        };
        sql(&template, &[&decimal])
    }

    fn local(&self, time: &Expr, zone: &Zone) -> Expr {
        sql("porthole_local($1, $2)", &[time, &Expr::val(zone.name())])
    }

    fn micros(&self, time: &Expr) -> Expr {
        sql(self.functions.micros(), &[time])
    }

    fn part(&self, time: &Expr, part: Part) -> Expr {
        sql(&self.functions.part(part, None), &[time])
    }

    fn part_of_stored(&self, raw: &Expr, stored: Stored, part: Part) -> Expr {
        sql(&self.functions.part(part, Some(stored)), &[raw])
    }

    fn period_start(&self, _: &Expr, _: Part) -> Option<Expr> {
        None
    }

    fn median(&self, _: Typed<'_>) -> Option<Expr> {
        None
    }

    fn subqueries(&self) -> Subqueries {
        Subqueries::AsWritten
    }

    fn total(&self, summary: Option<Summary>, Typed(value, of_type): Typed<'_>) -> Expr {
        let functions = self.functions;
        let of_decimals = functions.rounded_sum(functions.sum());
        let template = match (summary, &of_type.kind) {
            (Some(Summary::Sum), Kind::Decimal) => &of_decimals,
            (Some(Summary::Sum), _) => functions.sum(),
            (Some(Summary::Avg), Kind::Decimal) => {
                &functions.rounded_product(&format!("{of_decimals} * 1.0 / count($1)"))
            }
            (Some(Summary::Avg), _) => "avg($1)",
            (Some(Summary::Min), kind) if kind.is_dated() => &format!("min({})", functions.moment()),
            (Some(Summary::Max), kind) if kind.is_dated() => &format!("max({})", functions.moment()),
            (Some(Summary::Max), _) => "max($1)",
            _ => "min($1)",
        };
        sql(template, &[value])
    }
}

/// The value as text that equals only the very same bytes.
fn spelling(value: &Expr) -> Expr {
    sql("CAST($1 AS TEXT) COLLATE BINARY", &[value])
}
