//! What a tool reads, as its author writes it down. Names are checked when the tool is made.

use std::{str::FromStr, sync::Arc};

use connector_core::{Error, Limits, Supplied};
use serde_json::{Map, Value};

pub(crate) type Mapper = Arc<dyn Fn(&Map<String, Value>) -> Result<Map<String, Value>, Error> + Send + Sync>;

/// One tenant-scoped read.
#[derive(Clone)]
pub struct Select {
    pub(crate) table: String,
    pub(crate) tenancy: Tenancy,
    pub(crate) columns: Vec<String>,
    pub(crate) filters: Vec<Filter>,
    pub(crate) conditions: Vec<(String, Supplied)>,
    pub(crate) order: Vec<Order>,
    pub(crate) key: Vec<String>,
    pub(crate) truncate: Vec<(String, usize)>,
    pub(crate) lookups: Vec<Lookup>,
    pub(crate) totals: Vec<(String, Aggregate)>,
    pub(crate) groups: Vec<Group>,
    pub(crate) limit: usize,
    pub(crate) limits: Option<Limits>,
    pub(crate) arguments: Option<(Value, Mapper)>,
}

impl Select {
    /// Rows in a page where the tool does not say.
    pub const DEFAULT_LIMIT: usize = 100;
    /// The most rows that a tool may allow in a page.
    pub const MAX_LIMIT: usize = 1_000;

    /// Reads a table or view, `schema.table` too. `tenancy` is the name of its tenant column, or a [`Parent`].
    pub fn new(table: impl Into<String>, tenancy: impl Into<Tenancy>) -> Self {
        Self {
            table: table.into(),
            tenancy: tenancy.into(),
            columns: Vec::new(),
            filters: Vec::new(),
            conditions: Vec::new(),
            order: Vec::new(),
            key: Vec::new(),
            truncate: Vec::new(),
            lookups: Vec::new(),
            totals: Vec::new(),
            groups: Vec::new(),
            limit: Self::DEFAULT_LIMIT,
            limits: None,
            arguments: None,
        }
    }

    /// Adds columns to show.
    pub fn columns(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Adds an argument with which the model narrows the rows.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filters.push(filter);
        self
    }

    /// Adds a fixed condition: the column is NULL, equals the value, or equals one of a list.
    pub fn condition(mut self, column: impl Into<String>, value: impl Into<Supplied>) -> Self {
        self.conditions.push((column.into(), value.into()));
        self
    }

    /// Adds to the order. With totals, it names a total or a group.
    pub fn order_by(mut self, order: Order) -> Self {
        self.order.push(order);
        self
    }

    /// Sets the columns that tell rows apart, for cursors. The default is the primary key.
    pub fn key(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.key = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Cuts a text column or lookup at so many characters, and marks the cut with `…[cut]`.
    pub fn truncate(mut self, column: impl Into<String>, characters: usize) -> Self {
        self.truncate.push((column.into(), characters));
        self
    }

    /// Also shows a column of a parent row.
    pub fn lookup(mut self, lookup: Lookup) -> Self {
        self.lookups.push(lookup);
        self
    }

    /// Shows an aggregate under `name`, in place of columns.
    pub fn total(mut self, name: impl Into<String>, aggregate: Aggregate) -> Self {
        self.totals.push((name.into(), aggregate));
        self
    }

    /// Gives the totals for each value of `group`.
    pub fn group_by(mut self, group: Group) -> Self {
        self.groups.push(group);
        self
    }

    /// Sets the most rows in a page.
    pub fn limit(mut self, rows: usize) -> Self {
        self.limit = rows;
        self
    }

    /// Sets the deadline and the result size, in place of the database's. The size can only be lowered.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = Some(limits);
        self
    }

    /// Replaces the arguments that the filters would give. `mapper` turns arguments that fit `schema` into values by
    /// filter name. `cursor` and `limit` are added to the schema and never reach the mapper.
    pub fn arguments(
        mut self,
        schema: Value,
        mapper: impl Fn(&Map<String, Value>) -> Result<Map<String, Value>, Error> + Send + Sync + 'static,
    ) -> Self {
        self.arguments = Some((schema, Arc::new(mapper)));
        self
    }

    /// The tables that it reads.
    pub fn tables(&self) -> impl Iterator<Item = &str> {
        let parent = match &self.tenancy {
            Tenancy::Column(_) => None,
            Tenancy::Parent(parent) => Some(&parent.table),
        };
        let looked_up = self.lookups.iter().map(|lookup| &lookup.table);
        [&self.table].into_iter().chain(parent).chain(looked_up).map(String::as_str)
    }

    /// Whether only a caller with a subject can use the tool.
    pub fn needs_subject(&self) -> bool {
        let of_parent = match &self.tenancy {
            Tenancy::Column(_) => &[][..],
            Tenancy::Parent(parent) => &parent.conditions,
        };
        self.conditions.iter().chain(of_parent).any(|(_, value)| value.needs_subject())
    }
}

/// How a row belongs to a tenant. There is no way to say that it does not.
#[derive(Clone, Debug)]
pub enum Tenancy {
    /// This column holds the tenant's id.
    Column(String),
    /// A parent row does.
    Parent(Parent),
}

impl From<&str> for Tenancy {
    fn from(column: &str) -> Self {
        Self::Column(column.into())
    }
}

impl From<Parent> for Tenancy {
    fn from(parent: Parent) -> Self {
        Self::Parent(parent)
    }
}

/// The row through which another reaches its tenant.
#[derive(Clone, Debug)]
pub struct Parent {
    /// The child's column that points at the parent.
    pub through: String,
    /// The parent's table.
    pub table: String,
    /// The parent's column that is pointed at. It must be unique by itself.
    pub key: String,
    /// The parent's tenant column.
    pub column: String,
    /// Fixed conditions on the parent.
    pub conditions: Vec<(String, Supplied)>,
}

/// A column of a parent row, shown beside the row's own. It is `null` where there is no such parent.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// Its name in the result.
    pub name: String,
    /// The row's column that points at the parent.
    pub through: String,
    /// The parent's table.
    pub table: String,
    /// The parent's column that is pointed at. It must be unique by itself.
    pub key: String,
    /// The parent's column to show.
    pub column: String,
    /// The parent's tenant column, or `None` for a table that all tenants share.
    pub tenant: Option<String>,
}

/// An argument that is compared with a column.
#[derive(Clone, Debug)]
pub struct Filter {
    pub(crate) name: String,
    pub(crate) column: String,
    pub(crate) operator: Operator,
    pub(crate) required: bool,
    pub(crate) description: Option<String>,
}

impl Filter {
    /// An optional argument `name`.
    pub fn new(name: impl Into<String>, column: impl Into<String>, operator: Operator) -> Self {
        Self { name: name.into(), column: column.into(), operator, required: false, description: None }
    }

    /// Says whether the model must give it.
    pub fn required(mut self, required: bool) -> Self {
        self.required = required;
        self
    }

    /// Replaces the description that is made from the column and the operator.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }
}

/// How a filter compares. As in SQL, NULL matches none of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `=`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
    /// `in`: one of up to 100 values.
    In,
    /// `prefix`: text that starts with the argument.
    Prefix,
    /// `contains`: text that has the argument in it, or an array that has it as an element.
    Contains,
}

impl Operator {
    /// All operators.
    pub const ALL: [Self; 9] = [
        Self::Equal,
        Self::NotEqual,
        Self::Less,
        Self::LessOrEqual,
        Self::Greater,
        Self::GreaterOrEqual,
        Self::In,
        Self::Prefix,
        Self::Contains,
    ];

    /// How a config file spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::In => "in",
            Self::Prefix => "prefix",
            Self::Contains => "contains",
        }
    }
}

impl FromStr for Operator {
    type Err = InvalidTerm;

    fn from_str(text: &str) -> Result<Self, InvalidTerm> {
        let known = Self::ALL.into_iter().find(|operator| operator.as_str().eq_ignore_ascii_case(text.trim()));
        known.ok_or(InvalidTerm("one of =, !=, <, <=, >, >=, in, prefix and contains"))
    }
}

/// A column to order by.
#[derive(Clone, Debug)]
pub struct Order {
    pub(crate) column: String,
    pub(crate) descending: bool,
}

/// Reads `column`, `column asc` or `column desc`.
impl From<&str> for Order {
    fn from(text: &str) -> Self {
        let (column, descending) = match text.trim().rsplit_once(char::is_whitespace) {
            Some((column, word)) if word.eq_ignore_ascii_case("desc") => (column, true),
            Some((column, word)) if word.eq_ignore_ascii_case("asc") => (column, false),
            _ => (text, false),
        };
        Self { column: column.trim().into(), descending }
    }
}

/// A figure over the matching rows. All but the count of rows leave NULLs out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Aggregate {
    /// The number of rows, or of values in a column.
    Count(Option<String>),
    /// The sum of a column.
    Sum(String),
    /// Its least value.
    Min(String),
    /// Its greatest value.
    Max(String),
    /// Its mean.
    Avg(String),
}

impl Aggregate {
    pub(crate) fn parts(&self) -> (&'static str, Option<&str>) {
        match self {
            Self::Count(column) => ("count", column.as_deref()),
            Self::Sum(column) => ("sum", Some(column)),
            Self::Min(column) => ("min", Some(column)),
            Self::Max(column) => ("max", Some(column)),
            Self::Avg(column) => ("avg", Some(column)),
        }
    }
}

/// Reads `count`, or a function of a column such as `sum(Total)`.
impl FromStr for Aggregate {
    type Err = InvalidTerm;

    fn from_str(text: &str) -> Result<Self, InvalidTerm> {
        let (function, column) = application(text).unwrap_or((text.trim().to_lowercase(), "*".into()));
        match (function.as_str(), column.as_str()) {
            ("count", "*") => Ok(Self::Count(None)),
            ("count", _) => Ok(Self::Count(Some(column))),
            ("sum", name) if name != "*" => Ok(Self::Sum(column)),
            ("min", name) if name != "*" => Ok(Self::Min(column)),
            ("max", name) if name != "*" => Ok(Self::Max(column)),
            ("avg", name) if name != "*" => Ok(Self::Avg(column)),
            _ => Err(InvalidTerm("count, or count, sum, min, max or avg of a column, as in sum(Total)")),
        }
    }
}

/// What totals are grouped by.
#[derive(Clone, Debug)]
pub struct Group {
    pub(crate) column: String,
    pub(crate) period: Option<Period>,
}

impl Group {
    /// Its name in the result: the column's, or `column_year` and the like.
    pub(crate) fn name(&self) -> String {
        self.period.map_or(self.column.clone(), |period| format!("{}_{}", self.column, period.as_str()))
    }
}

/// Reads the name of a column or lookup, or `day(column)`, `month(column)` or `year(column)`.
impl From<&str> for Group {
    fn from(text: &str) -> Self {
        let dated = application(text).and_then(|(function, column)| {
            let period = [Period::Day, Period::Month, Period::Year].into_iter().find(|p| p.as_str() == function)?;
            Some(Self { column, period: Some(period) })
        });
        dated.unwrap_or(Self { column: text.into(), period: None })
    }
}

/// A stretch of the calendar. Timestamps with a zone fall into it by UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Period {
    /// Shown as `2024-03-01`.
    Day,
    /// Shown as `2024-03`.
    Month,
    /// Shown as `2024`.
    Year,
}

impl Period {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Month => "month",
            Self::Year => "year",
        }
    }
}

/// Text that is no operator or aggregate.
#[derive(Debug, thiserror::Error)]
#[error("expected {0}")]
pub struct InvalidTerm(&'static str);

/// Splits `function(column)`.
fn application(text: &str) -> Option<(String, String)> {
    let (function, column) = text.trim().strip_suffix(')')?.split_once('(')?;
    Some((function.trim().to_lowercase(), column.trim().into()))
}
