//! Tries a fixed tool that is not in the config.

use connector_core::{Flaws, Tool};
use connector_db::SetupError;

use super::{Loader, database, draft::Draft};
use crate::config::{self, Config};

/// Makes the tool as a load of `config` with it would. `yaml` is the keys of one entry of `tools`.
pub(crate) async fn try_fixed_tool(
    config: &Config,
    loader: &Loader,
    name: &str,
    yaml: &str,
) -> Result<Tool, SetupError> {
    let settings = config::fixed_tool(yaml).map_err(SetupError::Invalid)?;
    let mut flaws = Flaws::default();
    let draft = Draft::new(config, name, &settings, &mut flaws);
    match database::read(&draft, &settings, &mut flaws) {
        Some(read) if flaws.is_empty() => {
            let description = settings.common().description.unwrap_or_default();
            read.tool(&loader.database.schema(), name, description).await
        }
        _ => Err(SetupError::Invalid(flaws)),
    }
}
