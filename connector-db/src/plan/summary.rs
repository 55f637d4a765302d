//! Writes a plan as short SQL for people to read. The real statement says the same, with casts, aliases and guards.

use serde_json::Value as Json;

use super::{Check, CheckId, LinkId, Match, Node, Operand, Owner, Path, Plan, ScopeId, TableId, Total, Value, Way};
use crate::{
    Operator,
    model::{Function, Sign},
};

/// Which of a table's rules are written out.
#[derive(Clone, Copy, PartialEq)]
enum Sight {
    Whole,
    /// Only its `tenant` and its `where`, as for the rows along a path in a `visible` rule.
    Tenant,
}

impl Plan {
    pub(crate) fn summary(&self) -> String {
        let mut shown = Vec::new();
        for output in &self.outputs {
            let text = self.text(&self.cells[output.cell].value, "");
            if text == output.name {
                shown.push(text);
            } else {
                shown.push(format!("{text} AS {}", output.name));
            }
        }
        let mut lines = vec![
            format!("SELECT {}", shown.join(", ")),
            format!("FROM {}", self.name_of(self.root)),
        ];
        lines.extend(self.paths().iter().filter_map(|path| self.join(path)));

        let mut conditions = self.rules(self.root, "", Sight::Whole);
        conditions.extend(self.conditions.iter().map(|check| self.own_condition(*check)));
        for search in &self.searches {
            let fields: Vec<String> = search.fields.iter().map(|field| self.text(&field.value, "")).collect();
            conditions.push(format!(
                "search({}) has :{}  -- if given",
                fields.join(", "),
                search.argument
            ));
        }
        lines.extend(clause("WHERE", &conditions, "\n  AND "));
        if let Some(grouping) = &self.grouping {
            let groups: Vec<String> = grouping.groups.iter().map(|group| self.text(group, "")).collect();
            let having: Vec<String> = grouping.having.iter().map(|check| self.own_condition(*check)).collect();
            lines.extend(clause("GROUP BY", &groups, ", "));
            lines.extend(clause("HAVING", &having, "\n  AND "));
        }
        let mut order: Vec<String> = Vec::new();
        for key in &self.order {
            // One column may be several sort keys, such as a date's meaning and its spelling.
            let term = self.text(&key.value, "") + if key.descending { " DESC" } else { "" };
            if !order.contains(&term) {
                order.push(term);
            }
        }
        lines.extend(clause("ORDER BY", &order, ", "));
        lines.push(format!("LIMIT {}", self.max_rows));
        lines.join("\n")
    }

    fn name_of(&self, table: TableId) -> &str {
        &self.graph[table].name
    }

    /// Each path that the read follows, after the paths that lead up to it.
    fn paths(&self) -> Vec<Path> {
        let mut paths = Vec::new();
        for (path, _) in self.values().flat_map(Value::columns) {
            for length in 1..=path.len() {
                let start = path[..length].to_vec();
                if !paths.contains(&start) {
                    paths.push(start);
                }
            }
        }
        paths
    }

    fn join(&self, path: &[LinkId]) -> Option<String> {
        let (last, before) = path.split_last()?;
        let link = &self.graph[*last];
        let far = self.graph.spelled(path);
        let near = if before.is_empty() {
            format!("{}.", self.name_of(self.root))
        } else {
            self.graph.spelled(before)
        };
        let (holder, parent) = if link.is_reverse { (&far, &near) } else { (&near, &far) };
        let mut on = Vec::new();
        for column in &link.columns {
            on.push(format!(
                "{} = {}",
                self.text(&column.key, parent),
                self.text(&column.through, holder)
            ));
        }
        on.extend(link.when.iter().map(|check| self.condition(*check, holder)));
        on.extend(self.rules(link.to, &far, Sight::Whole));
        let note = if link.is_reverse {
            "  -- each total takes a row once"
        } else {
            ""
        };
        Some(format!(
            "LEFT JOIN {} AS {} ON {}{note}",
            self.name_of(link.to),
            far.trim_end_matches('.'),
            on.join(" AND ")
        ))
    }

    /// The conditions on a row of `table`, whose columns start with `row`.
    fn rules(&self, table: TableId, row: &str, sight: Sight) -> Vec<String> {
        let mut all = Vec::new();
        for rules in &self.graph[table].rules {
            match rules.owner {
                Owner::Column(check) => all.push(self.condition(check, row)),
                Owner::ColumnOrShared(check) => {
                    let column = self.text(&self.graph[check].value, row);
                    all.push(format!("({} OR {column} IS NULL)", self.condition(check, row)));
                }
                Owner::Via(link) => all.push(self.some(link, row, sight, &Match::default())),
                Owner::Placed => all.push("in_own_place(:tenant)".into()),
                Owner::Shared => {}
                Owner::Nobody => all.push("false".into()),
            }
            all.extend(rules.conditions.iter().map(|check| self.condition(*check, row)));
            if sight == Sight::Whole {
                all.extend(self.scopes(&rules.scopes));
                let ways: Vec<String> = rules.visible.iter().map(|way| self.way(way, row)).collect();
                if !ways.is_empty() {
                    all.push(format!("({})", ways.join(" OR ")));
                }
            }
        }
        let mut seen = std::collections::HashSet::new();
        all.retain(|condition| seen.insert(condition.clone()));
        all
    }

    fn way(&self, way: &Way, row: &str) -> String {
        let mut parts: Vec<String> = self.scopes(&way.scopes).collect();
        if let Some(link) = way.via {
            parts.push(self.some(link, row, Sight::Whole, &Match::default()));
        }
        parts.extend(self.matching(&way.matching, row));
        parts.join(" AND ")
    }

    fn scopes(&self, scopes: &[ScopeId]) -> impl Iterator<Item = String> {
        scopes.iter().map(|scope| format!("has_scope({})", self.graph[*scope]))
    }

    fn matching(&self, matching: &Match, row: &str) -> Vec<String> {
        let mut parts: Vec<String> = matching
            .checks
            .iter()
            .map(|check| self.condition(*check, row))
            .collect();
        for step in &matching.steps {
            parts.push(self.some(step.link, row, Sight::Tenant, &step.matching));
        }
        parts
    }

    /// The condition that a link leads from `row` to some row which matches.
    fn some(&self, link: LinkId, row: &str, sight: Sight, matching: &Match) -> String {
        let link = &self.graph[link];
        let (holder, parent) = if link.is_reverse { ("", row) } else { (row, "") };
        let list = |columns: Vec<String>| {
            if columns.len() == 1 {
                columns.concat()
            } else {
                format!("({})", columns.join(", "))
            }
        };
        let through = list(
            link.columns
                .iter()
                .map(|column| self.text(&column.through, holder))
                .collect(),
        );
        let key = list(
            link.columns
                .iter()
                .map(|column| self.text(&column.key, parent))
                .collect(),
        );
        let mut inner = [self.rules(link.to, "", sight), self.matching(matching, "")].concat();
        let mut outer = Vec::new();
        let when = link.when.iter().map(|check| self.condition(*check, holder));
        if link.is_reverse {
            inner.extend(when);
        } else {
            outer.extend(when);
        }
        let (ours, theirs) = if link.is_reverse {
            (key, through)
        } else {
            (through, key)
        };
        let inner = clause(" WHERE", &inner, " AND ").unwrap_or_default();
        outer.push(format!(
            "{ours} IN (SELECT {theirs} FROM {}{inner})",
            self.name_of(link.to)
        ));
        outer.join(" AND ")
    }

    fn own_condition(&self, check: CheckId) -> String {
        let is_optional = match &self.graph[check].operand {
            Operand::Argument(name) => self.filters().any(|filter| filter.name == *name && !filter.required),
            Operand::Constant(_) | Operand::Caller(_) => false,
        };
        self.condition(check, "") + if is_optional { "  -- if given" } else { "" }
    }

    /// A fixed text may be a secret from the environment, so it is written as `:fixed`, and the next one as `:fixed2`.
    fn fixed(&self, wanted: &Json) -> String {
        let mut earlier: Vec<&Json> = Vec::new();
        for check in &self.graph.checks {
            match &check.operand {
                Operand::Constant(constant) if constant == wanted => break,
                Operand::Constant(Json::Null | Json::Bool(_) | Json::Number(_)) => {}
                Operand::Constant(constant) if !earlier.contains(&constant) => earlier.push(constant),
                _ => {}
            }
        }
        match earlier.len() {
            0 => ":fixed".into(),
            count => format!(":fixed{}", count + 1),
        }
    }

    fn condition(&self, check: CheckId, row: &str) -> String {
        let Check {
            value,
            operator,
            operand,
            ..
        } = &self.graph[check];
        let left = self.text(value, row);
        let not = if operator.is_negative() { "NOT " } else { "" };
        let right = match operand {
            Operand::Argument(name) => format!(":{name}"),
            Operand::Caller(field) => format!(":{field}"),
            Operand::Constant(Json::Null) if *operator == Operator::IsNotNull => return format!("{left} IS NOT NULL"),
            Operand::Constant(Json::Null) => return format!("{left} IS {not}NULL"),
            Operand::Constant(list @ Json::Array(_)) if operator.is_about_sameness() => {
                return format!("{left} {not}IN ({})", self.fixed(list));
            }
            Operand::Constant(plain @ (Json::Bool(_) | Json::Number(_))) => plain.to_string(),
            Operand::Constant(text) => self.fixed(text),
        };
        format!("{left} {} {right}", operator.as_str())
    }

    pub(crate) fn text(&self, value: &Value, row: &str) -> String {
        let grouping = self.grouping.as_ref();
        let operand = |value: &Value| match (&value.node, self.text(value, row)) {
            (Node::Arithmetic(..), text) => format!("({text})"),
            (_, text) => text,
        };
        match &value.node {
            Node::Column(path, name) => format!("{row}{}{name}", self.graph.spelled(path)),
            Node::Number(digits) => digits.clone(),
            Node::Given(place) => self.numbers[*place].clone(),
            Node::Now => "now".into(),
            Node::Stored(inner, _) | Node::Local(inner) | Node::Viewed(inner, _) => self.text(inner, row),
            Node::Json(inner, path) => format!("{}->>'/{}'", operand(inner), path.join("/")),
            Node::Arithmetic(left, Sign::Otherwise, right) => {
                format!("coalesce({}, {})", self.text(left, row), self.text(right, row))
            }
            Node::Rank(of, is_dense) => {
                let function = Function::Rank { is_dense: *is_dense }.name();
                format!("{function}({})", self.text(of, row))
            }
            Node::Arithmetic(left, sign, right) => format!("{} {} {}", operand(left), sign.as_str(), operand(right)),
            Node::Micros(inner) => format!("microseconds({})", self.text(inner, row)),
            Node::Part(inner, _)
                if let Node::Group(place) = inner.node
                    && grouping.is_some_and(|grouping| matches!(grouping.groups[place].node, Node::Start(..))) =>
            {
                self.text(inner, row)
            }
            Node::Part(inner, part) | Node::Start(inner, part) => {
                format!("{}({})", Function::Part(*part).name(), self.text(inner, row))
            }
            Node::Group(place) => grouping
                .map(|grouping| self.text(&grouping.groups[*place], ""))
                .unwrap_or_default(),
            Node::Total(place) => grouping
                .map(|grouping| self.total(&grouping.totals[*place]))
                .unwrap_or_default(),
        }
    }

    fn total(&self, total: &Total) -> String {
        let arguments: Vec<String> = total.operands().map(|value| self.text(value, "")).collect();
        let arguments = if arguments.is_empty() {
            "*".into()
        } else {
            arguments.join(", ")
        };
        let Some(summary) = total.summary else { return arguments };
        let conditions: Vec<String> = total
            .conditions
            .iter()
            .map(|check| self.condition(*check, ""))
            .collect();
        let only = clause(" FILTER (WHERE", &conditions, " AND ").map(|only| only + ")");
        format!(
            "{}({arguments}){}",
            Function::Total(summary).name(),
            only.unwrap_or_default()
        )
    }
}

fn clause(word: &str, parts: &[String], between: &str) -> Option<String> {
    (!parts.is_empty()).then(|| format!("{word} {}", parts.join(between)))
}
