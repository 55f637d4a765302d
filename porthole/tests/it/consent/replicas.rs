//! Several processes on one PostgreSQL.

use std::{
    cell::{Cell, RefCell},
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    time::Duration,
};

use futures_util::future::join_all;
use serde_json::{Value, json};
use xtask::{Server, free_port};

use super::tracker::{TOOL, Tracker};
use crate::fixture::{Http, Running, SHOP, ids, until};

/// These tests call without pause, and would reach the default limit on a fast machine.
const ANY_RATE: &str = "limits: { calls_per_second: 1000000 }";

#[tokio::test]
#[ignore = "needs Node.js, Chromium and PostgreSQL: run cargo xtask integration"]
async fn two_replicas_refresh_once_under_200_calls_and_both_stop_at_a_delete() {
    let postgres = Server::postgres().unwrap();
    let tracker = Tracker::start("http", &format!("store: {}\n{ANY_RATE}", postgres.url())).await;
    let first = tracker.serve().await;
    let (backend, ann) = (
        tracker.backend("acme", &first),
        tracker.project.token("acme --subject ann"),
    );
    backend.connect_with_key("bob").await;
    let connection = backend.create("tracker", "oauth2_code", "ann", json!({})).await;
    tracker.set_life(1).await;
    backend.consent(&connection, "ann").await;
    tracker.set_life(3600).await;
    tracker.until_expired().await;

    // New processes, so that no connection to the store, the provider or the server is open yet.
    drop(first);
    let replicas = [tracker.serve().await, tracker.serve_on(0).await];
    let backend = tracker.backend("acme", &replicas[0]);
    let call = async |n: usize| replicas[n % 2].call(&ann, TOOL, json!({})).await;
    let failures = |answers: Vec<Result<String, String>>| -> Vec<_> {
        answers
            .into_iter()
            .filter(|answer| answer.as_deref() != Ok("issues of ann"))
            .collect()
    };
    assert_eq!(failures(join_all((0..200).map(call)).await), []);
    assert_eq!(
        (tracker.list("refreshes").await.len(), tracker.list("calls").await.len()),
        (1, 200)
    );

    // Now warm, with callers who begin while a token is good and go on until after its end.
    tracker.set_life(4).await;
    backend.consent(&connection, "ann").await;
    tracker.set_life(3600).await;
    let is_over = Cell::new(false);
    let callers = join_all((0..200).map(async |n| {
        let mut answers = Vec::new();
        while !is_over.get() {
            answers.push(call(n).await);
        }
        answers
    }));
    let (answers, ()) = tokio::join!(callers, async {
        // The token's whole life, since the refresh comes before its end.
        tokio::time::sleep(Duration::from_secs(4)).await;
        until("the token is refreshed", async || {
            tracker.list("refreshes").await.len() > 1
        })
        .await;
        is_over.set(true);
    });
    let (answers, last) = (answers.concat(), call(0).await);
    let calls = 200 + answers.len() + 1;
    assert_eq!(failures([answers, vec![last]].concat()), []);
    assert_eq!(
        (tracker.list("refreshes").await.len(), tracker.list("calls").await.len()),
        (2, calls)
    );

    backend.ok(&format!("DELETE {connection}"), Value::Null).await;
    for replica in replicas.iter().rev() {
        assert_eq!(
            replica.call(&ann, TOOL, json!({})).await,
            replica.call(&ann, "tracker__other", json!({})).await
        );
        assert!(replica.tools(&ann).await.is_empty());
    }
    assert_eq!(tracker.list("calls").await.len(), calls);
    assert_eq!(tracker.state().await["revocations"], 2);
}

#[tokio::test]
#[ignore = "needs Node.js, Chromium, PostgreSQL and nginx: run cargo xtask integration"]
async fn three_replicas_behind_nginx_serve_everything_through_a_rolling_restart() {
    let postgres = Server::postgres().unwrap();
    let tracker = Tracker::start("https", &format!("store: {}\n{ANY_RATE}\n{SHOP}", postgres.url())).await;
    tracker.project.stock().await;
    let ports = [(); 3].map(|()| free_port().unwrap());
    let mut replicas = join_all(ports.map(|port| tracker.serve_on(port))).await;
    let nginx = nginx(&tracker, ports);
    let front = Http::new(nginx.url());

    let (backend, ann) = (
        tracker.backend("acme", &front),
        tracker.project.token("acme --subject ann"),
    );
    let connection = backend.create("tracker", "oauth2_code", "ann", json!({})).await;
    let cookie = backend.consent(&connection, "ann").await["cookies"][0].take();
    assert!(
        cookie["secure"] == true && cookie["name"].as_str().unwrap().starts_with("__Host-"),
        "{cookie}"
    );
    backend.approve("tracker", &connection).await;

    let (sent, is_over) = (RefCell::new(Vec::new()), Cell::new(false));
    let callers = join_all((0..8).map(async |_| {
        while !is_over.get() {
            let note = fastrand::u64(..).to_string();
            assert_eq!(
                front.call(&ann, TOOL, json!({ "note": note })).await.unwrap(),
                "issues of ann"
            );
            sent.borrow_mut().push(note);
            let page = front.call(&ann, "orders", json!({ "limit": 1 })).await.unwrap();
            let cursor = page.parse::<Value>().unwrap()["next_cursor"].take();
            let next = front.call(&ann, "orders", json!({ "cursor": cursor })).await.unwrap();
            assert_eq!([ids(&page), ids(&next)], [[1], [2]]);
        }
    }));
    let is_serving = async |replica: &Running| {
        until("the replica gets calls", async || {
            replica.log().matches(TOOL).count() >= 5
        })
        .await;
    };
    tokio::join!(callers, async {
        for (replica, port) in replicas.iter_mut().zip(ports) {
            is_serving(replica).await;
            replica.signal("TERM");
            assert_eq!(replica.exit_code().await, Some(0));
            *replica = tracker.serve_on(port).await;
        }
        join_all(replicas.iter().map(is_serving)).await;
        is_over.set(true);
    });
    let (mut sent, mut arrived) = (sent.take(), tracker.list("calls").await);
    sent.sort();
    arrived.sort();
    assert_eq!(sent, arrived);
}

#[tokio::test]
#[ignore = "needs Node.js and PostgreSQL: run cargo xtask integration"]
async fn the_configs_tools_are_listed_and_called_while_the_store_is_frozen_or_dead() {
    let mut postgres = Server::postgres().unwrap();
    let tracker = Tracker::start("http", &format!("store: {}\n{SHOP}", postgres.url())).await;
    tracker.project.stock().await;
    let porthole = tracker.serve().await;
    tracker.backend("acme", &porthole).connect_with_key("ann").await;
    let ann = tracker.project.token("acme --subject ann");
    let serves_the_config = async || {
        assert_eq!(porthole.tools(&ann).await, ["orders"]);
        assert_eq!(ids(&porthole.call(&ann, "orders", json!({})).await.unwrap()), [1, 2]);
        assert_eq!(porthole.get("/readyz").await.status, 200);
    };
    let recovers = async || {
        until("all tools are listed", async || {
            porthole.tools(&ann).await == ["orders", TOOL]
        })
        .await;
        assert_eq!(porthole.call(&ann, TOOL, json!({})).await.unwrap(), "issues of ann");
    };
    recovers().await;

    postgres.signal("STOP").unwrap();
    serves_the_config().await;
    // A call that needs the store waits out its deadline, and listings do not.
    let listings = async {
        for _ in 0..5 {
            serves_the_config().await;
        }
    };
    tokio::select! {
        ended = porthole.call(&ann, TOOL, json!({})) => panic!("the listings waited for the store: {ended:?}"),
        () = listings => {}
    }
    postgres.signal("CONT").unwrap();
    recovers().await;

    postgres.kill().unwrap();
    serves_the_config().await;
    let failure = porthole.call(&ann, TOOL, json!({})).await.unwrap_err();
    assert!(failure.starts_with("unavailable:"), "{failure}");
    postgres.restart().unwrap();
    recovers().await;
}

/// Round robin, with TLS at `public_url`. nginx passes a POST to the next replica only if it has not been sent.
fn nginx(tracker: &Tracker, ports: [u16; 3]) -> Server {
    // By default a refused connection bans a replica for ten seconds, and a quick rolling restart would ban all three.
    let servers = ports
        .map(|port| format!("server 127.0.0.1:{port} max_fails=0;"))
        .concat();
    let folder = tracker.project.path("");
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    let server = format!(
        "listen 127.0.0.1:{} ssl; ssl_certificate {folder}cert.pem; ssl_certificate_key {folder}key.pem;
         location / {{
             proxy_pass http://porthole;
             proxy_http_version 1.1;
             proxy_set_header Connection \"\";
             proxy_set_header Host $http_host;
         }}",
        tracker.port,
        folder = folder.display()
    );
    Server::nginx(&format!("upstream porthole {{ {servers} keepalive 32; }}"), &server).unwrap()
}
