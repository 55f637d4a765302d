//! What helps an engineer to review a config: who sees what, what is slow, and what the rows say.

mod advice;
mod audience;
mod data;
mod explain;
mod fixable;
mod indexes;
mod query;
mod report;
mod warning;
mod words;

pub use audience::Audience;
pub use data::Finding;
pub use explain::Explained;
pub use query::QueryReport;
pub use report::Report;
pub use warning::Warning;
pub use words::{FieldReport, RelationReport, TableReport};
