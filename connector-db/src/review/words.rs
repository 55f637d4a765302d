//! Says in words who sees what of each declared table.

use connector_core::{CallerField, Flaws, Supplied};
use serde::Serialize;
use serde_json::Value;

use super::{
    Audience,
    audience::{has_no_tenant, is_restricted, is_scoped, is_shared},
};
use crate::{
    Condition, Field, Operator, Relation, Rule, TableRules, Tables, Tenant,
    model::{Origin, Step},
};

pub(super) type IsPublic<'a> = &'a (dyn Fn(&str) -> bool + Sync);

/// Who sees what of one table.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct TableReport {
    /// The name that it is declared under.
    pub name: String,
    /// The name that the database knows it by.
    pub table: String,
    /// What its rows are.
    pub description: String,
    /// Its way to the tenant.
    pub tenant: String,
    /// What a row must meet to exist for anyone.
    #[serde(rename = "where")]
    pub conditions: Vec<String>,
    /// Who sees a row. Any one of these is enough.
    pub visible: Vec<String>,
    /// What a caller needs to see any row.
    pub scopes: Vec<String>,
    /// What can be read, each with the scopes that it needs.
    pub columns: Vec<String>,
    /// Whose its rows are, as data.
    #[serde(skip)]
    pub audience: Audience,
    /// The relations that it declares.
    #[serde(skip)]
    pub relations: Vec<RelationReport>,
    /// The same columns, with all that is declared of each.
    #[serde(skip)]
    pub fields: Vec<FieldReport>,
    /// What keeps every tool from reading it, also in the tables that its rules use. Only a
    /// [report](crate::Schema::report) knows that.
    #[serde(skip)]
    pub broken_rules: Flaws,
}

/// One relation, from the table that holds the reference.
#[derive(Debug)]
#[non_exhaustive]
pub struct RelationReport {
    /// Its name.
    pub name: String,
    /// The declared table that it leads to.
    pub table: String,
    /// The columns that hold the reference.
    pub through: Vec<String>,
    /// The name of the way back.
    pub reverse: Option<String>,
    /// What a row must meet to have it.
    pub when: Vec<String>,
    /// Whether only rules may use it.
    pub is_hidden: bool,
}

/// One listed column.
#[derive(Debug)]
#[non_exhaustive]
pub struct FieldReport {
    /// Its name.
    pub name: String,
    /// What it means.
    pub description: String,
    /// The scopes that it is listed with. A [report](crate::Schema::report) adds those of what it is computed from.
    pub scopes: Vec<String>,
    /// What it is computed from, unless it is a column of the database's.
    pub computed_from: Option<String>,
    /// Its type as a describe tool names it. Only a [report](crate::Schema::report) knows that.
    pub type_name: Option<&'static str>,
}

impl FieldReport {
    pub(super) fn in_words(&self) -> String {
        match self.scopes.as_slice() {
            [] => self.name.clone(),
            scopes => format!("{} (with {})", self.name, scopes.join(" and ")),
        }
    }
}

impl Tables {
    /// Says who sees what of each table, in order. This contacts nothing. A text that a condition compares with is spelled
    /// out only if `is_public` says that it is no secret.
    pub fn describe(&self, is_public: IsPublic<'_>) -> Vec<TableReport> {
        (0..self.len()).map(|place| describe(self, place, is_public)).collect()
    }
}

fn describe(tables: &Tables, place: usize, is_public: IsPublic<'_>) -> TableReport {
    let (name, table) = tables.at(place);
    let fields: Vec<FieldReport> = table.columns.iter().map(|listed| field(listed, is_public)).collect();
    let relation = |(name, relation): &(String, Relation)| RelationReport {
        name: name.clone(),
        table: relation.table.clone(),
        through: relation.through.clone(),
        reverse: relation.reverse.clone(),
        when: in_words(&relation.when, is_public),
        is_hidden: relation.is_hidden,
    };
    TableReport {
        name: name.into(),
        table: table.stored_as(name).into(),
        description: table.description.clone(),
        tenant: way_to_tenant(tables, place),
        conditions: in_words(&table.conditions, is_public),
        visible: who_sees(tables, place, table, is_public),
        scopes: table.scopes.clone(),
        columns: fields.iter().map(FieldReport::in_words).collect(),
        audience: Audience::of(tables, place),
        relations: table.relations.iter().map(relation).collect(),
        fields,
        broken_rules: Flaws::default(),
    }
}

fn field(field: &Field, is_public: IsPublic<'_>) -> FieldReport {
    FieldReport {
        name: field.name.clone(),
        description: field.description.clone(),
        scopes: field.scopes.clone(),
        type_name: None,
        computed_from: match &field.origin {
            Origin::Column => None,
            Origin::Computed(expression) if is_public(expression) => Some(expression.clone()),
            Origin::Computed(_) => Some("an expression".into()),
            Origin::Json { column, pointer, .. } => Some(format!("{column} at {pointer}")),
        },
    }
}

fn way_to_tenant(tables: &Tables, place: usize) -> String {
    let (name, table) = tables.at(place);
    match &table.tenant {
        Tenant::Column(column) => format!("{name}.{column}"),
        Tenant::ColumnOrShared(column) => format!("{name}.{column}, and every tenant's where that is null"),
        Tenant::Placed => format!("{name} is in the tenant's own place"),
        Tenant::Shared => format!("{name} is shared by all tenants"),
        Tenant::Via(relation) | Tenant::SharedWithParent(relation) => {
            let Some(step) = tables.step(place, relation) else {
                return String::new();
            };
            let one_of = if step.is_reverse { "one of its " } else { "" };
            format!("via {one_of}{}, then {}", step.name, way_to_tenant(tables, step.to))
        }
    }
}

fn who_sees(tables: &Tables, place: usize, table: &TableRules, is_public: IsPublic<'_>) -> Vec<String> {
    let sees = |step: Step<'_>| {
        let seen = format!("sees its {} in {}", step.name, tables.name_at(step.to));
        match in_words(&step.relation.when, is_public).join(" and ").as_str() {
            "" => seen,
            when => format!("{seen} (joined when {when})"),
        }
    };
    // The parent that gives a row its tenant is only worth naming if not everyone of the tenant sees it.
    let to_parent = table
        .tenant
        .relation()
        .and_then(|relation| tables.step(place, relation));
    let to_guarded_parent = to_parent
        .filter(|step| !step.relation.when.is_empty() || is_restricted(tables, step.to) || is_scoped(tables, step.to));
    let anyone = if has_no_tenant(tables, place) {
        "anyone of any tenant"
    } else if is_shared(tables, place) {
        "anyone of each tenant that has the row"
    } else {
        "anyone of the tenant"
    };
    let rule = |rule: &Rule| {
        let via = rule.via.as_deref().and_then(|relation| tables.step(place, relation));
        let of_table = table.scopes.iter().filter(|scope| !rule.scopes.contains(scope));
        let scopes = of_table.chain(&rule.scopes);
        let mut who: Vec<String> = scopes.map(|scope| format!("has the scope {scope}")).collect();
        who.extend([via, to_guarded_parent].into_iter().flatten().map(sees));
        who.dedup();
        let who = if who.is_empty() {
            anyone.into()
        } else {
            format!("whoever {}", who.join(" and "))
        };
        if rule.conditions.is_empty() {
            who
        } else {
            format!("{who}, where {}", in_words(&rule.conditions, is_public).join(" and "))
        }
    };
    if table.visible.is_empty() {
        vec![rule(&Rule::new())]
    } else {
        table.visible.iter().map(rule).collect()
    }
}

/// Conditions in words, for people.
fn in_words(conditions: &[(String, Condition)], is_public: IsPublic<'_>) -> Vec<String> {
    conditions
        .iter()
        .map(|(column, condition)| condition_in_words(column, condition, is_public))
        .collect()
}

fn condition_in_words(column: &str, condition: &Condition, is_public: IsPublic<'_>) -> String {
    let Condition { operator, value } = condition;
    let may_show = |value: &Value| match value {
        Value::String(text) => is_public(text),
        Value::Array(_) | Value::Object(_) => false,
        Value::Null | Value::Bool(_) | Value::Number(_) => true,
    };
    let is_negative = operator.is_negative() || *operator == Operator::IsNotNull;
    let null = |is_not: bool| format!("{column} is {}null", if is_not { "not " } else { "" });
    let value = match value {
        Supplied::Constant(Value::Null) => return null(is_negative),
        Supplied::Constant(Value::Bool(truth)) if matches!(operator, Operator::IsNull | Operator::IsNotNull) => {
            return null(is_negative == *truth);
        }
        Supplied::Caller(CallerField::Claim(name)) => format!("the caller's claim {name}"),
        Supplied::Caller(field) => format!("the caller's {field}"),
        Supplied::Constant(plain) if may_show(plain) => plain.to_string(),
        Supplied::Constant(list @ Value::Array(items)) if items.iter().all(may_show) => list.to_string(),
        Supplied::Constant(Value::Array(_)) => "a fixed list".into(),
        Supplied::Constant(_) => "a fixed value".into(),
    };
    let is_list = matches!(condition.value, Supplied::Constant(Value::Array(_)));
    let verb = match operator {
        Operator::In => "is one of",
        Operator::NotIn => "is none of",
        Operator::Equal if is_list => "is one of",
        Operator::NotEqual if is_list => "is none of",
        other => other.as_str(),
    };
    format!("{column} {verb} {value}")
}
