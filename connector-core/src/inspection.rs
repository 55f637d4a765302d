//! What an engineer is shown of one call, beside its answer.

use std::{fmt, sync::OnceLock};

/// Collects the statement of one call for [`Toolbox::call_inspected`](crate::Toolbox::call_inspected). The statement names
/// tables and columns that the caller may not use, so it is never for a model.
pub struct Inspection {
    is_public: Box<dyn Fn(&str) -> bool + Send + Sync>,
    statement: OnceLock<String>,
}

impl Inspection {
    /// A text of the tool's own setup is spelled out only if `is_public` says that it is no secret.
    pub fn new(is_public: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self {
            is_public: Box::new(is_public),
            statement: OnceLock::new(),
        }
    }

    /// Whether a text of the tool's own setup may be shown.
    pub fn is_public(&self, text: &str) -> bool {
        (self.is_public)(text)
    }

    /// Notes the statement that gives the call's rows. The first one counts.
    pub fn record_statement(&self, statement: String) {
        self.statement.get_or_init(|| statement);
    }

    /// The statement, if the tool has one and the call got so far.
    pub fn statement(&self) -> Option<&str> {
        self.statement.get().map(String::as_str)
    }
}

/// The statement is left out, since it holds the call's arguments.
impl fmt::Debug for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inspection").finish_non_exhaustive()
    }
}
