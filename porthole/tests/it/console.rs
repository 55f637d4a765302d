//! The console: its files, and what an engineer does with it in headless Chromium.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, OnceLock},
};

use axum::{
    Json, Router,
    body::Bytes,
    routing::{any, get},
};
use http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

use crate::fixture::{Http, Project, provided, sql, upstream};

const CONFIG: &str = "
egress: { allow: [127.0.0.1/32], ca_file: cert.pem }
sources:
  books: { database: 'sqlite:books.db' }
  billing: { http: 'BILLING', network: private }
tools:
  invoice:
    source: billing
    description: One invoice.
    path: /invoices/{id}
    tenant: { header: X-Tenant }
    params: { id: { type: string } }
    scopes: [billing]
  entries:
    source: books
    description: The tenant's entries.
    table: entries
    tenant: tenant
    columns: [id, note]
    filters: { id: { column: id } }
    limit: 2
  audited:
    source: books
    description: Only for auditors.
    table: entries
    tenant: tenant
    columns: [id]
    scopes: [audit]
";

const BOOKS: &str = "
CREATE TABLE entries (id INTEGER PRIMARY KEY, tenant TEXT, note TEXT);
INSERT INTO entries VALUES (1, 'acme', '<img src=x onerror=alert(1)>'), (2, 'acme', NULL), (3, 'globex', 'theirs'),
  (9007199254740992, 'acme', 'even'), (9007199254740993, 'acme', 'odd');
";

#[tokio::test]
async fn every_console_file_is_served_without_a_token_under_a_strict_policy() {
    let project = Project::shop("").await;
    let server = project.serve().await;
    let folder = xtask::root().join("porthole/console");
    for file in files_in(&folder) {
        let path = match file.strip_prefix(&folder).unwrap().to_str().unwrap() {
            "tsconfig.json" | "vendor/preact.d.ts" => continue,
            "index.html" => "/console".into(),
            name => format!("/console/{name}"),
        };
        let answer = server.get(&path).await;
        assert_eq!(
            (answer.status, answer.text),
            (200, fs::read_to_string(file).unwrap()),
            "{path}"
        );
        let policy = answer.headers["content-security-policy"].to_str().unwrap();
        for part in [
            "default-src 'none';",
            "script-src 'self';",
            "frame-ancestors 'none';",
            "trusted-types 'none'",
        ] {
            assert!(policy.contains(part), "{path}: {policy}");
        }
        assert!(!policy.contains("unsafe"), "{policy}");
        assert_eq!(answer.headers["x-content-type-options"], "nosniff");
        assert_eq!(answer.headers["referrer-policy"], "no-referrer");
    }
    assert_eq!(server.get("/console/missing.js").await.status, 404);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node and Chromium: run cargo xtask integration"]
async fn the_link_that_demo_prints_opens_the_console_signed_in() {
    let project = Project::new("");
    let demo = project.start("demo --listen 127.0.0.1:0").await;
    demo.until_logged("Press Ctrl-C").await;
    let log = demo.log();
    browse(
        "demo.mjs",
        json!({ "link": log.split_whitespace().find(|word| word.contains("/console#")) }),
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node and Chromium: run cargo xtask integration"]
async fn the_console_runs_connects_and_approves_tools_under_a_path_prefix() {
    let behind = Arc::new(OnceLock::new());
    let base = format!("{}/agents", upstream(proxy("/agents", behind.clone())).await);
    let invoices = Router::new()
        .route(
            "/invoices/full",
            get(async || Json(json!({ "total": 7, "lines": [{ "item": "rope" }] }))),
        )
        .route("/invoices/bare", get(async || Json(json!({ "total": 0, "lines": [] }))));
    let config = CONFIG.replace("BILLING", &upstream(invoices).await);
    let project = Project::new(&format!("public_url: {base}{config}")).with_keys();
    sql(&project.sqlite("books.db"), BOOKS).await;
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    project.write("cert.pem", issued.cert.pem());
    let server = project.serve().await;
    behind.get_or_init(|| Http::clone(&server));
    let settings = json!({
        "base": base,
        "tls": { "cert": issued.cert.pem(), "key": issued.signing_key.serialize_pem() },
        "expired": project.token("initech --server --ttl 1s"),
        "acme": project.token("acme --server --scope billing --scope porthole:inspect"),
        "globex": project.token("globex --server"),
        "agent": project.token("acme --subject zoë --scope audit"),
    });
    browse("tour.mjs", settings).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node and Chromium: run cargo xtask integration"]
async fn the_console_shows_nothing_stale_of_tokens_configs_and_results() {
    browse_own_server("truth.mjs", Value::Null).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node and Chromium: run cargo xtask integration"]
async fn the_console_loses_and_restores_no_connector_or_approval() {
    browse_own_server("catalog.mjs", Value::Null).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node and Chromium: run cargo xtask integration"]
async fn the_console_draws_the_tables_and_their_rules() {
    browse_own_server("tables.mjs", Value::Null).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node and Chromium: run cargo xtask integration"]
async fn the_console_compares_two_callers_fairly() {
    browse_own_server("compare.mjs", Value::Null).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node and Chromium: run cargo xtask integration"]
async fn the_console_explores_tables_with_awkward_names_and_sizes() {
    browse_own_server("awkward.mjs", Value::Null).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node, Chromium and PostgreSQL: run cargo xtask integration"]
async fn the_console_explores_postgres_with_an_identity_provider_s_tokens_under_a_path_prefix() {
    let url = provided("POSTGRES_URL");
    let schema = format!("explore_{:x}", fastrand::u64(..));
    let rows = fs::read_to_string(xtask::root().join("interop/console/desk.sql")).unwrap();
    sql(
        &url,
        &format!("CREATE SCHEMA {schema}; SET search_path = {schema}; {rows}"),
    )
    .await;
    browse_own_server("explore.mjs", json!(format!("{url}?schema={schema}"))).await;
    sql(&url, &format!("DROP SCHEMA {schema} CASCADE")).await;
}

/// Runs a script that starts, stops and configures the binary by itself, in an empty folder.
async fn browse_own_server(script: &str, database: Value) {
    let project = Project::new("");
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let settings = json!({
        "binary": env!("CARGO_BIN_EXE_porthole"),
        "folder": project.path(""),
        "tls": { "cert": issued.cert.pem(), "key": issued.signing_key.serialize_pem() },
        "database": database,
    });
    browse(script, settings).await;
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] })
        .collect()
}

/// Runs a script of `interop/console`, which fails if one of its assertions does.
async fn browse(script: &str, settings: Value) {
    let mut node = Command::new(provided("NODE"));
    node.arg(xtask::root().join("interop/console").join(script))
        .arg(settings.to_string());
    let output = tokio::task::spawn_blocking(move || node.output())
        .await
        .unwrap()
        .unwrap();
    let printed = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&printed));
}

/// A reverse proxy that strips `prefix`, and knows no other path.
fn proxy(prefix: &str, behind: Arc<OnceLock<Http>>) -> Router {
    let forward = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
        let headers: Vec<_> = headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.to_str().unwrap()))
            .collect();
        let answer = behind
            .get()
            .unwrap()
            .send(&format!("{method} {uri}"), &headers, body)
            .await;
        (
            StatusCode::from_u16(answer.status).unwrap(),
            answer.headers,
            answer.text,
        )
    };
    Router::new().nest_service(prefix, any(forward))
}
