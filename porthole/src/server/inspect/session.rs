//! The operation that says whom the server takes a token for, and which config is in force.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use connector_core::Caller;
use serde::Serialize;
use utoipa::ToSchema;

use super::may_inspect;
use crate::app::App;

/// The caller that a token stands for.
#[derive(Serialize, ToSchema)]
pub(super) struct Session {
    tenant: String,
    /// The end user, or `null`.
    #[schema(required)]
    subject: Option<String>,
    scopes: Vec<String>,
    /// Only for a token with the scope `porthole:inspect`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    config: Option<ConfigState>,
}

/// The config that is in force on the replica that answers.
#[derive(Serialize, ToSchema)]
struct ConfigState {
    /// Changes whenever `porthole.yaml` or the value of one of its variables does.
    version: String,
    /// Why the last reload failed, or `null`. The config before it is then still in force.
    #[schema(required)]
    reload_failure: Option<String>,
    /// The config's tools that are offered to nobody, since their database is down or they do not fit it.
    withheld: Vec<String>,
}

/// Read the session
///
/// The caller as the server sees them, which for an identity provider's token depends on the config.
#[utoipa::path(get, path = "/v1/agents/session", operation_id = "getSession", tag = "inspection",
    responses((status = OK, description = "The session.", body = Session)))]
pub(super) async fn get_session(State(app): State<Arc<App>>, Extension(caller): Extension<Caller>) -> Json<Session> {
    Json(Session {
        tenant: caller.tenant().to_string(),
        subject: caller.subject().map(ToString::to_string),
        scopes: caller.scopes().to_vec(),
        config: may_inspect(&caller).then(|| config_state(&app)),
    })
}

fn config_state(app: &App) -> ConfigState {
    let loaded = app.loaded.load();
    let withheld = loaded.tools.iter().filter(|(_, slot)| slot.load().is_withheld());
    ConfigState {
        version: loaded.config.version(&app.keyring).into(),
        reload_failure: app.reload_failure.load().as_deref().cloned(),
        withheld: withheld.map(|(name, _)| name.clone()).collect(),
    }
}
