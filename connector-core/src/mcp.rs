//! A tool of an upstream MCP server, and what the `connections` crate asks of an MCP client.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};
use url::Url;

use crate::{
    Error, Tool,
    http::{Credentials, Transport},
};

/// One upstream tool, as it is reviewed and pinned. It serializes with its keys in a fixed order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// The upstream's name for it.
    pub name: String,
    /// Empty if the upstream gave none.
    pub description: String,
    /// The upstream's own claim, for the reviewer. Nothing relies on it, and it is not pinned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_only_hint: Option<bool>,
    /// The upstream's own claim too, and as little relied on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destructive_hint: Option<bool>,
    /// The schema as the upstream gave it.
    #[serde(serialize_with = "serialize_sorted")]
    pub input_schema: Value,
}

impl Definition {
    /// A definition without hints.
    pub fn new(name: impl Into<String>, description: impl Into<String>, input_schema: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            read_only_hint: None,
            destructive_hint: None,
            input_schema,
        }
    }

    /// SHA-256, in hex, of the compact JSON array `[name, description, input_schema]` with object keys sorted.
    pub fn digest(&self) -> String {
        hex::encode(self.digest_bytes())
    }

    /// The same as [`Self::digest`], as bytes.
    pub fn digest_bytes(&self) -> [u8; 32] {
        let pinned = json!([self.name, self.description, sorted(&self.input_schema)]);
        Sha256::digest(pinned.to_string()).into()
    }
}

/// Maps keep their insertion order as soon as any crate in the build turns on serde_json's `preserve_order`.
fn sorted(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}

fn serialize_sorted<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    sorted(value).serialize(serializer)
}

/// Rewrites a definition as soon as a server lists it, before it is compared with an approved one or shown to anyone.
/// It takes out what differs from one account to the next, such as the id of the signed-in user.
pub type Mask = Arc<dyn Fn(&mut Definition) + Send + Sync>;

/// An MCP client for tenants' connections. `connector_mcp::ConnectionClient` is one.
pub trait Upstream: Send + Sync + 'static {
    /// A handle on one connection's server. It connects when first used and lets go when idle or dropped.
    fn server(&self, target: Target) -> Arc<dyn Server>;
}

/// How to reach one connection's server.
pub struct Target {
    /// Its streamable HTTP endpoint.
    pub endpoint: Url,
    /// Send every request through this.
    pub transport: Arc<dyn Transport>,
    /// Ask these on every request, and pass their errors on.
    pub credentials: Arc<dyn Credentials>,
    /// Apply this to every definition that the server lists.
    pub mask: Option<Mask>,
}

/// The endpoint is left out, since its path may hold a key.
impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Target").finish_non_exhaustive()
    }
}

/// One connection's MCP server.
#[async_trait]
pub trait Server: Send + Sync + 'static {
    /// Asks the server for its tools.
    async fn list(&self) -> Result<Vec<Definition>, Error>;

    /// Makes a tool called `name`, without I/O. It fails with `changed` while the server defines it otherwise.
    ///
    /// # Errors
    /// A sentence on why a model could not be offered this definition.
    fn tool(&self, name: &str, definition: &Definition) -> Result<Tool, String>;
}
