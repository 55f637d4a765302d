//! Writes a statement's text, and notes which value goes to each of its placeholders.

use std::{
    fmt::{self, Write},
    sync::Arc,
};

use sea_query::{Expr, QueryBuilder, SelectStatement, SqlWriter, Value};

use crate::{
    bind::SlotKind,
    engine::{Param, Statement},
};

/// A statement that waits for the values of a call.
pub(crate) struct Template {
    pub(crate) text: Arc<str>,
    pub(super) bindings: Vec<Binding>,
}

/// Where the value of a placeholder comes from.
pub(super) enum Binding {
    Slot(usize),
    /// A text of our own or of the config's, such as a name that a guard asks for.
    Constant(String),
}

impl Template {
    /// The statement with these values, for running it a single time.
    pub(crate) fn once(&self, params: &[Param]) -> Statement {
        self.with(params, false)
    }

    /// The statement with these values. A connection keeps it prepared if `is_kept`.
    pub(crate) fn with(&self, params: &[Param], is_kept: bool) -> Statement {
        let param = |binding: &Binding| match binding {
            Binding::Slot(index) => params[*index].clone(),
            Binding::Constant(text) => Param::Text(text.clone()),
        };
        Statement {
            text: self.text.clone(),
            params: self.bindings.iter().map(param).collect(),
            is_kept,
        }
    }

    /// About how many bytes of memory it takes.
    pub(crate) fn weight(&self) -> usize {
        self.text.len() + 64 * self.bindings.len()
    }
}

/// A statement's `LIMIT` and `OFFSET`. They are written here, since sea-query takes only values for them.
#[derive(Default)]
pub(crate) struct Tail {
    pub(super) limit: Option<Expr>,
    pub(super) offset: Option<Expr>,
}

/// Gives an engine's placeholder for a statement's parameter, counted from 1.
type Placeholder<'a> = &'a dyn Fn(usize, SlotKind) -> String;

pub(crate) struct Writer<'a> {
    slots: &'a [SlotKind],
    placeholder: Placeholder<'a>,
    text: String,
    bindings: Vec<Binding>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(slots: &'a [SlotKind], placeholder: Placeholder<'a>) -> Self {
        Self {
            slots,
            placeholder,
            text: String::new(),
            bindings: Vec::new(),
        }
    }

    pub(crate) fn statement(&mut self, backend: &impl QueryBuilder, select: &SelectStatement, tail: &Tail) {
        backend.prepare_select_statement(select, self);
        if let Some(limit) = &tail.limit {
            self.text += " LIMIT ";
            backend.prepare_expr(limit, self);
        }
        if let Some(offset) = &tail.offset {
            self.text += " OFFSET ";
            backend.prepare_expr(offset, self);
        }
    }

    pub(super) fn finish(self) -> Template {
        Template {
            text: self.text.into(),
            bindings: self.bindings,
        }
    }
}

impl SqlWriter for Writer<'_> {
    fn push_param<T: QueryBuilder>(&mut self, value: Value, backend: &T) {
        let (binding, kind) = match value {
            Value::Unsigned(Some(index)) => (Binding::Slot(index as usize), self.slots[index as usize]),
            Value::String(Some(text)) => (Binding::Constant(text), SlotKind::Text { scale: 0 }),
            // A number of our own is written out, so that the planner knows it.
            number => return self.text.push_str(&backend.value_to_string(&number)),
        };
        self.bindings.push(binding);
        self.text += &(self.placeholder)(self.bindings.len(), kind);
    }

    fn as_writer(&mut self) -> &mut dyn Write {
        self
    }
}

impl Write for Writer<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text.write_str(text)
    }
}

impl fmt::Display for Writer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
