//! A consent, from the launch URL to its confirmation.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{Json, Router};
use connector_core::{
    Keyring, Subject,
    connection::{ConnectionError, ConnectionService, Status},
};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{
    replica::{Replica, acme, user},
    world::World,
};

#[tokio::test]
async fn every_step_may_land_on_another_replica() {
    let world = World::new();
    let ann: Subject = "ann".parse().unwrap();
    let connection = world.replica().add(&acme(), json!({ "subject": "ann" })).await.unwrap();
    let launch_url = world.replica().launch_url(&connection).await;
    let launched = world
        .replica()
        .browse("POST", &launch_url, &[("sec-fetch-site", "same-origin")])
        .await;
    assert!(launched.header("location").starts_with("https://id.test/authorize?"));

    let returned = world.replica().come_back(&launched, "code=c").await;
    let code = returned.param("code");
    let expected = format!(
        "https://app.test/done?tab=1&connection_id={}&code={code}",
        connection.id
    );
    assert_eq!((returned.status, returned.header("location")), (303, &*expected));
    assert!(returned.header("set-cookie").contains("Max-Age=0"));
    assert_eq!(world.replica().status(&connection).await, Status::Pending);

    let confirmed = world
        .replica()
        .confirm(&acme(), &connection.id, &code, Some(&ann))
        .await
        .unwrap();
    assert_eq!(confirmed.status, Status::Connected);
    world.replica().approve_all(&connection).await;
    assert_eq!(world.replica().search_as(&user("ann")).await, "hush-access-1");
}

#[tokio::test]
async fn the_launch_page_says_what_is_asked_as_text_and_spends_nothing() {
    let world = World::new();
    let replica = world.replica();
    let connection = replica
        .add(&"<b>acme".parse().unwrap(), json!({ "subject": "\"ann&" }))
        .await
        .unwrap();
    let launch_url = replica.launch_url(&connection).await;
    replica.browse("HEAD", &launch_url, &[]).await;
    for _ in 0..2 {
        let page = replica.browse("GET", &launch_url, &[]).await;
        for shown in [
            "Connect Example",
            "&lt;b&gt;acme",
            "&quot;ann&amp;",
            "read:&lt;all&gt;",
            "id.test",
        ] {
            assert!(page.text.contains(shown), "{shown}");
        }
        assert_eq!(page.text.matches("<button").count(), 2);
        let policy = page.header("content-security-policy");
        assert!(
            policy.starts_with("default-src 'none'") && policy.ends_with("frame-ancestors 'none'; form-action https:")
        );
        assert_eq!(
            [page.header("cache-control"), page.header("referrer-policy")],
            ["no-store", "no-referrer"]
        );
    }
    assert_eq!(
        replica
            .browse("POST", &launch_url, &[("sec-fetch-site", "cross-site")])
            .await
            .status,
        403
    );
    let launched = replica.browse("POST", &launch_url, &[]).await;
    assert_eq!(
        (launched.status, launched.header("referrer-policy")),
        (303, "no-referrer")
    );
}

#[tokio::test]
async fn a_custom_connectors_page_names_its_host_and_not_its_path() {
    let world = World::new();
    let replica = world.replica();
    let manifest = json!({
        "id": "custom_a", "name": "</title><script>", "endpoints": { "mcp": "https://own.test/path-key" },
        "schemes": ["oauth2_code"], "client": { "policy": ["dcr"] },
    });
    replica.define(&acme(), manifest).await;
    let connection = replica
        .add(&acme(), json!({ "connector_id": "custom_a" }))
        .await
        .unwrap();
    let page = replica
        .browse("GET", &replica.launch_url(&connection).await, &[])
        .await
        .text;
    assert!(
        page.contains("own.test") && !page.contains("path-key") && !page.contains("<script"),
        "{page}"
    );
}

#[tokio::test]
async fn the_cookie_is_secure_when_the_public_url_is() {
    for (public_url, secure) in [("https://porthole.test", true), ("http://127.0.0.1:8420", false)] {
        let mut world = World::new();
        world.settings.public_url = public_url.parse().unwrap();
        let replica = world.replica();
        let connection = replica.add(&acme(), json!({})).await.unwrap();
        let launch_url = replica.launch_url(&connection).await;
        let page = replica.browse("GET", &launch_url, &[]).await;
        assert_eq!(page.header("content-security-policy").ends_with(" http:"), !secure);
        let launched = replica.browse("POST", &launch_url, &[]).await;
        let cookie = launched.header("set-cookie");
        assert!(cookie.contains("; HttpOnly; SameSite=Lax"));
        assert_eq!(
            [cookie.ends_with("; Secure"), cookie.starts_with("__Host-")],
            [secure; 2]
        );
    }
}

#[tokio::test]
async fn each_step_works_once_even_when_raced() {
    let world = World::new();
    let replicas = [world.replica(), world.replica(), world.replica()];
    let connection = replicas[0].add(&acme(), json!({})).await.unwrap();
    let launch_url = replicas[0].launch_url(&connection).await;
    let only_winner = |mut pages: Vec<crate::replica::Page>| {
        pages.sort_by_key(|page| page.status);
        assert_eq!(
            pages.iter().map(|page| page.status).collect::<Vec<_>>(),
            [303, 410, 410]
        );
        pages.remove(0)
    };
    let launched = only_winner(join_all(replicas.iter().map(|replica| replica.browse("POST", &launch_url, &[]))).await);
    let returned = only_winner(join_all(replicas.iter().map(|replica| replica.come_back(&launched, "code=c"))).await);
    assert_eq!(world.provider.state().issued, 1);

    let code = returned.param("code");
    let confirmed = join_all(
        replicas
            .iter()
            .map(|r| r.confirm(&connection.tenant, &connection.id, &code, None)),
    )
    .await;
    assert_eq!(confirmed.iter().flatten().count(), 1);
}

#[tokio::test]
async fn a_double_click_reaches_the_provider_and_works_once_in_that_browser_alone() {
    let world = World::new();
    let replicas = [world.replica(), world.replica()];
    let replica = &replicas[0];
    let launch_url = replica
        .launch_url(&replica.add(&acme(), json!({})).await.unwrap())
        .await;
    let cookie = replica.browse("GET", &launch_url, &[]).await.cookie();
    let stranger = replica.browse("GET", &launch_url, &[]).await.cookie();
    let jar = [("cookie", cookie.as_str())];
    assert_eq!(replica.browse("GET", &launch_url, &jar).await.cookie(), cookie);

    let clicks = join_all(replicas.iter().map(|replica| replica.browse("POST", &launch_url, &jar))).await;
    assert!(
        clicks
            .iter()
            .all(|click| click.status == 303 && click.cookie() == cookie)
    );
    assert_eq!(clicks[0].header("location"), clicks[1].header("location"));
    for other in ["", &stranger] {
        assert_eq!(
            replica.browse("POST", &launch_url, &[("cookie", other)]).await.status,
            410
        );
        assert_eq!(
            replica
                .browse("GET", &clicks[1].callback("code=c"), &[("cookie", other)])
                .await
                .status,
            403
        );
    }
    assert_eq!(replica.come_back(&clicks[1], "code=c").await.status, 303);
    assert_eq!(replica.come_back(&clicks[0], "code=c").await.status, 410);
    assert_eq!(replica.browse("POST", &launch_url, &jar).await.status, 410);
}

#[tokio::test]
async fn a_tenants_client_is_pinned_to_its_first_provider_until_the_tenant_starts_over() {
    let world = World::new();
    let replica = world.replica();
    let add = async |tenant: &str, subject: &str, client: &str| {
        let body = json!({ "subject": subject, "credentials": { "client_id": client, "client_secret": "hush" } });
        replica.add(&tenant.parse().unwrap(), body).await.unwrap()
    };
    let ann = add("acme", "ann", "own").await;
    let bob = add("acme", "bob", "own").await;
    replica.browse("POST", &replica.launch_url(&ann).await, &[]).await;
    // A browser that never comes back drops registered clients, but no pin.
    world.wait(600);
    for moved in [
        json!({ "token_endpoint": "https://new.test/token" }),
        json!({ "issuer": "https://new.test" }),
    ] {
        world.provider.state().metadata = serde_json::from_value(moved).unwrap();
        for connection in [&ann, &bob] {
            let refused = replica.authorize(&acme(), &connection.id, None).await;
            assert!(matches!(refused, Err(ConnectionError::Conflict(why)) if why.contains("connectors/example/pins")));
        }
    }
    replica.launch_url(&add("acme", "cy", "other").await).await;
    replica.launch_url(&add("globex", "ann", "own").await).await;
    replica.unpin(&"globex".parse().unwrap(), "example").await.unwrap();
    replica.authorize(&acme(), &bob.id, None).await.unwrap_err();
    replica.unpin(&acme(), "example").await.unwrap();
    replica.reconnect(&bob).await.unwrap();
}

#[tokio::test]
async fn no_secret_of_one_step_serves_for_another() {
    let world = World::new();
    let replica = world.replica();
    let connection = replica.add(&acme(), json!({})).await.unwrap();
    let launch_url = replica.launch_url(&connection).await;
    let (base, ticket) = launch_url.rsplit_once('/').unwrap();
    replica
        .confirm(&acme(), &connection.id, ticket, None)
        .await
        .unwrap_err();
    assert_eq!(
        replica
            .browse("GET", &format!("/oauth/callback?code=c&state={ticket}"), &[])
            .await
            .status,
        410
    );

    let launched = replica.browse("POST", &launch_url, &[]).await;
    let state = launched.param("state");
    replica
        .confirm(&acme(), &connection.id, &state, None)
        .await
        .unwrap_err();
    for url in [
        format!("{base}/{state}"),
        format!("{base}/%00"),
        format!("{base}/%ff"),
        "/oauth/callback".into(),
    ] {
        assert_eq!(replica.browse("GET", &url, &[]).await.status, 410, "{url}");
    }
    assert_eq!(replica.come_back(&launched, "code=c").await.status, 303);
}

#[tokio::test]
async fn an_attempt_and_its_code_last_ten_minutes() {
    let world = World::new();
    let replica = world.replica();
    let connection = replica.add(&acme(), json!({})).await.unwrap();
    let late = replica.launch_url(&connection).await;
    let slow = replica.launch_url(&connection).await;
    let code = replica.consent(&connection).await;
    world.wait(599);
    let launched = replica.browse("POST", &slow, &[]).await;
    world.wait(1);
    assert_eq!(replica.browse("POST", &late, &[]).await.status, 410);
    assert_eq!(replica.come_back(&launched, "code=c").await.status, 410);
    assert!(matches!(
        replica.confirm(&acme(), &connection.id, &code, None).await,
        Err(ConnectionError::Invalid(_))
    ));
}

#[tokio::test]
async fn a_sixth_attempt_ends_the_first() {
    let world = World::new();
    let replica = world.replica();
    let connection = replica.add(&acme(), json!({})).await.unwrap();
    let mut urls = Vec::new();
    for _ in 0..6 {
        urls.push(replica.launch_url(&connection).await);
    }
    let pages = join_all(urls.iter().map(|url| replica.browse("GET", url, &[]))).await;
    assert_eq!(
        pages.iter().map(|page| page.status).collect::<Vec<_>>(),
        [410, 200, 200, 200, 200, 200]
    );
}

#[tokio::test]
async fn only_the_browser_that_began_may_come_back() {
    let world = World::new();
    let replica = world.replica();
    let connection = replica.add(&acme(), json!({})).await.unwrap();
    let launched = replica
        .browse("POST", &replica.launch_url(&connection).await, &[])
        .await;
    let other_tab = replica
        .browse("POST", &replica.launch_url(&connection).await, &[])
        .await
        .cookie();
    let callback = launched.callback("code=c");
    for cookie in ["", &other_tab, &format!("{}x", launched.cookie())] {
        assert_eq!(
            replica.browse("GET", &callback, &[("cookie", cookie)]).await.status,
            403
        );
    }
    assert_eq!(world.provider.state().issued, 0);
    let jar = format!("theme=sombré; {other_tab}; {}", launched.cookie());
    assert_eq!(replica.browse("GET", &callback, &[("cookie", &jar)]).await.status, 303);
}

#[tokio::test]
async fn a_forwarded_launch_url_connects_nothing() {
    let world = World::new();
    let replica = world.replica();
    let victim: Subject = "victim".parse().unwrap();
    let own = replica.add(&acme(), json!({ "subject": "victim" })).await.unwrap();
    for body in [json!({ "subject": "sender" }), json!({})] {
        let connection = replica.add(&acme(), body).await.unwrap();
        let code = replica.consent(&connection).await;
        let error = replica
            .confirm(&acme(), &connection.id, &code, Some(&victim))
            .await
            .unwrap_err();
        assert!(error.to_string().starts_with("subject:"));
        replica
            .confirm(&acme(), &own.id, &code, Some(&victim))
            .await
            .unwrap_err();
        replica
            .confirm(&acme(), &connection.id, "guess", connection.subject.as_ref())
            .await
            .unwrap_err();
        assert_eq!(replica.status(&connection).await, Status::Pending);
    }
    replica
        .confirm(&acme(), &own.id, &replica.consent(&own).await, None)
        .await
        .unwrap_err();
}

#[tokio::test]
async fn a_consent_ends_only_within_the_return_origins() {
    let world = World::new();
    let replica = world.replica();
    let connection = replica.add(&acme(), json!({})).await.unwrap();
    for url in [
        "https://other.test/",
        "https://app.test.other.test/",
        "https://app.test@other.test/",
        "https://user@app.test/",
        "http://app.test/",
        "https://app.test:8443/",
        "blob:https://app.test/x",
        "/done",
        "https://app.test/?code=mine",
        &format!("https://app.test/{}", "a".repeat(2048)),
    ] {
        let Err(ConnectionError::Invalid(error)) = replica.authorize(&acme(), &connection.id, Some(url)).await else {
            panic!("{url}")
        };
        assert!(error.starts_with("return_url:"));
    }
    assert!(world.provider.state().requests.is_empty());
    replica
        .authorize(&acme(), &connection.id, Some("https://porthole.test/console"))
        .await
        .unwrap();
}

#[tokio::test]
async fn without_a_return_url_a_page_shows_the_code() {
    let world = World::new();
    let replica = world.replica();
    let connection = replica.add(&acme(), json!({})).await.unwrap();
    let mut pages = Vec::new();
    for query in [
        "error=access_denied",
        "error=%3Cscript%3E&error_description=%3Cscript%3E",
        "code=c",
    ] {
        let launch_url = replica
            .authorize(&acme(), &connection.id, None)
            .await
            .unwrap()
            .launch_url;
        pages.push(
            replica
                .come_back(&replica.browse("POST", &launch_url, &[]).await, query)
                .await,
        );
    }
    assert_eq!(
        pages.iter().map(|page| page.status).collect::<Vec<_>>(),
        [200, 502, 200]
    );
    assert!(pages[0].text.contains("denied") && !pages[1].text.contains("script") && !pages[2].text.contains("hush"));
    let code = pages[2].text.split_once("<code>").unwrap().1.split_once('<').unwrap().0;
    replica
        .confirm(&acme(), &connection.id, &format!("{code}\n"), None)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_denied_or_failed_consent_leaves_the_connection_as_it_was() {
    let world = World::new();
    let replica = world.replica();
    let connection = replica.connect(json!({})).await;
    for (query, error) in [
        ("error=access_denied", "access_denied"),
        ("code=c&iss=https://other.test", "consent_failed"),
    ] {
        let launched = replica
            .browse("POST", &replica.launch_url(&connection).await, &[])
            .await;
        let expected = format!(
            "https://app.test/done?tab=1&connection_id={}&error={error}",
            connection.id
        );
        let back = replica.come_back(&launched, query).await;
        let location = back.header("location");
        let (start, cause) = location.split_once("&error_description=").unwrap_or((location, ""));
        assert_eq!((start, cause.is_empty()), (&*expected, error == "access_denied"));
        assert_eq!(replica.come_back(&launched, "code=c").await.status, 410);
        assert_eq!(replica.search().await, "hush-access-1");
    }
}

#[tokio::test]
async fn cancel_spends_the_link_and_returns_as_a_denial() {
    let world = World::new();
    let replica = world.replica();
    let connection = replica.connect(json!({})).await;
    let launch_url = replica.launch_url(&connection).await;
    let cancel = format!("{launch_url}?cancel");
    let from_elsewhere = replica
        .browse("POST", &cancel, &[("sec-fetch-site", "cross-site")])
        .await;
    assert_eq!(from_elsewhere.status, 403);
    let expected = format!(
        "https://app.test/done?tab=1&connection_id={}&error=access_denied",
        connection.id
    );
    assert_eq!(replica.browse("POST", &cancel, &[]).await.header("location"), expected);
    assert_eq!(replica.browse("POST", &launch_url, &[]).await.status, 410);
    assert_eq!(replica.search().await, "hush-access-1");
}

#[tokio::test]
async fn consenting_again_as_another_account_keeps_the_old_grant() {
    let world = World::new();
    let replica = world.replica();
    let sign_in_as = |team: Value| world.provider.state().extra.insert("team", json!({ "id": team }));
    sign_in_as(json!("T1"));
    let connection = replica.connect(json!({})).await;
    for (team, token) in [(json!("T2"), 1), (json!("T1"), 3), (Value::Null, 3), (json!("T2"), 3)] {
        sign_in_as(team.clone());
        let confirmed = replica.reconnect(&connection).await;
        assert_eq!(matches!(confirmed, Err(ConnectionError::Conflict(_))), team != "T1");
        assert_eq!(replica.search().await, format!("hush-access-{token}"));
    }
}

#[tokio::test]
async fn a_registered_client_is_kept_per_tenant_until_a_browser_fails_to_come_back() {
    let world = World::new();
    let client_of = async |tenant: &str, subject: &str| {
        let replica = world.replica();
        let connection = replica
            .add(&tenant.parse().unwrap(), json!({ "subject": subject }))
            .await
            .unwrap();
        (
            replica
                .browse("POST", &replica.launch_url(&connection).await, &[])
                .await
                .param("client_id"),
            connection,
        )
    };
    let (first, connection) = client_of("acme", "ann").await;
    assert_eq!(
        [
            first,
            client_of("acme", "bob").await.0,
            client_of("globex", "ann").await.0
        ],
        ["client-1", "client-1", "client-2"]
    );

    world.wait(600);
    world.replica().launch_url(&connection).await;
    assert_eq!(client_of("acme", "cy").await.0, "client-3");
}

#[tokio::test]
async fn a_scheme_without_consent_cannot_be_authorized() {
    let world = World::new();
    let replica = world.replica();
    let connection = replica
        .add(
            &acme(),
            json!({ "scheme": "bearer", "credentials": { "token": "key-1" } }),
        )
        .await;
    let refused = replica.authorize(&acme(), &connection.unwrap().id, None).await;
    assert!(matches!(refused, Err(ConnectionError::Conflict(_))));
}

#[tokio::test]
async fn the_client_document_names_its_own_url_under_any_base_path() {
    let mut world = World::new();
    world.settings.public_url = "https://porthole.test/agents/".parse().unwrap();
    let page = world.replica().browse("GET", "/oauth/client.json", &[]).await;
    let document: Value = serde_json::from_str(&page.text).unwrap();
    assert_eq!(document["client_id"], "https://porthole.test/agents/oauth/client.json");
    assert_eq!(
        document["redirect_uris"],
        json!(["https://porthole.test/agents/oauth/callback"])
    );
}

#[tokio::test]
async fn a_discovered_url_is_held_to_the_egress_rules() {
    let [outer, inner] = [
        TcpListener::bind("127.0.0.1:0").await.unwrap(),
        TcpListener::bind("127.0.0.1:0").await.unwrap(),
    ];
    let [outer_url, inner_url] = [&outer, &inner].map(|listener| format!("http://{}", listener.local_addr().unwrap()));
    let metadata = json!({ "resource": outer_url, "authorization_servers": [inner_url] });
    let hits = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    for (index, listener) in [outer, inner].into_iter().enumerate() {
        let hits = hits.clone();
        let metadata = metadata.clone();
        let answer = move || {
            hits[index].fetch_add(1, Ordering::Relaxed);
            std::future::ready(Json(metadata.clone()))
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    }

    let world = World::new();
    let egress = Arc::new(egress::Client::new(egress::Policy::private(
        &outer_url.parse().unwrap(),
    )));
    let replica = Replica::new(world.store(), egress, Keyring::ephemeral(), world.settings.clone());
    let manifest = json!({ "id": "custom_a", "endpoints": { "mcp": outer_url }, "schemes": ["oauth2_code"], "client": { "policy": ["dcr"] } });
    replica.define(&acme(), manifest).await;
    let connection = replica
        .add(&acme(), json!({ "connector_id": "custom_a" }))
        .await
        .unwrap();

    let error = replica.authorize(&acme(), &connection.id, None).await.unwrap_err();
    assert_eq!(error.to_string(), "the server or its OAuth provider cannot be reached");
    assert_eq!(hits.each_ref().map(|count| count.load(Ordering::Relaxed)), [2, 0]);
}
