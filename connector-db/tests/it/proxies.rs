//! Servers and proxies that speak an engine's protocol and differ from it. Each is played by the real engine, changed in
//! the one way that matters here.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use connector_core::lock;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::fixture::{Engine, Fixture};

const COM_QUERY: u8 = 3;

/// What has passed a proxy.
#[derive(Default)]
struct Seen {
    queries: Vec<String>,
    closed_connections: usize,
}

/// Puts a proxy before MariaDB, which changes the text of each plain query with `rewrite`.
fn behind_proxy(db: &mut Fixture, rewrite: fn(&str) -> String) -> Arc<Mutex<Seen>> {
    let server = db.url.split(['@', '/']).nth(3).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    db.url = db.url.replace(&server, &listener.local_addr().unwrap().to_string()) + "?ssl-mode=disabled";
    db.rebuild(|builder| builder);
    let seen = Arc::<Mutex<Seen>>::default();
    let shared = seen.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&server).unwrap();
            let mut from_server = server.try_clone().unwrap();
            let mut to_client = client.try_clone().unwrap();
            thread::spawn(move || io::copy(&mut from_server, &mut to_client));
            let seen = shared.clone();
            thread::spawn(move || {
                while pass_packet(&client, &server, rewrite, &seen).is_ok() {}
                let _ = server.shutdown(Shutdown::Both);
                lock(&seen).closed_connections += 1;
            });
        }
    });
    seen
}

fn pass_packet(
    mut client: &TcpStream,
    mut server: &TcpStream,
    rewrite: fn(&str) -> String,
    seen: &Mutex<Seen>,
) -> io::Result<()> {
    let mut header = [0; 4];
    client.read_exact(&mut header)?;
    let sequence = std::mem::take(&mut header[3]);
    let mut payload = vec![0; u32::from_le_bytes(header) as usize];
    client.read_exact(&mut payload)?;
    if sequence == 0 && payload[0] == COM_QUERY {
        let query = String::from_utf8(payload.split_off(1)).unwrap();
        payload.extend(rewrite(&query).bytes());
        lock(seen).queries.push(query);
    }
    let mut header = u32::try_from(payload.len()).unwrap().to_le_bytes();
    header[3] = sequence;
    server.write_all(&[&header, &payload[..]].concat())
}

/// Reads through a proxy, gives up a slow call, and returns the plain queries that were sent until its connection closed.
async fn queries_around_an_abandoned_call(rewrite: fn(&str) -> String) -> Vec<String> {
    let mut db = Fixture::new(Engine::MariaDb).await;
    db.sql(
        "CREATE TABLE t (id int PRIMARY KEY, tenant int); INSERT INTO t VALUES (1, 1), (2, 2);
         CREATE VIEW v AS SELECT id, tenant, CASE WHEN tenant = 2 THEN SLEEP(3) END AS waited FROM t",
    )
    .await;
    let seen = behind_proxy(&mut db, rewrite);
    let tool = db.tool(db.select("v", "tenant", &["id", "waited"])).await;
    assert_eq!(tool.ids("1", json!({})).await, [1]);
    let slow = timeout(Duration::from_secs(1), tool.text("2", json!({})));
    assert!(slow.await.is_err());
    let closing = async {
        while lock(&seen).closed_connections == 0 {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(Duration::from_secs(30), closing).await.unwrap();
    std::mem::take(&mut lock(&seen).queries)
}

fn has_kill(queries: &[String]) -> bool {
    queries.iter().any(|query| query.starts_with("KILL"))
}

#[tokio::test]
#[ignore = "needs MariaDB: run cargo xtask integration"]
async fn kill_is_sent_through_a_proxy_that_only_passes_bytes_on() {
    assert!(has_kill(&queries_around_an_abandoned_call(str::to_owned).await));
}

#[tokio::test]
#[ignore = "needs MariaDB: run cargo xtask integration"]
async fn no_kill_is_sent_where_proxysql_has_its_own_numbers_for_sessions() {
    let as_proxysql = |query: &str| match query {
        "SELECT CONNECTION_ID()" => "SELECT 4000000000".into(),
        other => other.into(),
    };
    assert!(!has_kill(&queries_around_an_abandoned_call(as_proxysql).await));
}

#[tokio::test]
#[ignore = "needs MariaDB: run cargo xtask integration"]
async fn vitess_gets_no_mode_that_it_refuses_and_no_kill() {
    let queries = queries_around_an_abandoned_call(|query| query.replace("@@version", "'8.0.40-Vitess'")).await;
    assert!(!queries.concat().contains("PIPES_AS_CONCAT"), "{queries:?}");
    assert!(!has_kill(&queries));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run cargo xtask integration"]
async fn a_server_without_a_start_time_as_cockroachdb_is_still_connected_to() {
    for engine in [Engine::Postgres, Engine::PgBouncer] {
        let mut db = Fixture::new(engine).await;
        db.move_to_own_database("").await;
        db.sql(
            "ALTER FUNCTION pg_catalog.pg_postmaster_start_time RENAME TO gone;
             CREATE TABLE t (id int PRIMARY KEY, tenant int); INSERT INTO t VALUES (1, 1), (2, 2)",
        )
        .await;
        let tool = db.tool(db.select("t", "tenant", &["id"])).await;
        assert_eq!(tool.ids("2", json!({})).await, [2]);
    }
}
