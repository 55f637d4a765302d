//! Tries a fixed tool that is not in the config.

use connector_core::{Flaws, Tool};
use connector_db::SetupError;

use super::{Loader, database, draft::Draft};
use crate::{config::Config, yaml};

/// Makes the tool of `entry`, which is the YAML of one indented entry of `tools`, as a load of `config` with it would.
pub(crate) async fn try_fixed_tool(
    config: &Config,
    loader: &Loader,
    source: &str,
    entry: &str,
) -> Result<Tool, SetupError> {
    let invalid = |why: &dyn std::fmt::Display| {
        let mut flaws = Flaws::default();
        flaws.add("", why);
        SetupError::Invalid(flaws)
    };
    // This source only says which kind of tool the entry is. It is never opened.
    let text = format!(
        "sources:\n  {}: {{ database: unused }}\ntools:\n{entry}",
        yaml::scalar(source)
    );
    let trial = Config::parse(&config.file, &text, &[], &|_| None).map_err(|failure| invalid(&failure))?;
    if let Some(mistake) = trial.mistakes(Flaws::default()).first() {
        return Err(invalid(&mistake.text));
    }
    let (name, settings) = trial.tools.first().ok_or_else(|| invalid(&"there is no tool"))?;
    let mut flaws = Flaws::default();
    let draft = Draft::new(&trial, name, settings, &mut flaws);
    let read = database::read(&draft, settings, &mut flaws);
    let (Some(read), true) = (read, flaws.is_empty()) else {
        return Err(SetupError::Invalid(flaws));
    };
    let description = settings.common().description.unwrap_or_default();
    read.tool(&loader.database.schema(), name, description).await
}
