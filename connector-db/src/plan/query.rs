//! The SELECT builder. Every statement that reads rows is made by [`select`], and so has the tenant predicate.

use std::mem::discriminant;

use connector_core::{Caller, CallerField, Error};
use serde_json::{Map, Value};

use super::{
    Condition, Expression, Key, Link, Plan, Scope,
    guard::{Guard, Occasion},
};
use crate::{
    Operator, argument,
    sql::{Dialect, Field, NEVER, Param, Statement},
};

/// A statement whose lists have more values than this in all is not kept prepared. Each mix of lengths is another
/// statement, and a long one takes hundreds of kilobytes on the server.
const MAX_KEPT_VALUES: usize = 10;

/// The statements for one page, to be run in turn until it is full.
pub(super) fn page(
    plan: &Plan,
    caller: &Caller,
    values: &Map<String, Value>,
    limit: usize,
    after: Option<&[Option<Param>]>,
) -> Result<Vec<Statement>, Error> {
    let listed: usize = values.values().filter_map(Value::as_array).map(Vec::len).sum();
    let statement = |range| {
        let statement = select(plan, Some(&plan.guard), Some(caller), values, limit, range)?;
        Ok(Statement { is_kept: listed <= MAX_KEPT_VALUES, ..statement })
    };
    // An id that no row can have is answered here, since a row-level policy may fail on it. A grand total still has its row.
    let (Scope::Column(tenant) | Scope::Parent { tenant, .. }) = &plan.scope;
    let has_rows = Statement::new(plan.dialect).is_id(tenant, caller.tenant().as_str()).is_some();
    if !has_rows && (plan.totals.is_none() || plan.has_cursor) {
        return statement(Range::All).map(|_| Vec::new());
    }
    let (Some(position), Some(first)) = (after, plan.order.first()) else { return Ok(vec![statement(Range::All)?]) };
    let mut statements = vec![statement(Range::After(position))?];
    // No index serves `x > 1 OR x IS NULL`, so the far side of the NULLs is a statement of its own.
    match (position.first().is_some_and(Option::is_some), nulls_come_last(plan.dialect, first)) {
        (true, true) if first.field.column.nullable => statements.push(statement(Range::Where(first, "IS NULL"))?),
        (false, false) => statements.push(statement(Range::Where(first, "IS NOT NULL"))?),
        _ => {}
    }
    Ok(statements)
}

/// The tool's statement for nobody. It matches no row.
pub(super) fn probe(plan: &Plan) -> Result<Statement, Error> {
    let probe = select(plan, Some(&plan.guard), None, &Map::new(), plan.limit, Range::All)?;
    Ok(Statement { is_kept: false, ..probe })
}

/// Text that changes whenever a cursor of the tool would come to mean something else.
pub(super) fn outline(plan: &Plan) -> Result<String, Error> {
    let mut outline = select(plan, None, None, &Map::new(), plan.limit, Range::All)?.text;
    for key in &plan.order {
        let column = &key.field.column;
        outline += &format!("\0{:?} {} {:?}", discriminant(&column.kind), column.native, column.collation);
        // An enum's position is that of its label, or its label's number.
        if plan.dialect == Dialect::MySql && column.declared.contains('\'') {
            outline += &column.declared;
        }
    }
    Ok(outline + &plan.guard.sorting)
}

enum Range<'a> {
    All,
    After(&'a [Option<Param>]),
    Where(&'a Key, &'static str),
}

fn select(
    plan: &Plan,
    guard: Option<&Guard>,
    caller: Option<&Caller>,
    values: &Map<String, Value>,
    limit: usize,
    range: Range<'_>,
) -> Result<Statement, Error> {
    let mut builder = Builder { sql: Statement::new(plan.dialect), caller, is_guarded: guard.is_some() };
    let in_scope = plan.totals.is_none().then_some(plan.table.as_str());
    let occasion = Occasion { in_scope, continues: !matches!(range, Range::All) };
    let mut cells = builder.expressions(&plan.cells)?;
    cells.extend(guard.into_iter().flat_map(|guard| guard.cells(&mut builder.sql, occasion)));
    let mut text = format!("SELECT {} FROM ", cells.join(", "));
    let mut conditions = match &plan.totals {
        None => {
            text += &format!("{} AS t", plan.table);
            builder.conditions(plan, values)?
        }
        Some(totals) => {
            let named = builder.expressions(&totals.expressions)?.into_iter().enumerate();
            let columns: Vec<String> = named.map(|(place, sql)| format!("{sql} AS c{place}")).collect();
            let conditions = builder.conditions(plan, values)?.join(" AND ");
            text += &format!(
                "(SELECT {} FROM {} AS t WHERE {conditions}{}) AS g",
                columns.join(", "),
                plan.table,
                totals.group_by
            );
            Vec::new()
        }
    };
    match range {
        Range::All => {}
        Range::After(position) => conditions.push(builder.after(&plan.order, position)),
        Range::Where(key, test) => conditions.push(format!("{} {test}", key.field.sql)),
    }
    conditions.extend(guard.and_then(|guard| guard.condition(&mut builder.sql, occasion)));
    for (place, condition) in conditions.iter().enumerate() {
        text.extend([if place == 0 { " WHERE " } else { " AND " }, condition]);
    }
    for (place, key) in plan.order.iter().enumerate() {
        text.extend([
            if place == 0 { " ORDER BY " } else { ", " },
            &key.field.sql,
            if key.descending { " DESC" } else { "" },
        ]);
    }
    // One row more shows whether there are more. PostgreSQL keeps a plan only where it knows the limit, so the tool's
    // own is written out.
    let rows =
        if limit == plan.limit { (limit + 1).to_string() } else { builder.sql.bind(Param::Int(limit as i64 + 1)) };
    text.extend([" LIMIT ", &rows]);
    text.extend(guard.map(|guard| guard.offset(&mut builder.sql, occasion)));
    Ok(Statement { text, ..builder.sql })
}

struct Builder<'a> {
    sql: Statement,
    caller: Option<&'a Caller>,
    is_guarded: bool,
}

impl Builder<'_> {
    fn expressions(&mut self, expressions: &[Expression]) -> Result<Vec<String>, Error> {
        expressions.iter().map(|expression| self.expression(expression)).collect()
    }

    fn expression(&mut self, expression: &Expression) -> Result<String, Error> {
        let (value, link, tenant) = match expression {
            Expression::Plain(sql) => return Ok(sql.clone()),
            Expression::Lookup { value, link, tenant } => (value, link, tenant),
        };
        let mut conditions: Vec<String> =
            self.pairs(link).iter().map(|(ours, theirs)| format!("{theirs} = {ours}")).collect();
        if let Some(tenant) = tenant {
            conditions.push(self.is_caller(tenant, CallerField::Tenant)?);
        }
        // A subquery for one value cannot multiply rows, as a join could.
        Ok(format!("(SELECT {value} FROM {} WHERE {})", link.from, conditions.join(" AND ")))
    }

    /// The tenant predicate, then the fixed conditions, then the filters. They only ever narrow each other.
    fn conditions(&mut self, plan: &Plan, values: &Map<String, Value>) -> Result<Vec<String>, Error> {
        let mut all = vec![self.scope(&plan.scope)?];
        for condition in &plan.conditions {
            all.push(self.condition(condition)?);
        }
        for (filter, field) in &plan.filters {
            if let Some(value) = values.get(&filter.name) {
                let wrong = |expected| Error::invalid_input(format!("{} must be {expected}.", filter.name));
                all.push(argument::condition(&mut self.sql, field, filter.operator, value).map_err(wrong)?);
            }
        }
        Ok(all)
    }

    fn scope(&mut self, scope: &Scope) -> Result<String, Error> {
        let (link, tenant, conditions) = match scope {
            Scope::Column(tenant) => return self.is_caller(tenant, CallerField::Tenant),
            Scope::Parent { link, tenant, conditions } => (link, tenant, conditions),
        };
        let mut inner = vec![self.is_caller(tenant, CallerField::Tenant)?];
        for condition in conditions {
            inner.push(self.condition(condition)?);
        }
        let (ours, theirs): (Vec<_>, Vec<_>) = self.pairs(link).into_iter().unzip();
        let (ours, theirs, inner) = (ours.join(", "), theirs.join(", "), inner.join(" AND "));
        let mut scope = format!("({ours}) IN (SELECT {theirs} FROM {} WHERE {inner})", link.from);
        if self.is_guarded && self.sql.dialect == Dialect::MySql {
            // Its catalog is slow to ask whether the key is still unique. This fails on a row that has two parents.
            scope += &format!(" AND (SELECT 1 FROM {} WHERE ({theirs}) = ({ours})) = 1", link.from);
        }
        Ok(scope)
    }

    /// What must be equal between a row and its parent. Under a loose comparison a row could have two, of two tenants.
    fn pairs(&self, Link { through, key, .. }: &Link) -> Vec<(String, String)> {
        let dialect = self.sql.dialect;
        let mut pairs = vec![(through.sql.clone(), key.sql.clone())];
        if dialect.is_loose(&through.column.kind, &key.column.kind) {
            pairs.push((dialect.exactly(&through.sql), dialect.exactly(&key.sql)));
        }
        pairs
    }

    fn condition(&mut self, condition: &Condition) -> Result<String, Error> {
        match condition {
            Condition::Caller(field, part) => self.is_caller(field, *part),
            Condition::Constant(field, value) => constant(&mut self.sql, field, value).map_err(Error::internal),
        }
    }

    fn is_caller(&mut self, field: &Field, part: CallerField) -> Result<String, Error> {
        let id = self.caller.map(|caller| caller.field(part)).transpose()?;
        Ok(id.and_then(|id| self.sql.is_id(field, id)).unwrap_or(NEVER.into()))
    }

    /// The rows after `position` that are on its side of the first column's NULLs.
    fn after(&mut self, order: &[Key], position: &[Option<Param>]) -> String {
        let keys: Vec<(&Key, Option<&Param>)> = order.iter().zip(position.iter().map(Option::as_ref)).collect();
        let dialect = self.sql.dialect;
        let [(first, value), rest @ ..] = keys.as_slice() else { return NEVER.into() };
        let Some(value) = value else { return format!("{} IS NULL AND {}", first.field.sql, self.beyond(rest)) };
        let alike = |(key, value): &(&Key, Option<&Param>)| {
            key.descending == first.descending
                && value.is_some()
                && !(key.field.column.nullable && nulls_come_last(dialect, key))
        };
        let sign = if first.descending { "<" } else { ">" };
        if dialect != Dialect::MySql && rest.iter().all(alike) {
            // Compared as one row, which an index can seek to however many ties there are. MySQL seeks on the long form.
            let values =
                keys.iter().filter_map(|(key, value)| Some(self.sql.value(&key.field.column, (*value)?.clone())));
            let values: Vec<String> = values.collect();
            let columns: Vec<&str> = order.iter().map(|key| key.field.sql.as_str()).collect();
            return format!("({}) {sign} ({})", columns.join(", "), values.join(", "));
        }
        let (reached, passed) = (self.compare(first, &format!("{sign}="), value), self.compare(first, sign, value));
        format!("{reached} AND ({passed} OR {} AND {})", self.compare(first, "=", value), self.beyond(rest))
    }

    /// The rows that come later, among those that tie on all earlier columns.
    fn beyond(&mut self, keys: &[(&Key, Option<&Param>)]) -> String {
        let [(key, value), rest @ ..] = keys else { return NEVER.into() };
        let (column, nulls_last) = (&key.field.sql, nulls_come_last(self.sql.dialect, key));
        let (later, tied) = match value {
            None if nulls_last => (NEVER.into(), format!("{column} IS NULL")),
            None => (format!("{column} IS NOT NULL"), format!("{column} IS NULL")),
            Some(value) => {
                let later = self.compare(key, if key.descending { "<" } else { ">" }, value);
                let or_null = nulls_last && key.field.column.nullable;
                (if or_null { format!("{later} OR {column} IS NULL") } else { later }, self.compare(key, "=", value))
            }
        };
        format!("({later} OR {tied} AND {})", self.beyond(rest))
    }

    fn compare(&mut self, key: &Key, operator: &str, value: &Param) -> String {
        format!("{} {operator} {}", key.field.sql, self.sql.value(&key.field.column, value.clone()))
    }
}

/// A fixed condition: NULL, one value, or any of a list.
pub(super) fn constant(sql: &mut Statement, field: &Field, value: &Value) -> Result<String, argument::Expected> {
    match value {
        Value::Null => Ok(format!("{} IS NULL", field.sql)),
        Value::Array(values) if !values.is_empty() && argument::schema(&field.column.kind, Operator::In).is_some() => {
            let each: Result<Vec<_>, _> = values.iter().map(|value| constant(sql, field, value)).collect();
            Ok(format!("({})", each?.join(" OR ")))
        }
        _ => argument::condition(sql, field, Operator::Equal, value),
    }
}

/// Each engine's own place for NULLs is kept, since that is the order of its indexes.
fn nulls_come_last(dialect: Dialect, key: &Key) -> bool {
    (dialect == Dialect::Postgres) != key.descending
}
