//! Groups and their totals. They form a subquery, which is then paged like any table.
//!
//! A total never multiplies. Where totals take the rows of different ways to many, each of the table's rows is repeated once
//! for each way, and a way is joined only in its own turn. So the ways' rows add up, where plain joins would pair them.

use sea_query::{
    Asterisk, Expr, ExprTrait, Func, NullOrdering, Order, OverStatement, Query, SelectStatement, WindowStatement,
};

use super::{
    Builder, all, constant,
    joined::Joined,
    pieces::{is_constant, only_if},
    scoped::Row,
    values::GROUPS,
};
use crate::{
    engine::Typed,
    model::Summary,
    plan::{CheckId, Grouping, LinkId, Path, Total},
};

/// The alias of the rows that are grouped. They have each group's value as `kN`, and each total's as `aN` and `bN`.
const ROWS: &str = "r";

impl Builder<'_> {
    /// Selects each group's value as `kN`, and each total as `tN`.
    pub(super) fn groups(&self, grouping: &Grouping, mut joined: Joined<'_>, also: Expr) -> SelectStatement {
        let can_be_unreadable = |group| !is_constant(&self.shield(group, true, &mut |path| joined.reach(path)), true);
        let is_narrowed = self.shape.after.is_some() || !grouping.having.is_empty() || !grouping.any_of.is_empty();
        let needs_fence = is_narrowed && grouping.groups.iter().any(can_be_unreadable);
        let mut rows = self.grouped_rows(grouping, joined, also);
        let keys = || (0..grouping.groups.len()).map(|place| of_rows('k', place));
        if grouping
            .totals
            .iter()
            .any(|total| matches!(total.summary, Some(Summary::Median | Summary::First | Summary::Last)))
        {
            rows = Query::select().column((ROWS, Asterisk)).from_subquery(rows, ROWS).take();
            for (place, total) in grouping.totals.iter().enumerate() {
                rank(&mut rows, keys(), place, total);
            }
        }
        let mut groups = Query::select();
        for (place, key) in keys().enumerate() {
            groups.expr_as(key, format!("k{place}"));
        }
        for (place, total) in grouping.totals.iter().enumerate() {
            groups.expr_as(self.total(place, total), format!("t{place}"));
        }
        // An engine moves a condition on a group down to the rows, seen or not, unless a limit stands in the way.
        if needs_fence {
            groups.limit(i64::MAX as u64);
        }
        groups.from_subquery(rows, ROWS).add_group_by(keys()).take()
    }

    /// Adds each rank to the groups as `rN`, and gives the conditions that are still to be put on them. Only the groups that
    /// meet all conditions without a rank are ranked.
    pub(super) fn ranked(&self, grouping: &Grouping, groups: SelectStatement, root: &Row) -> (SelectStatement, Expr) {
        let has_rank = |check: &CheckId| self.plan.graph[*check].value.has_rank();
        let having = |with_rank: bool| {
            let checks = grouping.having.iter().filter(|check| has_rank(check) == with_rank);
            let one = (grouping.any_of.iter().any(has_rank) == with_rank)
                .then(|| self.any_of(&grouping.any_of, &mut |_| root.clone()));
            all(checks.map(|check| self.check_of(root, *check)).chain(one))
        };
        let ranks = self.plan.ranks();
        if ranks.is_empty() {
            return (groups, having(false));
        }
        let mut ranked =
            Query::select().column((GROUPS, Asterisk)).from_subquery(groups, GROUPS).and_where(having(false)).take();
        for (place, (of, is_dense)) in ranks.into_iter().enumerate() {
            let window = WindowStatement::new()
                .order_by_expr_with_nulls(self.value_of(root, of), Order::Desc, NullOrdering::Last)
                .take();
            ranked.expr_window_as(
                Func::cust(if is_dense { "dense_rank" } else { "rank" }),
                window,
                format!("r{place}"),
            );
        }
        (ranked, having(true))
    }

    fn grouped_rows(&self, grouping: &Grouping, mut joined: Joined<'_>, also: Expr) -> SelectStatement {
        let mut ways: Vec<&Path> = Vec::new();
        for total in grouping.totals.iter().filter(|total| total.summary.is_some()) {
            ways.extend((!ways.contains(&&total.rows)).then_some(&total.rows));
        }
        let turn = (ways.len() > 1).then(|| joined.rows.repeat(0..ways.len() as i32));

        let mut columns = Vec::new();
        for (place, group) in grouping.groups.iter().enumerate() {
            columns.push((format!("k{place}"), self.value(group, &mut |path| joined.reach(path))));
        }
        for (place, total) in grouping.totals.iter().enumerate() {
            let way = ways.iter().position(|way| **way == total.rows).filter(|_| total.summary.is_some());
            let is_its_turn = turn.clone().zip(way).map_or(constant(true), |(turn, way)| turn.eq(way as i32));
            let reach = &mut |path: &[LinkId]| joined.reach_within(&total.rows, &is_its_turn, path);
            let is_there = match total.rows.last() {
                Some(last) => self.value_of(&reach(&total.rows), self.plan.graph[*last].far_column()).is_not_null(),
                None => is_its_turn.clone(),
            };
            let is_taken =
                all([is_there].into_iter().chain(total.conditions.iter().map(|check| self.check(*check, reach))));
            let of = total.of.as_ref().map_or(Expr::val(1), |of| self.value(of, reach));
            let by = total.by.as_ref().map(|by| self.value(by, reach));
            for (letter, value) in [('a', of)].into_iter().chain(by.map(|by| ('b', by))) {
                columns.push((format!("{letter}{place}"), only_if(is_taken.clone(), value)));
            }
        }
        let conditions = all([joined.conditions(), also]);
        let mut rows = joined.rows.narrowed(conditions);
        for (name, value) in columns {
            rows.expr_as(value, name);
        }
        rows
    }

    fn total(&self, place: usize, total: &Total) -> Expr {
        let (value, rank) = (of_rows('a', place), of_rows('n', place));
        let (summary, value) = match total.summary {
            Some(Summary::Count) => return Func::count(value).into(),
            Some(Summary::CountDistinct) => return Func::count_distinct(value).into(),
            // Of n values in order, the middle one or two are those whose rank, doubled, is from n to n + 2.
            Some(Summary::Median) => {
                let count = of_rows('m', place);
                (Some(Summary::Avg), Expr::case(rank.mul(2).between(count.clone(), count.add(2)), value).into())
            }
            Some(Summary::First | Summary::Last) => {
                (None, Expr::case(rank.eq(1).and(of_rows('b', place).is_not_null()), value).into())
            }
            summary => (summary, value),
        };
        total.of.as_ref().map_or(Expr::null(), |of| self.dialect.total(summary, Typed(&value, &of.of_type)))
    }
}

/// Adds each row's rank within its group as `nN`, and for a median the number of values as `mN`.
fn rank(rows: &mut SelectStatement, keys: impl Iterator<Item = Expr>, place: usize, total: &Total) {
    let mut window = WindowStatement::new();
    for key in keys {
        window.add_partition_by(key);
    }
    let (letters, order) = match total.summary {
        Some(Summary::Median) => {
            rows.expr_window_as(Func::count(of_rows('a', place)), window.clone(), format!("m{place}"));
            ("a", Order::Asc)
        }
        // Ties go by the value itself, so that the answer does not depend on how the engine found the rows.
        Some(Summary::First) => ("ba", Order::Asc),
        Some(Summary::Last) => ("ba", Order::Desc),
        _ => return,
    };
    for letter in letters.chars() {
        window.order_by_expr_with_nulls(of_rows(letter, place), order.clone(), NullOrdering::Last);
    }
    rows.expr_window_as(Func::cust("row_number"), window, format!("n{place}"));
}

fn of_rows(letter: char, place: usize) -> Expr {
    Expr::col((ROWS, format!("{letter}{place}")))
}
