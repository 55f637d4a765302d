//! Writes the statements for one page: what they select, their order, and where they go on from a cursor.

use std::sync::{Arc, OnceLock};

use sea_query::{Expr, ExprTrait, NullOrdering, Order, Query, SelectStatement};

use super::{
    Builder, Tail, Template, all, any, comparison, constant,
    joined::Joined,
    pieces::{is_constant, only_if},
    scoped::{Approach, Row},
    slot, subquery,
    values::{GROUPS, Shield},
};
use crate::{
    Operator,
    bind::Slot,
    engine::{Nulls, Subqueries, Typed, Witness},
    plan::{Key, Owner, Rules},
    schema::Type,
};

/// All that a call of one shape runs.
pub(crate) struct Prepared {
    /// They are run in turn until the page is full. There are none if no row can match.
    pub(crate) templates: Vec<Template>,
    pub(crate) witness: Arc<Witness>,
    /// For a query tool: whether connections keep it prepared. That is decided when it is needed a second time.
    pub(crate) is_kept: OnceLock<bool>,
}

impl Prepared {
    /// The bytes of its longest statement.
    pub(crate) fn longest(&self) -> usize {
        self.templates
            .iter()
            .map(|template| template.text.len())
            .max()
            .unwrap_or_default()
    }

    /// About how many bytes of memory it takes, here and in the statements that are made of it.
    pub(crate) fn weight(&self) -> usize {
        let of_templates: usize = self.templates.iter().map(Template::weight).sum();
        2 * (of_templates + self.witness.alone.text.len())
    }
}

/// Which rows a statement is for, by the first value of their order. No index serves `x > 1 OR x IS NULL`, and some cannot
/// put NULLs last, so the NULLs may be a statement of their own.
#[derive(Clone, Copy, PartialEq)]
enum Range {
    All,
    Values,
    Nulls,
}

/// The parts of a statement that its use does not change.
struct Rows {
    /// It has the tables, the conditions and the order, and an empty select list.
    select: SelectStatement,
    /// What is to go into that list.
    cells: Vec<Expr>,
    root: Row,
}

struct SortKey {
    sql: Expr,
    of_type: Type,
    descending: bool,
}

impl Builder<'_> {
    pub(crate) fn page(&self) -> Prepared {
        // PostgreSQL keeps a plan only where it knows the limit, so the tool's own is written out.
        let limit = self.shape.limit.map_or(Expr::val(self.plan.max_rows as i64 + 1), slot);
        let after = self.shape.after.as_deref();
        let is_nullable_column = |key: &&Key| key.value.of_type.nullable && key.value.own_column().is_some();
        let first = self.plan.order.first().filter(is_nullable_column);
        let ranges = match (first, after) {
            (Some(first), None) if self.dialect.nulls(first.descending) == Nulls::First => {
                vec![(Range::Values, None), (Range::Nulls, None)]
            }
            (Some(_), Some([Some(_), ..])) => vec![(Range::Values, after), (Range::Nulls, None)],
            (Some(_), Some(_)) => vec![(Range::Nulls, after)],
            _ => vec![(Range::All, after)],
        };
        let templates = ranges
            .into_iter()
            .filter_map(|(range, after)| self.statement(range, after, constant(true), &limit));
        Prepared {
            templates: templates.collect(),
            witness: self.witness(),
            is_kept: OnceLock::new(),
        }
    }

    /// A statement that reads no row, and yet shows what the schema cannot: missing rights, and types that do not compare.
    pub(crate) fn probe(&self) -> Prepared {
        // A plain `false` would let PostgreSQL drop subqueries before it has looked at the rights to their tables.
        let no_row = subquery(Query::select().expr(Expr::val(1)).take()).eq(0);
        let templates = self.statement(Range::All, None, no_row, &Expr::val(0));
        Prepared {
            templates: templates.into_iter().collect(),
            witness: self.witness(),
            is_kept: OnceLock::new(),
        }
    }

    /// One statement, whose rows also meet the condition `also`.
    ///
    /// It is `None` for a caller who can have no rows. That is answered without the engine, whose row-level policies may fail
    /// on such an id. A grand total still has its one row.
    fn statement(&self, range: Range, after: Option<&[Option<Slot>]>, also: Expr, limit: &Expr) -> Option<Template> {
        let Rows {
            mut select,
            cells,
            root,
        } = self.rows(range, after, also, |joined| self.cells(joined))?;
        // Once rows are grouped, the select list can no longer name the table's own row.
        let own_row = if self.plan.grouping.is_none() {
            Some(&root)
        } else {
            None
        };
        let guard = self.dialect.guard(&self.occasion(own_row));
        if !is_constant(&guard.condition, true) {
            select.and_where(guard.condition);
        }
        select.exprs(cells).exprs(guard.cells);
        let tail = Tail {
            limit: Some(limit.clone()),
            offset: guard.offset,
        };
        Some(self.write(&select, &tail))
    }

    /// The call's rows as one statement without a limit, for a person to read and run. It has the same conditions and order as
    /// the real ones. It shows the values as they are, under their names in the result, and has no guard.
    pub(super) fn named_rows(&self) -> Option<SelectStatement> {
        let values = |joined: &mut Joined<'_>| {
            let shown = self
                .plan
                .outputs
                .iter()
                .map(|output| &self.plan.cells[output.cell].value);
            shown
                .map(|value| self.value(value, &mut |path| joined.reach(path)))
                .collect()
        };
        let Rows { mut select, cells, .. } =
            self.rows(Range::All, self.shape.after.as_deref(), constant(true), values)?;
        for (cell, output) in cells.into_iter().zip(&self.plan.outputs) {
            select.expr_as(cell, output.name.clone());
        }
        Some(select)
    }

    fn rows(
        &self,
        range: Range,
        after: Option<&[Option<Slot>]>,
        also: Expr,
        cells: impl FnOnce(&mut Joined<'_>) -> Vec<Expr>,
    ) -> Option<Rows> {
        self.begin_statement();
        let mut joined = Joined::new(self);
        let grouping = self.plan.grouping.as_ref();
        let is_grand_total = grouping.is_some_and(|grouping| grouping.groups.is_empty());
        if is_constant(joined.root.is_seen(), false) && !is_grand_total {
            return None;
        }
        let cells = cells(&mut joined);
        let mut keys = self.sort_keys(&mut joined);
        let shield = self.shield_of_order(&mut joined);
        let paging = self.paging(range, &mut keys, after, shield);

        let root = joined.root.clone();
        let mut select = match grouping {
            None => {
                let conditions = all([joined.conditions(), also, paging]);
                joined.rows.narrowed(conditions)
            }
            Some(grouping) => {
                let groups = self.groups(grouping, joined, also);
                let (groups, having) = self.ranked(grouping, groups, &root);
                Query::select()
                    .from_subquery(groups, GROUPS)
                    .and_where(all([having, paging]))
                    .take()
            }
        };
        for key in keys {
            self.order_by(&mut select, key);
        }
        Some(Rows { select, cells, root })
    }

    fn cells(&self, joined: &mut Joined<'_>) -> Vec<Expr> {
        let mut cells = Vec::new();
        for cell in &self.plan.cells {
            let value = self.value(&cell.value, &mut |path| joined.reach(path));
            cells.push(self.dialect.shown(Typed(&value, &cell.value.of_type), cell.truncate));
        }
        cells
    }

    fn sort_keys(&self, joined: &mut Joined<'_>) -> Vec<SortKey> {
        let mut keys = Vec::new();
        for key in &self.plan.order {
            keys.push(SortKey {
                sql: self.value(&key.value, &mut |path| joined.reach(path)),
                of_type: self.located(&key.value.of_type).into_owned(),
                descending: key.descending,
            });
        }
        keys
    }

    /// Keeps the comparison with a cursor from failing on a row that the caller does not see.
    ///
    /// A shield keeps an index from seeking, so it is used only beside a relation, which the engine may look at last.
    fn shield_of_order(&self, joined: &mut Joined<'_>) -> Expr {
        if self.plan.graph.links.is_empty() {
            return constant(true);
        }
        let asked = &self.plan.order[..self.plan.asked_order];
        all(asked
            .iter()
            .map(|key| self.shield(&key.value, Shield::UnseenRows, &mut |path| joined.reach(path))))
    }

    /// How the rules of the plan's table are best written for this call. Starting from the rows is faster only if the call
    /// names few of them.
    pub(super) fn approach(&self) -> Approach {
        let groups_all_rows = self.plan.grouping.is_some() && self.shape.takes_all_rows(self.plan);
        if groups_all_rows && self.dialect.subqueries() == Subqueries::AsWritten {
            return Approach::Sweep;
        }
        for id in &self.plan.conditions {
            let check = &self.plan.graph[*id];
            if self.shape.test(*id).is_some()
                && matches!(check.operator, Operator::Equal | Operator::In)
                && let Some(column) = check.value.own_column()
                && self.has_few_rows_per_value(column.as_str())
            {
                return Approach::FromRows;
            }
        }
        Approach::FromParents
    }

    /// Whether this column of the plan's table is a key or a reference.
    fn has_few_rows_per_value(&self, name: &str) -> bool {
        let graph = &self.plan.graph;
        let root = &graph[self.plan.root];
        let leads_to_owner = |rules: &Rules| match rules.owner {
            Owner::Via(link) => graph[link]
                .columns
                .iter()
                .any(|column| column.through.is_own_column(name)),
            _ => false,
        };
        root.table.is_unique(name)
            || root.table.foreign_keys.iter().any(|key| key.column == name)
            || root.rules.iter().any(leads_to_owner)
    }

    fn order_by(&self, select: &mut SelectStatement, key: SortKey) {
        let order = if key.descending { Order::Desc } else { Order::Asc };
        if key.of_type.nullable && self.dialect.nulls(key.descending) != Nulls::Last {
            select.order_by_expr_with_nulls(key.sql, order, NullOrdering::Last);
        } else {
            select.order_by_expr(key.sql, order);
        }
    }

    /// The rows that are in `range` and come after the position. Leaves in `keys` what they still have to be sorted by.
    fn paging(&self, range: Range, keys: &mut Vec<SortKey>, mut after: Option<&[Option<Slot>]>, shield: Expr) -> Expr {
        let is_in_range = match range {
            Range::All => constant(true),
            Range::Values => {
                keys[0].of_type.nullable = false;
                keys[0].sql.clone().is_not_null()
            }
            Range::Nulls => {
                after = after.map(|position| &position[1..]);
                let first = keys.remove(0);
                self.dialect.is_null(Typed(&first.sql, &first.of_type))
            }
        };
        match after {
            Some(position) => all([is_in_range, only_if(shield, self.after(keys, position))]),
            None => is_in_range,
        }
    }

    /// The rows that come after a position, written so that an index can seek to them.
    fn after(&self, keys: &[SortKey], position: &[Option<Slot>]) -> Expr {
        let ([first, ..], [Some(reached), ..]) = (keys, position) else {
            return self.beyond(keys, position);
        };
        if first.of_type.nullable {
            return self.beyond(keys, position);
        }
        let is_alike = |key: &SortKey| {
            key.descending == first.descending && !key.of_type.nullable && self.dialect.seeks_by_row(&key.of_type)
        };
        let slots: Option<Vec<Slot>> = position.iter().copied().collect();
        if let Some(slots) = slots
            && keys.iter().all(is_alike)
        {
            // An index can seek to a comparison of whole rows, however many ties there are.
            let values = keys
                .iter()
                .zip(slots)
                .map(|(key, slot)| self.dialect.operand(&key.of_type, slot));
            let columns = keys.iter().map(|key| key.sql.clone());
            return comparison(Expr::tuple(columns), later(first), Expr::tuple(values));
        }
        let from = if first.descending {
            Operator::LessOrEqual
        } else {
            Operator::GreaterOrEqual
        };
        all([
            self.dialect.compare(Typed(&first.sql, &first.of_type), from, *reached),
            self.beyond(keys, position),
        ])
    }

    /// The rows that come later, among those that tie on all earlier keys.
    fn beyond(&self, keys: &[SortKey], position: &[Option<Slot>]) -> Expr {
        let ([key, keys @ ..], [slot, position @ ..]) = (keys, position) else {
            return constant(false);
        };
        let value = Typed(&key.sql, &key.of_type);
        let is_null = if key.of_type.nullable {
            self.dialect.is_null(value)
        } else {
            constant(false)
        };
        let Some(slot) = slot else {
            return all([is_null, self.beyond(keys, position)]);
        };
        let ties = all([
            self.dialect.compare(value, Operator::Equal, *slot),
            self.beyond(keys, position),
        ]);
        any([self.dialect.compare(value, later(key), *slot), is_null, ties])
    }
}

fn later(key: &SortKey) -> Operator {
    if key.descending {
        Operator::Less
    } else {
        Operator::Greater
    }
}
