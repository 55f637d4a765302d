//! All that differs between engines.
//!
//! No method has a default, so an engine that is half done does not compile, and none inherits another's SQL.

use connector_core::{Error, async_trait};
use jiff::civil::DateTime;
use sea_query::{Expr, SelectStatement};
use serde_json::Value as Json;

use super::{Cell, Guard, Guarded, Occasion, Param};
use crate::{
    Column, Kind, Operator, Stored, Table,
    bind::{Expected, Slot, SlotKind, Slots, Test},
    model::{Part, Sign, Summary},
    plan::Form,
    schema::{Digits, Inspector, Type},
    sql::{Tail, Writer},
    time::Zone,
};

/// One engine. Each of the five parts is a file in its folder.
pub(crate) trait Dialect: Catalog + Values + Syntax + Guarding + Standalone + Send + Sync {}

/// What the engine says of its schemas and tables, and what an operator would say to it.
#[async_trait]
pub(crate) trait Catalog {
    /// The tables and views that can be read.
    async fn names(&self, inspector: &Inspector) -> Result<Vec<String>, Error>;

    /// `within` is a schema, or empty for the default one.
    async fn table(&self, inspector: &Inspector, within: &str, name: &str) -> Result<Option<Table>, Error>;

    /// Rows of a table's name and of something that a plan can depend on, in no particular form.
    async fn facts(&self, inspector: &Inspector, within: &str, tables: &[&str]) -> Result<Vec<[String; 2]>, Error>;

    fn division(&self) -> Division;

    /// The schema that the URL names, on an engine where two URLs of one application name different ones.
    async fn own_schema(&self, inspector: &Inspector) -> Result<Option<String>, Error>;

    /// Whether there is a schema of exactly this name that is not the engine's own.
    async fn has_schema(&self, inspector: &Inspector, name: &str) -> Result<bool, Error>;

    /// Looks for a database of exactly this name, on an engine where each database takes a connection of its own.
    async fn find_database(&self, inspector: &Inspector, name: &str) -> Result<Found, Error>;

    /// The statements that create an account which can read just these columns. `name` needs no quoting, and `password` is
    /// written as it is.
    async fn reader_sql(
        &self,
        inspector: &Inspector,
        grants: &[Grant<'_>],
        name: &str,
        password: &str,
    ) -> Result<Vec<String>, Error>;

    /// The statement that makes an index on these columns.
    fn index_sql(&self, name: &str, table: &Table, columns: &[IndexColumn<'_>]) -> String;

    /// Whether an index on this column gives its order.
    fn index_orders(&self, column: &Column) -> bool;

    /// Whether every index silently goes on with the primary key.
    fn indexes_end_with_key(&self) -> bool;

    /// The words before a statement that make it give its plan.
    fn explain_prefix(&self) -> &'static str;

    /// The cell that holds the plan, in each row that such a statement gives.
    fn explain_cell(&self) -> usize;
}

/// The columns of one table that an account has to be able to read.
pub(crate) struct Grant<'a> {
    pub(crate) table: &'a Table,
    /// There is at least one.
    pub(crate) columns: Vec<&'a Column>,
}

/// One column of an index that is advised.
pub(crate) struct IndexColumn<'a> {
    pub(crate) column: &'a Column,
    pub(crate) descending: bool,
}

impl IndexColumn<'_> {
    /// What follows the column's name in `CREATE INDEX`.
    pub(super) fn direction(&self) -> &'static str {
        if self.descending { " DESC" } else { "" }
    }
}

/// How an engine can keep tenants apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Division {
    /// A database is a file, and has no schemas.
    Files,
    /// A database is a schema, and one connection reaches all of them.
    Schemas,
    /// A connection is to one database, which has schemas.
    DatabasesOfSchemas,
}

/// What the search for a tenant's database has found.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Found {
    Missing,
    /// It is the database in the URL.
    Home,
    Other,
}

/// What the engine's types can do, and how values get in and out.
pub(crate) trait Values {
    /// Whether any column can hold dates, in any spelling.
    fn keeps_dates_loosely(&self) -> bool;

    fn holds_json(&self, of_type: &Type) -> bool;

    /// Whether arithmetic whose result has so many digits is exact and cannot overflow.
    fn holds_exactly(&self, digits: Digits) -> bool;

    /// Whether a type that is no number has a sum, a mean and extremes.
    fn adds_up(&self, of_type: &Type) -> bool;

    /// Whether two values can sort as equal and yet differ, as `a` and `A` or `1.0` and `1.00` can.
    fn has_spellings(&self, of_type: &Type) -> bool;

    /// The forms of a value to sort by and to compare with a cursor. There is at least one.
    fn sorts_by(&self, of_type: &Type) -> &'static [Form];

    /// The form of a value to group by.
    fn groups_by(&self, of_type: &Type) -> Form;

    /// Whether it has a [`Syntax::period_start`].
    fn groups_periods_by_start(&self) -> bool;

    /// The type of what [`Syntax::view`] gives.
    fn type_in(&self, form: Form, of_type: &Type) -> Type;

    /// The test that a value is this tenant's or subject's id, and no other spelling of it. Left to themselves, engines
    /// take `ACME` for `acme` and `7f3a` for 7. A test's first part is there for the index, and its second for exactness.
    fn id(&self, of_type: &Type, id: &str, slots: &mut Slots) -> Test;

    /// The test for one of the operators that take one value, on anything but a date.
    fn test(&self, of_type: &Type, operator: Operator, given: &Json, slots: &mut Slots) -> Result<Test, Expected>;

    /// The parameter for a number of an expression that is no 64-bit integer. It is digits, with an optional fraction.
    fn decimal(&self, digits: &str) -> Param;

    /// The parameter for a time, to compare with a value in [`Form::Instant`].
    fn instant(&self, time: DateTime) -> Param;

    /// Whether this is a date that the engine stores and the calendar lacks, as tools return it.
    fn is_odd_date(&self, text: &str) -> bool;

    /// The parameter that compares as equal to the value that a cell came from. NULL has none.
    fn rebound(&self, of_type: &Type, cell: Cell<'_>) -> Option<Param>;

    /// Writes a cell that is not NULL as JSON. Timestamps are shown in `zone` if there is one.
    fn write(&self, out: &mut Vec<u8>, of_type: &Type, cell: Cell<'_>, zone: Option<&Zone>);
}

/// A piece of SQL with its type.
#[derive(Clone, Copy)]
pub(crate) struct Typed<'a>(pub(crate) &'a Expr, pub(crate) &'a Type);

/// Where an engine's indexes put NULLs, in one direction.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Nulls {
    Last,
    /// First, but an index still serves `NULLS LAST`.
    LastIfAsked,
    First,
}

/// How an engine goes about a subquery, which decides how one is best written. The rows are the same either way.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Subqueries {
    /// It runs one just as it is written: for each row, or once.
    AsWritten,
    /// It makes a join of one where it thinks that faster, and hashes one that is joined.
    Hashed,
    /// It does well enough on the plain form.
    Plain,
}

/// How the engine spells things. Whatever is stored in a row, nothing that is built here may fail on it: an engine may
/// evaluate an expression on another tenant's row before it looks at whose that is.
pub(crate) trait Syntax {
    /// Writes a statement with the engine's sea-query backend.
    fn render(&self, select: &SelectStatement, tail: &Tail, writer: &mut Writer<'_>);

    /// The placeholder of a statement's parameter, counted from 1.
    fn placeholder(&self, number: usize, kind: SlotKind) -> String;

    /// The value for a result, of which at most `characters` and one more leave the engine.
    fn shown(&self, value: Typed<'_>, characters: Option<usize>) -> Expr;

    /// The value in another form.
    fn view(&self, value: Typed<'_>, form: Form, zone: &Zone) -> Expr;

    /// A slot as a value of this type. No cast has a length, so none cuts a value to fit.
    fn operand(&self, of_type: &Type, slot: Slot) -> Expr;

    fn compare(&self, value: Typed<'_>, operator: Operator, slot: Slot) -> Expr;

    /// Whether such a value can be part of `(a, b) > (x, y)`, and an index then seeks to that.
    fn seeks_by_row(&self, of_type: &Type) -> bool;

    fn is_null(&self, value: Typed<'_>) -> Expr;

    fn nulls(&self, descending: bool) -> Nulls;

    /// What must be equal between a reference and its key. Under a loose comparison a row could have two parents, of two tenants.
    fn pairs(&self, through: Typed<'_>, key: Typed<'_>) -> Vec<(Expr, Expr)>;

    /// A table's rules, written so that the engine applies them rightly in the `ON` of an outer join.
    fn in_outer_join(&self, rules: Expr) -> Expr;

    /// If reading a column at all, or as JSON, can fail: a condition under which it does not.
    fn readable(&self, column: Typed<'_>, as_json: bool) -> Option<Expr>;

    /// Whether that condition holds for every value that can be read, so that nothing is lost by leaving out the rest.
    fn tells_unreadable_exactly(&self) -> bool;

    /// The timestamp or date that `raw` keeps in this way, or NULL if it keeps none.
    fn stored(&self, raw: &Expr, stored: Stored, kind: &Kind) -> Expr;

    /// What a document has at `path` if that is text, a float or a boolean as `kind` says, or else NULL.
    fn json(&self, document: Typed<'_>, path: &[String], kind: &Kind) -> Expr;

    /// An operand for exact arithmetic.
    fn exact(&self, number: Typed<'_>) -> Expr;

    /// An operand for arithmetic in floats. It is within 150 digits on either side of the point.
    fn float(&self, number: Typed<'_>) -> Expr;

    /// A decimal that arithmetic with this sign gave, without the noise of an engine that computes it in floats.
    fn rounded(&self, decimal: Expr, sign: Sign) -> Expr;

    /// A timestamp as the clocks of `zone` show it.
    fn local(&self, time: &Expr, zone: &Zone) -> Expr;

    /// The microseconds since 1970.
    fn micros(&self, time: &Expr) -> Expr;

    /// The period that a time falls into, or its hour or weekday.
    fn part(&self, time: &Expr, part: Part) -> Expr;

    /// Like [`part`](Self::part) in UTC, for the timestamp that `raw` keeps in this way.
    fn part_of_stored(&self, raw: &Expr, stored: Stored, part: Part) -> Expr;

    /// The start of a timestamp's period, on an engine that groups by that faster than by the period's name.
    fn period_start(&self, time: &Expr, part: Part) -> Option<Expr>;

    /// The exact median of a group's values, where the engine has a function for it.
    fn median(&self, value: Typed<'_>) -> Option<Expr>;

    fn subqueries(&self) -> Subqueries;

    /// A sum, a mean, a least or a greatest value. With any other summary or none, one of the values that are not NULL.
    fn total(&self, summary: Option<Summary>, value: Typed<'_>) -> Expr;
}

/// Makes each statement fail if the schema is no longer the one that its plan was made from.
pub(crate) trait Guarding {
    fn guard(&self, occasion: &Occasion<'_>) -> Guard;

    /// An expression that changes when a column comes to sort differently while its type stays the same, as under another
    /// collation. `None` where it cannot.
    fn sorting(&self, table: &Guarded<'_>, column: &Column) -> Option<Expr>;

    /// Whether the guard asks if each relation's key is still unique. If not, each row's parents are counted instead.
    fn guards_keys(&self) -> bool;
}

/// How a statement is written for an engineer to run in the engine's own client.
pub(crate) trait Standalone {
    /// The dialect to write it in. That client has none of the functions that we give an engine.
    fn standalone(&self) -> &'static dyn Dialect;

    /// A value, written out in place of its placeholder.
    fn literal(&self, value: &Param) -> String;

    /// The statement that puts a session into UTC, as our connections are.
    fn utc_setting(&self) -> Option<&'static str>;
}
