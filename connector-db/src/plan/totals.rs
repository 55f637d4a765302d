//! Aggregates and their groups. They form a subquery, which is then paged like any table.

use super::{
    Expression,
    resolve::{Named, Resolver, Shape},
};
use crate::{
    Aggregate, Column, Group, Identifier, Kind, Select, Table,
    sql::{Dialect, Field, INSTANT},
};

pub(super) struct Totals {
    /// The groups, then the aggregates.
    pub(super) expressions: Vec<Expression>,
    pub(super) group_by: String,
}

pub(super) fn resolve(resolver: &mut Resolver<'_>, table: &Table, select: &Select, lookups: &[Named]) -> Shape {
    let mut parts = Vec::new();
    for (place, by) in select.groups.iter().enumerate() {
        parts.extend(group(resolver, &format!("group_by.{place}"), table, by, lookups).map(|part| (by.name(), part)));
    }
    let groups = parts.len();
    for (name, total) in &select.totals {
        parts.extend(aggregate(resolver, &format!("totals.{name}"), table, total).map(|part| (name.clone(), part)));
    }

    let (mut expressions, mut shown) = (Vec::new(), Vec::new());
    for (place, (name, (expression, column))) in parts.into_iter().enumerate() {
        let column = Column { name: Identifier::numbered(place), nullable: true, ..column };
        expressions.push(expression);
        shown.push(Named { name, field: resolver.dialect.field("g", &column), via: None });
    }
    let mut order = Vec::new();
    for by in &select.order {
        let name = Group::from(by.column.as_str()).name();
        order.extend(shown.iter().find(|named| named.name == name).map(|named| (named.field.clone(), by.descending)));
    }
    let key = shown.iter().take(groups).map(|named| named.field.clone()).collect();
    let group_by =
        (1..=groups).map(|place| format!("{} {place}", if place == 1 { " GROUP BY" } else { "," })).collect();
    Shape { totals: Some(Totals { expressions, group_by }), shown, order, key }
}

fn group(
    resolver: &mut Resolver<'_>,
    key: &str,
    table: &Table,
    by: &Group,
    lookups: &[Named],
) -> Option<(Expression, Column)> {
    let own;
    let named = match lookups.iter().find(|lookup| lookup.name == by.column) {
        Some(lookup) => lookup,
        None => {
            own = Named { name: by.column.clone(), field: resolver.sortable(key, table, &by.column)?, via: None };
            &own
        }
    };
    let (dialect, column) = (resolver.dialect, &named.field.column);
    let Some(period) = by.period else { return Some((named.expression(named.field.sql.clone()), column.clone())) };
    let loosely_typed = dialect == Dialect::Sqlite && matches!(column.kind, Kind::Text | Kind::Any);
    if !(matches!(column.kind, Kind::Date | Kind::Timestamp { .. }) || loosely_typed) {
        resolver.flaw(key, format!("{} is not a date or a timestamp", by.column));
    }
    Some((named.expression(dialect.period(&named.field, period)), computed(Kind::Text, "text")))
}

fn aggregate(resolver: &mut Resolver<'_>, key: &str, table: &Table, total: &Aggregate) -> Option<(Expression, Column)> {
    let (dialect, count) = (resolver.dialect, computed(Kind::Integer { wide: true }, "int8"));
    let (function, Some(name)) = total.parts() else { return Some((Expression::Plain("count(*)".into()), count)) };
    let Field { sql, column } = resolver.field(key, table, "t", name)?;
    let plain = format!("{function}({sql})");
    let (sql, column) = match (total, &column.kind) {
        (Aggregate::Count(_), _) => (plain, count),
        (Aggregate::Min(_) | Aggregate::Max(_), kind) => match kind {
            Kind::Date | Kind::Timestamp { .. } if dialect == Dialect::Sqlite => {
                (format!("{function}({INSTANT}({sql}, 1))"), column)
            }
            Kind::Integer { .. } | Kind::Decimal | Kind::Float { .. } | Kind::Text | Kind::Any => (plain, column),
            Kind::Date | Kind::Time { .. } | Kind::Timestamp { .. } => (plain, column),
            _ => {
                resolver
                    .flaw(key, format!("{function} needs numbers, text, dates or times, which {name} does not hold"));
                return None;
            }
        },
        // SQLite stores decimals as floats. Fifteen digits are what a float keeps of them, and the rest is noise.
        (_, Kind::Decimal) if dialect == Dialect::Sqlite => {
            let rounded = format!("CAST(printf('%.15g', round({plain}, 10)) AS REAL)");
            (format!("CASE typeof({plain}) WHEN 'real' THEN {rounded} ELSE {plain} END"), column)
        }
        (Aggregate::Sum(_), Kind::Integer { .. }) => (plain, count),
        (_, Kind::Integer { .. } | Kind::Decimal | Kind::Any) => (plain, computed(Kind::Decimal, "numeric")),
        (_, Kind::Float { .. }) => {
            let sql = if dialect == Dialect::Postgres { format!("{function}({sql}::float8)") } else { plain };
            (sql, computed(Kind::Float { single: false }, "float8"))
        }
        _ => {
            resolver.flaw(key, format!("{function} needs numbers, which {name} does not hold"));
            return None;
        }
    };
    Some((Expression::Plain(sql), column))
}

fn computed(kind: Kind, postgres_type: &str) -> Column {
    let (name, native) = (Identifier::numbered(0), postgres_type.into());
    Column {
        name,
        kind,
        length: None,
        nullable: true,
        comment: String::new(),
        native,
        declared: String::new(),
        collation: None,
    }
}
