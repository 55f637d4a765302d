//! Writes one call as SQL with its values in place, for an engineer to read and to run in the database's own client.
//!
//! Porthole never runs this text. Its own statements bind every value.

use std::collections::HashMap;

use connector_core::{Caller, Inspection, Supplied};
use serde_json::Value as Json;

use super::{Builder, Tail, Writer, writer::Binding};
use crate::{
    engine::Param,
    plan::{CheckId, Operand},
};

/// Stands where a value goes. No name can have it.
const GAP: &str = "\0";
/// A line begins before each of these.
const CLAUSES: [&str; 9] = [
    "FROM ",
    "LEFT JOIN ",
    "WHERE ",
    "GROUP BY ",
    "HAVING ",
    "ORDER BY ",
    "UNION ",
    "AND ",
    "OR ",
];

/// The SQL of one call, which waits for the number of rows that the call gave.
pub(crate) struct Spelled {
    /// `None` for a caller who can have no rows.
    up_to_limit: Option<String>,
}

impl Spelled {
    pub(crate) fn with_limit(self, rows: usize) -> String {
        match self.up_to_limit {
            Some(sql) => format!("{sql}\nLIMIT {rows};"),
            None => "-- No row can be this caller's, so the database was asked for none.".into(),
        }
    }
}

impl Builder<'_> {
    /// `params` are the values of the shape's slots, and `session` is what the source sets for each call.
    pub(crate) fn spelled(
        &self,
        params: &[Param],
        session: &[(String, Supplied)],
        caller: &Caller,
        inspection: &Inspection,
    ) -> Spelled {
        // A tenant without a place is answered from the sample's, whose name is another tenant's.
        let Some(select) = self.named_rows().filter(|_| self.shape.site.exists()) else {
            return Spelled { up_to_limit: None };
        };
        let secrets = self.secret_slots(params, inspection);
        let mut writer = Writer::new(&self.shape.slots, &|_, _| GAP.into());
        self.dialect.render(&select, &Tail::default(), &mut writer);
        let template = writer.finish();

        // The values go in last, so that no line is broken within one.
        let mut values = template.bindings.iter().map(|binding| match binding {
            Binding::Slot(index) if let Some(number) = secrets.get(index) => format!(":secret{number}"),
            Binding::Slot(index) => self.dialect.literal(&params[*index]),
            Binding::Constant(text) => self.text_literal(text),
        });
        let mut sql = String::new();
        for piece in in_lines(&template.text).split(GAP) {
            sql += piece;
            sql.extend(values.next());
        }
        let mut lines = self.settings(session, caller, inspection);
        lines.push(sql);
        Spelled {
            up_to_limit: Some(lines.join("\n")),
        }
    }

    /// The statements that give a client's session the settings that the call had.
    fn settings(&self, session: &[(String, Supplied)], caller: &Caller, inspection: &Inspection) -> Vec<String> {
        let mut lines = Vec::new();
        if self.plan.depends_on_zone(false) {
            lines.extend(self.dialect.utc_setting().map(String::from));
        }
        for (name, supplied) in session {
            let value = match supplied {
                Supplied::Constant(constant) if is_secret(constant, inspection) => ":secret".into(),
                _ => self.text_literal(&supplied.text(caller).unwrap_or_default()),
            };
            lines.push(format!(
                "SELECT set_config({}, {value}, false);",
                self.text_literal(name)
            ));
        }
        lines
    }

    /// The slots whose values come from a fixed text that may be a secret. Each different value has a number, from 1.
    fn secret_slots(&self, params: &[Param], inspection: &Inspection) -> HashMap<usize, usize> {
        let mut secrets: Vec<&Param> = Vec::new();
        let mut numbers = HashMap::new();
        for (place, check) in self.plan.graph.checks.iter().enumerate() {
            let (Operand::Constant(constant), Some(test)) = (&check.operand, self.shape.test(CheckId(place))) else {
                continue;
            };
            if !is_secret(constant, inspection) {
                continue;
            }
            for slot in test.slots().into_iter().map(|slot| slot.index as usize) {
                let param = &params[slot];
                if is_public_item(param, constant, inspection) {
                    continue;
                }
                let known = secrets.iter().position(|secret| *secret == param);
                if known.is_none() {
                    secrets.push(param);
                }
                numbers.insert(slot, known.map_or(secrets.len(), |place| place + 1));
            }
        }
        numbers
    }

    fn text_literal(&self, text: &str) -> String {
        self.dialect.literal(&Param::Text(text.into()))
    }
}

/// Whether a value is one of the items of a list that are no secret.
fn is_public_item(param: &Param, list: &Json, inspection: &Inspection) -> bool {
    let item = match param {
        Param::Int(number) => Json::from(*number),
        Param::Text(text) => Json::from(text.as_str()),
        Param::Real(_) | Param::Blob(_) | Param::RawText(_) => return false,
    };
    list.as_array().is_some_and(|items| items.contains(&item)) && !is_secret(&item, inspection)
}

fn is_secret(constant: &Json, inspection: &Inspection) -> bool {
    match constant {
        Json::String(text) => !inspection.is_public(text),
        Json::Array(items) => items.iter().any(|item| is_secret(item, inspection)),
        Json::Object(entries) => entries.values().any(|item| is_secret(item, inspection)),
        Json::Null | Json::Bool(_) | Json::Number(_) => false,
    }
}

/// Puts each clause and each of its conditions on a line, indented by how many brackets are open.
fn in_lines(sql: &str) -> String {
    let mut lines = String::new();
    let mut quote = None;
    // For each open bracket, whether it holds a statement.
    let mut open: Vec<bool> = Vec::new();
    for (place, character) in sql.char_indices() {
        let rest = &sql[place + character.len_utf8()..];
        match (quote, character) {
            (Some(mark), _) if mark == character => quote = None,
            (None, '\'' | '"' | '`') => quote = Some(character),
            (None, '(') => open.push(rest.starts_with("SELECT ")),
            (None, ')') => _ = open.pop(),
            (None, ' ') if open.last() != Some(&false) && CLAUSES.iter().any(|word| rest.starts_with(word)) => {
                let is_condition = rest.starts_with("AND ") || rest.starts_with("OR ");
                lines.push('\n');
                lines += &"  ".repeat(2 * open.len() + usize::from(is_condition));
                continue;
            }
            _ => {}
        }
        lines.push(character);
    }
    lines
}
