//! Advises on what would make a tool faster or safer.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use connector_core::Error;

use super::{
    Warning,
    indexes::{self, plain},
    warning::each_once,
};
use crate::{
    Column, Operator, Schema, Select, SetupError, Table,
    engine::Grant,
    plan::{Form, Node, Operand, Plan},
    source::Source,
};

impl Schema {
    /// What stands in [`reader_sql`](Self::reader_sql) where the password belongs, with its quotes. It is no valid SQL, so
    /// that running the text as it is makes no account with a known password.
    pub const PASSWORD_PLACEHOLDER: &str = "<PASSWORD>";

    /// What would make `select` faster or safer: a missing index or right, a date that no index can serve, or row-level
    /// security without a `session`. Each comes with the SQL or the setting that mends it.
    ///
    /// # Errors
    /// If the database cannot be reached.
    pub async fn advice(&self, select: &Select) -> Result<Vec<Warning>, Error> {
        let Some(plan) = self.plan_if_it_fits(select).await? else {
            return Ok(Vec::new());
        };
        Ok(each_once(of_plan(&self.source, &plan)))
    }

    /// If our account can change a table that is declared or that one of `selects` reads: the SQL that creates an account
    /// which can only read the columns that are used of those tables. Characters of `name` that would need quoting become `_`.
    ///
    /// # Errors
    /// If the database cannot be reached.
    pub async fn reader_sql(&self, selects: &[&Select], name: &str) -> Result<Option<String>, Error> {
        let mut plans = self.plans_with_declared(selects).await?;
        let placement = self.source.placement();
        if let Some(directory) = placement.and_then(|placement| placement.directory.as_ref())
            && let Some(plan) = self.home().plan_if_it_fits(&directory.by_place()).await?
        {
            plans.push(plan);
        }
        let grants = grants_for(&plans);
        if !grants.iter().any(|grant| grant.table.writable) {
            return Ok(None);
        }
        let name = format!("{:.32}", plain(name).to_lowercase());
        let inspector = self.inspector().await?;
        let mut lines = self
            .source
            .dialect
            .reader_sql(&inspector, &grants, &name, Self::PASSWORD_PLACEHOLDER)
            .await?;
        if placement.is_some() {
            let note = "-- That is for the sample. Grant the same in each tenant's place, \
                and on a directory in its own database.";
            lines.push(note.into());
        }
        Ok(Some(lines.join("\n")))
    }

    /// The schema of the database in the URL, where a directory is.
    pub(super) fn home(&self) -> Self {
        Self::new(Arc::new(self.source.home()))
    }

    /// A plan of all that the declared tables say, and one for each of `selects`. Those with flaws are left out.
    pub(super) async fn plans_with_declared(&self, selects: &[&Select]) -> Result<Vec<Plan>, Error> {
        let mut plans = Vec::new();
        let live = self.declared_live().await?;
        if let Ok(plan) = self.source.resolver(&live).everything() {
            plans.push(plan);
        }
        for select in selects {
            if let Some(plan) = self.plan_if_it_fits(select).await? {
                plans.push(plan);
            }
        }
        Ok(plans)
    }

    async fn plan_if_it_fits(&self, select: &Select) -> Result<Option<Plan>, Error> {
        match self.plan(select).await {
            Ok(plan) => Ok(Some(plan)),
            Err(SetupError::Invalid(_)) => Ok(None),
            Err(SetupError::Unavailable(error)) => Err(error),
        }
    }
}

pub(super) fn of_plan(source: &Source, plan: &Plan) -> Vec<Warning> {
    let mut advice = indexes::of_plan(source.dialect, plan);
    if source.dialect.keeps_dates_loosely() {
        advice.extend(loose_dates(plan));
    }
    for assumed in &plan.assumptions.tables {
        let ruled = &plan.graph[assumed.table];
        let table = &ruled.table;
        let mut advise = |text| advice.push(Warning::new(&ruled.name, text));
        if table.row_security && source.session.is_empty() {
            advise(format!(
                "row-level security applies to {}, and the source has no `session`, so its policies may hide every row. \
                 Give the setting that they read, as in:\nsession: {{ app.tenant_id: {{ caller: tenant }} }}",
                table.name
            ));
        }
        for column in &assumed.columns {
            if column.native.is_forbidden
                && let Some(schema) = &column.native.schema
            {
                advise(format!(
                    "the account may not use the schema of the type of {}.{}, so filters and pages by it fail:\n\
                     GRANT USAGE ON SCHEMA \"{schema}\" TO the account;",
                    table.name, column.name
                ));
            }
        }
    }
    advice
}

/// Each table that some plan uses, once, with the columns that any of them uses, in the table's order.
fn grants_for(plans: &[Plan]) -> Vec<Grant<'_>> {
    let mut used = BTreeMap::new();
    for (table, columns) in plans.iter().flat_map(read_by) {
        let key = (table.schema.as_str(), table.name.as_str());
        let (_, names) = used.entry(key).or_insert_with(|| (table, HashSet::new()));
        names.extend(columns.iter().map(|column| column.name.as_str()));
    }
    let mut grants = Vec::new();
    for (table, names) in used.into_values() {
        let columns = table.columns.iter();
        let columns = columns.filter(|column| names.contains(column.name.as_str())).collect();
        grants.push(Grant { table, columns });
    }
    grants
}

/// Each table that a plan uses, with the columns that it uses of it.
fn read_by(plan: &Plan) -> impl Iterator<Item = (&Table, &[Column])> {
    plan.assumptions
        .tables
        .iter()
        .map(|assumed| (&*plan.graph[assumed.table].table, assumed.columns.as_slice()))
}

/// Advice on the date columns that are sorted or filtered by what each value means, which no index serves.
fn loose_dates(plan: &Plan) -> Vec<Warning> {
    let mut values = Vec::new();
    for key in &plan.order {
        if let Node::Viewed(inner, Form::Rank) = &key.value.node {
            values.push(&**inner);
        }
    }
    for check in plan.conditions.iter().map(|check| &plan.graph[*check]) {
        let asks_for_null = matches!(check.operator, Operator::IsNull | Operator::IsNotNull)
            || check.operand == Operand::Constant(serde_json::Value::Null);
        if !asks_for_null {
            values.push(&check.value);
        }
    }
    let table = &plan.graph[plan.root].name;
    let mut advice = Vec::new();
    for value in values {
        if value.of_type.kind.is_dated()
            && let Some(column) = value.own_column()
        {
            let text = format!(
                "{table}.{column} may hold dates in any spelling, so no index serves it. If all are kept one way, say which \
                 among the `columns` of {table} in the source's `tables`:\n\
                 {column}: {{ stored: text }}    # or unix, unix_ms, julian"
            );
            advice.push(Warning::new(table, text));
        }
    }
    advice
}
