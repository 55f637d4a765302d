//! The query tool, which plans what the model asks, and the tool that describes its tables.

mod allowance;
mod asker;
mod describe;
mod input;
mod lesson;
mod survey;

pub(super) use allowance::Allowance;
pub(crate) use asker::Asker;
pub(super) use asker::query_tool;
pub(super) use describe::describe_tool;
pub(crate) use lesson::type_name;
pub(crate) use survey::Survey;
