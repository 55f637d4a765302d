//! `demo`: an ordinary config and a small shop, served from a temporary folder.

use std::{fs, path::Path, time::Duration};

use connector_core::Caller;
use serde_json::{Value, json};
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use super::{print, serve::Server, tokens::sign};
use crate::{
    config::{Config, Listen},
    failure::Failure,
    server::{self, INSPECT_SCOPE},
};

const TENANTS: [&str; 3] = ["acme", "globex", "initech"];
/// A question with a join and a total, as a model would put it to the query tool.
const QUESTION: &str = r#"{"table":"order_lines","select":["product.name","sum(quantity * product.price) as spent"],"order_by":["spent desc"],"limit":2}"#;
const TOKEN_LIFE: Duration = Duration::from_secs(24 * 3_600);

pub(crate) async fn demo(listen: Option<Listen>) -> Result<(), Failure> {
    let folder = tempfile::Builder::new()
        .prefix("porthole-demo-")
        .tempdir()
        .map_err(Failure::failed)?;
    let file = folder.path().join("porthole.yaml");
    fs::write(&file, include_str!("porthole.yaml")).map_err(Failure::failed)?;
    stock(&folder.path().join("shop.db")).await.map_err(Failure::failed)?;
    let listener = match listen {
        Some(listen) => server::bind(listen.0)?,
        None => server::bind(Listen::default().0).or_else(|_| server::bind(([127, 0, 0, 1], 0).into()))?,
    };
    let mut config = Config::read(&file)?;
    config.own_keys = true;
    let server = Server::new(config, listener)?;
    let config = server.app.loaded.load().config.clone();
    let base = &server.app.public_url;
    let callers: Vec<Caller> = TENANTS
        .iter()
        .map(|tenant| tenant.parse().map(|tenant| Caller::new(tenant).with_scopes(["admin"])))
        .collect::<Result<_, _>>()
        .map_err(Failure::failed)?;

    print(
        "A shop with three customers, each a tenant. \"Which products did we spend most on?\" is one call of `query`:\n",
    )?;
    print(format!(
        "  {QUESTION}\n\nIt gives each caller the answer from the rows that they may see:\n"
    ))?;
    let member =
        Caller::new(callers[0].tenant().clone()).with_subject(Some("user-1".parse().map_err(Failure::failed)?));
    for (who, caller) in [
        ("an admin", &callers[0]),
        ("an admin", &callers[1]),
        ("a member", &member),
    ] {
        let result = server
            .app
            .toolbox
            .call(caller, "query", QUESTION)
            .await
            .map_err(Failure::failed)?;
        let page: Value = result.parse().map_err(Failure::failed)?;
        print(format!(
            "  {:19} {}",
            format!("{who} of {}", caller.tenant()),
            page["rows"]
        ))?;
    }
    let token = sign(&config, &callers[0], TOKEN_LIFE)?;
    let entry = json!({ "type": "http", "url": format!("{base}mcp"), "headers": { "Authorization": format!("Bearer {token}") } });
    print(format!(
        "\nTo be the agent of {}'s admin, paste this into an MCP client's config:\n",
        callers[0].tenant()
    ))?;
    print(format!("{:#}\n", json!({ "mcpServers": { "porthole": entry } })))?;

    let engineer = |caller: Caller| {
        sign(
            &config,
            &caller.with_server(true).with_scopes(["admin", INSPECT_SCOPE]),
            TOKEN_LIFE,
        )
    };
    let mut tokens = callers.into_iter().map(engineer).collect::<Result<Vec<_>, _>>()?;
    tokens.push(sign(&config, &member, TOKEN_LIFE)?);
    print(format!(
        "Or open the console, signed in:\n\n  {base}console#token={}\n",
        tokens.join("&token=")
    ))?;
    print(format!(
        "The config is {}, and edits take effect at once.\nPress Ctrl-C to stop.",
        file.display()
    ))?;
    server.run().await
}

async fn stock(file: &Path) -> Result<(), sqlx::Error> {
    let mut connection = SqliteConnectOptions::new()
        .filename(file)
        .create_if_missing(true)
        .connect()
        .await?;
    sqlx::raw_sql(concat!("BEGIN;", include_str!("shop.sql"), "COMMIT;"))
        .execute(&mut connection)
        .await?;
    connection.close().await
}
