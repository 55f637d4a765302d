//! Holds every name in a [`Select`] against the schema, and gathers all that is wrong with it.

use std::sync::Arc;

use connector_core::{Flaws, Supplied};

use super::{Condition, Expression, Key, Link, Output, Plan, Scope, guard::Guard, query, totals};
use crate::{
    Filter, Kind, Lookup, Schema, Select, SetupError, Table, Tenancy, argument, render,
    sql::{Dialect, Field, Statement},
};

pub(super) async fn plan(schema: &Schema, select: &Select) -> Result<Plan, SetupError> {
    let mut resolver =
        Resolver { schema, dialect: schema.database.0.dialect, flaws: select.flaws(), guard: Guard::default() };
    match resolver.plan(select).await? {
        Some(plan) if resolver.flaws.0.is_empty() => Ok(plan),
        _ => Err(SetupError::Invalid(resolver.flaws)),
    }
}

/// What a tool's result rows are.
pub(super) struct Shape {
    pub(super) totals: Option<totals::Totals>,
    pub(super) shown: Vec<Named>,
    /// Each column, and whether it descends.
    pub(super) order: Vec<(Field, bool)>,
    /// What tells them apart.
    pub(super) key: Vec<Field>,
}

/// Something that can be shown, under its name in the result.
pub(super) struct Named {
    pub(super) name: String,
    pub(super) field: Field,
    /// For a lookup: the way to the row that `field` is in, and that row's tenant column.
    pub(super) via: Option<(Link, Option<Field>)>,
}

impl Named {
    /// `value`, which is some SQL over `field`, as seen from the tool's own row.
    pub(super) fn expression(&self, value: String) -> Expression {
        match self.via.clone() {
            Some((link, tenant)) => Expression::Lookup { value, link: Box::new(link), tenant: tenant.map(Box::new) },
            None => Expression::Plain(value),
        }
    }
}

pub(super) struct Resolver<'a> {
    schema: &'a Schema,
    pub(super) dialect: Dialect,
    flaws: Flaws,
    guard: Guard,
}

impl Resolver<'_> {
    async fn plan(&mut self, select: &Select) -> Result<Option<Plan>, SetupError> {
        let Some(table) = self.table("table", &select.table).await? else { return Ok(None) };
        let scope = self.scope(&table, &select.tenancy).await?;
        let conditions = self.conditions("where", &table, "t", &select.conditions);
        let filters = select.filters.iter().filter_map(|filter| self.filter(&table, filter)).collect();
        let mut lookups = Vec::new();
        for lookup in &select.lookups {
            let is_group = select.groups.iter().any(|group| group.column == lookup.name);
            lookups.extend(self.lookup(&table, lookup, is_group).await?);
        }
        let Shape { totals, shown, order, key } = if select.totals.is_empty() {
            self.rows(&table, select, lookups)
        } else {
            totals::resolve(self, &table, select, &lookups)
        };
        let mut cells = Vec::new();
        let outputs = self.outputs(select, &shown, &mut cells);
        let has_cursor = !key.is_empty();
        let order = self.order(order, key, &mut cells);
        let (dialect, from, limit) = (self.dialect, self.dialect.table(&table), select.limit);
        Ok(scope.map(|scope| Plan {
            dialect,
            table: from,
            guard: std::mem::take(&mut self.guard),
            scope,
            conditions,
            filters,
            totals,
            cells,
            outputs,
            order,
            has_cursor,
            limit,
        }))
    }

    fn rows(&mut self, table: &Table, select: &Select, lookups: Vec<Named>) -> Shape {
        let mut shown = Vec::new();
        for (place, name) in select.columns.iter().enumerate() {
            let field = self.field(&format!("columns.{place}"), table, "t", name);
            shown.extend(field.map(|field| Named { name: name.clone(), field, via: None }));
        }
        shown.extend(lookups);
        let order = select.order.iter().enumerate().filter_map(|(place, order)| {
            Some((self.sortable(&format!("order_by.{place}"), table, &order.column)?, order.descending))
        });
        let order = order.collect();
        let names = if select.key.is_empty() { table.primary_key() } else { &select.key };
        let enforced =
            table.indexes.iter().any(|index| index.unique && index.columns.iter().all(|column| names.contains(column)));
        let key =
            names.iter().enumerate().filter_map(|(place, name)| self.sortable(&format!("key.{place}"), table, name));
        let mut key: Vec<Field> = key.collect();
        let spellings: Vec<Field> = key.iter().filter_map(|field| self.dialect.spelling(field)).collect();
        if !enforced {
            key.extend(spellings);
        } else if !spellings.is_empty() {
            self.guard.assume_page_key(self.dialect, table, names);
        }
        Shape { totals: None, shown, order, key }
    }

    fn outputs(&mut self, select: &Select, shown: &[Named], cells: &mut Vec<Expression>) -> Vec<Output> {
        for named in shown.iter().filter(|named| select.truncate.iter().any(|(name, _)| *name == named.name)) {
            if !matches!(named.field.column.kind, Kind::Text | Kind::Json | Kind::Any | Kind::Other { .. }) {
                self.flaw(&format!("truncate.{}", named.name), format!("{} is not text", named.name));
            }
        }
        let mut outputs = Vec::new();
        for (place, named) in shown.iter().enumerate() {
            let truncate =
                select.truncate.iter().find(|(name, _)| *name == named.name).map(|(_, characters)| *characters);
            let mut label = vec![if place == 0 { b'{' } else { b',' }];
            render::json(&mut label, &named.name);
            label.push(b':');
            let cell = cell_for(cells, named.expression(self.dialect.shown(&named.field, truncate)));
            outputs.push(Output { label, kind: named.field.column.kind.clone(), truncate, cell });
        }
        outputs
    }

    /// The order, made total by the key. That goes the way of the last column, so that one index can serve all of it.
    fn order(&self, order: Vec<(Field, bool)>, key: Vec<Field>, cells: &mut Vec<Expression>) -> Vec<Key> {
        let (last, paged) = (order.last().is_some_and(|(_, descending)| *descending), !key.is_empty());
        let wanted = order.into_iter().chain(key.into_iter().map(|field| (field, last)));
        let sorted = wanted.flat_map(|(field, descending)| {
            self.dialect.sortable(&field).into_iter().map(move |field| (field, descending))
        });
        let mut keys: Vec<Key> = Vec::new();
        for (field, descending) in sorted {
            if !keys.iter().any(|key| key.field.sql == field.sql) {
                let cell = if paged { cell_for(cells, Expression::Plain(self.dialect.position(&field))) } else { 0 };
                keys.push(Key { field, descending, cell });
            }
        }
        keys
    }

    async fn scope(&mut self, table: &Table, tenancy: &Tenancy) -> Result<Option<Scope>, SetupError> {
        let parent = match tenancy {
            Tenancy::Column(column) => return Ok(self.id_field("tenant", table, "t", column).map(Scope::Column)),
            Tenancy::Parent(parent) => parent,
        };
        let Some(other) = self.table("tenant.table", &parent.table).await? else { return Ok(None) };
        let link = self.link("tenant", table, &parent.through, &other, &parent.key);
        self.guard.assume_unique(self.dialect, &other, &parent.key);
        let tenant = self.id_field("tenant.column", &other, "p", &parent.column);
        let conditions = self.conditions("tenant.where", &other, "p", &parent.conditions);
        Ok(link.zip(tenant).map(|(link, tenant)| Scope::Parent { link: Box::new(link), tenant, conditions }))
    }

    async fn lookup(&mut self, table: &Table, lookup: &Lookup, is_group: bool) -> Result<Option<Named>, SetupError> {
        let key = format!("lookups.{}", lookup.name);
        let Some(other) = self.table(&format!("{key}.table"), &lookup.table).await? else { return Ok(None) };
        let link = self.link(&key, table, &lookup.through, &other, &lookup.key);
        // The servers refuse a second row for one value by themselves.
        if self.dialect == Dialect::Sqlite {
            self.guard.assume_unique(self.dialect, &other, &lookup.key);
        }
        let field = self.field(&format!("{key}.column"), &other, "p", &lookup.column);
        if let Some(field) = field.as_ref().filter(|_| is_group) {
            self.guard.assume_order(self.dialect, &other, &field.column);
        }
        let tenant =
            lookup.tenant.as_ref().and_then(|column| self.id_field(&format!("{key}.tenant"), &other, "p", column));
        Ok(link.zip(field).map(|(link, field)| Named { name: lookup.name.clone(), field, via: Some((link, tenant)) }))
    }

    fn link(&mut self, key: &str, table: &Table, through: &str, other: &Table, other_key: &str) -> Option<Link> {
        let through = self.field(&format!("{key}.through"), table, "t", through);
        let field = self.field(&format!("{key}.key"), other, "p", other_key)?;
        if !other.is_unique(other_key) {
            let message =
                format!("{}.{other_key} must be unique by itself: a primary key, or with a unique index", other.name);
            self.flaw(&format!("{key}.key"), message);
        }
        Some(Link { through: through?, from: format!("{} AS p", self.dialect.table(other)), key: field })
    }

    fn conditions(&mut self, key: &str, table: &Table, alias: &str, given: &[(String, Supplied)]) -> Vec<Condition> {
        let condition = |(column, value): &(String, Supplied)| {
            let key = format!("{key}.{column}");
            match value {
                Supplied::Caller(part) => Some(Condition::Caller(self.id_field(&key, table, alias, column)?, *part)),
                Supplied::Constant(value) => {
                    let field = self.field(&key, table, alias, column)?;
                    if let Err(expected) = query::constant(&mut Statement::new(self.dialect), &field, value) {
                        self.flaw(&key, format!("must be {expected}"));
                    }
                    Some(Condition::Constant(field, value.clone()))
                }
            }
        };
        given.iter().filter_map(condition).collect()
    }

    fn filter(&mut self, table: &Table, filter: &Filter) -> Option<(Filter, Field)> {
        let key = format!("filters.{}", filter.name);
        let field = self.field(&key, table, "t", &filter.column)?;
        if argument::schema(&field.column.kind, filter.operator).is_none() {
            self.flaw(&key, format!("`{}` does not work on the type of {}", filter.operator.as_str(), filter.column));
        }
        Some((filter.clone(), field))
    }

    async fn table(&mut self, key: &str, name: &str) -> Result<Option<Arc<Table>>, SetupError> {
        let table = self.schema.table(name).await?;
        if table.is_none() {
            let hint = Flaws::hint(name, self.schema.names().await?.iter().map(String::as_str));
            self.flaw(key, format!("there is no table or view {name}; {hint}"));
        } else if table.as_ref().is_some_and(|table| table.columns.is_empty()) {
            self.flaw(key, format!("{name} shows no columns to a read-only connection: it is broken, or it writes"));
            return Ok(None);
        }
        Ok(table)
    }

    pub(super) fn field(&mut self, key: &str, table: &Table, alias: &str, name: &str) -> Option<Field> {
        let column = table.column(name);
        if column.is_none() {
            self.flaw(key, format!("{} has no column {name}; {}", table.name, Flaws::hint(name, names(table))));
        }
        self.guard.assume_type(self.dialect, table, column?);
        Some(self.dialect.field(alias, column?))
    }

    fn id_field(&mut self, key: &str, table: &Table, alias: &str, name: &str) -> Option<Field> {
        let field = self.field(key, table, alias, name)?;
        if !field.column.kind.holds_ids() {
            self.flaw(
                key,
                format!("{name} cannot hold an id: it must be text, an integer, a decimal, an enum, a UUID or bytes"),
            );
        }
        Some(field)
    }

    pub(super) fn sortable(&mut self, key: &str, table: &Table, name: &str) -> Option<Field> {
        let field = self.field(key, table, "t", name)?;
        if matches!(field.column.kind, Kind::Json | Kind::Other { ordered: false }) {
            self.flaw(key, format!("values of {name} have no order"));
        }
        self.guard.assume_order(self.dialect, table, &field.column);
        Some(field)
    }

    pub(super) fn flaw(&mut self, key: &str, message: impl Into<String>) {
        self.flaws.add(key, message);
    }
}

/// Where `expression` stands among those selected. It is added unless it is there.
fn cell_for(cells: &mut Vec<Expression>, expression: Expression) -> usize {
    let same =
        |cell: &Expression| matches!((cell, &expression), (Expression::Plain(a), Expression::Plain(b)) if a == b);
    cells.iter().position(same).unwrap_or_else(|| {
        cells.push(expression);
        cells.len() - 1
    })
}

fn names(table: &Table) -> Vec<&str> {
    table.columns.iter().map(|column| column.name.as_str()).collect()
}
