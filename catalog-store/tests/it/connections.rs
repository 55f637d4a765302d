//! Storing connections, approvals and the state that connections share.

use catalog_store::Store;
use connector_core::{
    Error, TenantId,
    catalog::{CatalogStore, Deleted, Saved, ToolLimits},
    connection::{
        Approval, ApprovedSize, ApprovedTool, Connection, ConnectionQuery, ConnectionRow, ConnectionStore,
        ConnectorState, Insertion, Replacement, Status,
    },
    mcp::Definition,
};
use futures_util::future::join_all;
use serde_json::json;

use crate::{Place, acme, connection, create, manifest, replica, tenant};

on_both!(
    of_two_writes_from_one_version_only_one_is_stored,
    approvals_are_bounded_for_a_tenant_and_one_over_the_bound_can_withdraw,
    a_connection_comes_back_as_stored_and_only_its_tenant_deletes_it,
    an_insert_is_refused_for_the_first_reason_that_holds,
    concurrent_inserts_do_not_pass_the_cap,
    one_of_concurrent_swaps_wins,
    lists_filter_exactly_and_page_in_byte_order,
    a_subject_sees_the_tenants_connections_and_its_own,
    a_connector_in_use_stays_and_a_deleted_one_takes_its_approvals_and_state,
    a_delete_and_an_insert_never_both_win,
    approvals_are_replaced_whole_for_one_tenant_and_connector,
    an_approval_is_written_as_the_first_release_wrote_it,
    an_approvals_limits_come_back_as_stored,
    state_changes_by_compare_and_swap_and_scans_in_order,
);

async fn insert(store: &Store, connection: &Connection) -> Insertion {
    store.insert_connection(connection, b"sealed", 100).await.unwrap()
}

fn ids(connections: Vec<Connection>) -> Vec<String> {
    connections.into_iter().map(|connection| connection.id).collect()
}

fn tool(connector: &str, name: &str) -> ApprovedTool {
    let schema = json!({ "type": "object", "maximum": u64::MAX });
    ApprovedTool {
        exposed_as: format!("{connector}__{name}"),
        connector_id: connector.into(),
        definition: Definition::new(name, "With a \0 in it.", schema),
        digest: "d".into(),
        limits: ToolLimits::default(),
    }
}

fn state(tenant: &TenantId, connector: &str, version: i64, sealed: &[u8]) -> ConnectorState {
    ConnectorState {
        tenant: tenant.clone(),
        connector_id: connector.into(),
        version,
        sealed: sealed.into(),
    }
}

/// Connections whose ids sort differently by bytes than by language.
async fn populated(place: &Place) -> Store {
    let store = replica(place);
    for new in [
        connection("ca", &acme(), Some("ann"), "alpha"),
        connection("c_", &acme(), Some("Ann"), "alpha"),
        Connection {
            status: Status::Connected,
            ..connection("c2", &acme(), Some("ann"), "zulu")
        },
        connection("c1", &acme(), None, "alpha"),
        connection("c3", &tenant("globex"), None, "alpha"),
        connection("c4", &tenant("globex"), Some("ann"), "alpha"),
    ] {
        assert_eq!(insert(&store, &new).await, Insertion::Inserted);
    }
    store
}

async fn a_connection_comes_back_as_stored_and_only_its_tenant_deletes_it(place: Place) {
    let store = replica(&place);
    for (id, subject, sealed) in [("c1", None, &b""[..]), ("c2", Some("ann"), b"\0\xff'")] {
        let row = ConnectionRow {
            connection: connection(id, &acme(), subject, "alpha"),
            version: 1,
            sealed: sealed.into(),
        };
        store.insert_connection(&row.connection, sealed, 9).await.unwrap();
        assert_eq!(store.delete_connection(&tenant("globex"), id).await.unwrap(), None);
        assert_eq!(store.delete_connection(&acme(), "other").await.unwrap(), None);
        assert_eq!(store.connection(id).await.unwrap().as_ref(), Some(&row));
        assert_eq!(store.delete_connection(&acme(), id).await.unwrap(), Some(row));
        assert_eq!(store.connection(id).await.unwrap(), None);
    }
}

async fn an_insert_is_refused_for_the_first_reason_that_holds(place: Place) {
    let store = populated(&place).await;
    create(&store, &tenant("globex"), manifest("custom_theirs", "Theirs")).await;
    for (new, expected) in [
        (connection("n", &acme(), None, "custom_theirs"), Insertion::NoConnector),
        (connection("n", &acme(), None, "No id"), Insertion::NoConnector),
        (
            Connection {
                revision: 2,
                ..connection("n", &acme(), None, "alpha")
            },
            Insertion::NoConnector,
        ),
        (connection("n", &acme(), None, "alpha"), Insertion::Exists("c1".into())),
        (
            connection("n", &acme(), Some("ann"), "alpha"),
            Insertion::Exists("ca".into()),
        ),
        (connection("n", &acme(), None, "zulu"), Insertion::Full),
        (
            connection("n", &tenant("globex"), None, "custom_theirs"),
            Insertion::Inserted,
        ),
    ] {
        assert_eq!(store.insert_connection(&new, b"", 4).await.unwrap(), expected);
    }
}

async fn concurrent_inserts_do_not_pass_the_cap(place: Place) {
    let replicas = [replica(&place), replica(&place)];
    let outcomes = join_all((0..12).map(async |n| {
        let id = format!("c{n}");
        replicas[n % 2]
            .insert_connection(&connection(&id, &acme(), Some(&id), "alpha"), b"", 5)
            .await
            .unwrap()
    }));
    assert_eq!(
        outcomes
            .await
            .iter()
            .filter(|outcome| **outcome == Insertion::Inserted)
            .count(),
        5
    );
}

async fn one_of_concurrent_swaps_wins(place: Place) {
    let replicas = [populated(&place).await, replica(&place)];
    let swap = async |n: u8| {
        replicas[usize::from(n % 2)]
            .swap_connection("c1", 1, Status::Connected, &[n])
            .await
            .unwrap()
    };
    let won = join_all((0..10).map(swap)).await;
    let winners: Vec<_> = (0..10).filter(|n| won[usize::from(*n)]).collect();
    let row = replicas[0].connection("c1").await.unwrap().unwrap();
    assert_eq!(
        (row.version, row.connection.status, row.sealed),
        (2, Status::Connected, winners)
    );
    assert_eq!(replicas[0].connection("ca").await.unwrap().unwrap().version, 1);
    assert!(
        !replicas[0]
            .swap_connection("gone", 1, Status::Connected, b"")
            .await
            .unwrap()
    );
}

async fn lists_filter_exactly_and_page_in_byte_order(place: Place) {
    let store = populated(&place).await;
    let all = || ConnectionQuery {
        limit: 9,
        ..ConnectionQuery::default()
    };
    let ann = || "ann".parse().ok();
    let alpha = || Some("alpha".into());
    for (query, expected) in [
        (all(), &["c1", "c2", "c_", "ca"][..]),
        (
            ConnectionQuery {
                limit: 2,
                after: Some("c1".into()),
                ..all()
            },
            &["c2", "c_"],
        ),
        (
            ConnectionQuery {
                connector_id: alpha(),
                ..all()
            },
            &["c1", "c_", "ca"],
        ),
        (
            ConnectionQuery {
                subject: ann(),
                ..all()
            },
            &["c2", "ca"],
        ),
        (
            ConnectionQuery {
                status: Some(Status::Connected),
                ..all()
            },
            &["c2"],
        ),
        (
            ConnectionQuery {
                subject: ann(),
                connector_id: alpha(),
                status: Some(Status::Pending),
                ..all()
            },
            &["ca"],
        ),
    ] {
        assert_eq!(
            ids(store.connections(&acme(), &query).await.unwrap()),
            expected,
            "{query:?}"
        );
    }
    let scanned = store.scan_connections("c2", 3).await.unwrap();
    assert!(scanned.iter().all(|row| row.sealed == b"sealed"));
    assert_eq!(
        ids(scanned.into_iter().map(|row| row.connection).collect()),
        ["c3", "c4", "c_"]
    );
}

async fn a_subject_sees_the_tenants_connections_and_its_own(place: Place) {
    let store = populated(&place).await;
    for (subject, connector, expected) in [
        (None, None, &["c1"][..]),
        (Some("bob"), None, &["c1"]),
        (Some("ann"), None, &["c1", "c2", "ca"]),
        (Some("ann"), Some("alpha"), &["c1", "ca"]),
        (Some("ann"), Some("zulu"), &["c2"]),
        (None, Some("zulu"), &[]),
    ] {
        let subject = subject.map(|subject| subject.parse().unwrap());
        let mut seen = ids(store
            .visible_connections(&acme(), subject.as_ref(), connector)
            .await
            .unwrap());
        seen.sort();
        assert_eq!(seen, expected, "{subject:?} {connector:?}");
    }
}

async fn a_connector_in_use_stays_and_a_deleted_one_takes_its_approvals_and_state(place: Place) {
    let store = replica(&place);
    let globex = tenant("globex");
    let owned = [
        ("c1", acme(), "custom_a"),
        ("c2", acme(), "custom_b"),
        ("c3", globex, "custom_a"),
    ];
    for (id, tenant, connector) in &owned {
        create(&store, tenant, manifest(connector, "A")).await;
        insert(&store, &connection(id, tenant, None, connector)).await;
        assert!(
            approve(&store, tenant, connector, &[tool(connector, "t")])
                .await
                .unwrap()
        );
        assert!(
            store
                .swap_connector_state(&state(tenant, connector, 0, b"s"))
                .await
                .unwrap()
        );
    }
    assert_eq!(store.delete(&acme(), "custom_a").await.unwrap(), Deleted::InUse);
    assert!(store.revision(&acme(), "custom_a", 1).await.unwrap().is_some());
    store.delete_connection(&acme(), "c1").await.unwrap();
    assert_eq!(store.delete(&acme(), "custom_a").await.unwrap(), Deleted::Done);

    assert!(
        !approve(&store, &acme(), "custom_a", &[tool("custom_a", "late")])
            .await
            .unwrap()
    );
    assert!(
        !store
            .swap_connector_state(&state(&acme(), "custom_a", 0, b"late"))
            .await
            .unwrap()
    );
    for (id, tenant, connector) in &owned {
        assert_eq!(
            store.approvals(tenant, connector).await.unwrap().is_empty(),
            *id == "c1"
        );
        assert_eq!(
            store.connector_state(tenant, connector).await.unwrap().is_none(),
            *id == "c1"
        );
    }
}

async fn a_delete_and_an_insert_never_both_win(place: Place) {
    let one = replica(&place);
    let other = replica(&place);
    let acme = acme();
    for round in 0..25 {
        let id = format!("custom_a{round}");
        create(&one, &acme, manifest(&id, "A")).await;
        let new = connection(&id, &acme, None, &id);
        let outcome = tokio::join!(one.delete(&acme, &id), insert(&other, &new));
        let consistent = matches!(
            outcome,
            (Ok(Deleted::Done), Insertion::NoConnector) | (Ok(Deleted::InUse), Insertion::Inserted)
        );
        assert!(consistent, "{outcome:?}");
    }
}

async fn approvals_are_replaced_whole_for_one_tenant_and_connector(place: Place) {
    let store = replica(&place);
    let other = replica(&place);
    let acme = acme();
    let globex = tenant("globex");
    approve(&store, &acme, "zulu", &[tool("zulu", "kept")]).await.unwrap();
    approve(&store, &globex, "alpha", &[tool("alpha", "theirs")])
        .await
        .unwrap();
    let sets = [["B", "_", "a"], ["C", "a", "z"]].map(|names| names.map(|name| tool("alpha", name)));
    for _ in 0..5 {
        let racing = (
            approve(&store, &acme, "alpha", &sets[0]),
            approve(&other, &acme, "alpha", &sets[1]),
        );
        assert_eq!(tokio::try_join!(racing.0, racing.1).unwrap(), (true, true));
        let stored = store.approvals(&acme, "alpha").await.unwrap();
        assert!(sets.iter().any(|set| *stored == *set), "{stored:?}");
    }
    assert_eq!(
        store.approval(&acme, "alpha__a").await.unwrap(),
        Some(tool("alpha", "a"))
    );
    assert_eq!(store.approval(&acme, "alpha__theirs").await.unwrap(), None);

    assert!(approve(&store, &acme, "alpha", &[]).await.unwrap());
    assert!(!approve(&store, &acme, "No id", &[]).await.unwrap());
    assert_eq!(store.approvals(&acme, "alpha").await.unwrap(), []);
    assert_eq!(store.approvals(&acme, "zulu").await.unwrap(), [tool("zulu", "kept")]);
    assert_eq!(
        store.approvals(&globex, "alpha").await.unwrap(),
        [tool("alpha", "theirs")]
    );
}

async fn state_changes_by_compare_and_swap_and_scans_in_order(place: Place) {
    let store = replica(&place);
    let acme = acme();
    let zed = tenant("Zed");
    for (tenant, connector) in [(&acme, "zulu"), (&zed, "zulu"), (&zed, "alpha")] {
        store
            .swap_connector_state(&state(tenant, connector, 0, b"other"))
            .await
            .unwrap();
    }
    for (version, sealed, swapped) in [
        (1, b"a", false),
        (0, b"b", true),
        (0, b"c", false),
        (1, b"d", true),
        (1, b"e", false),
    ] {
        assert_eq!(
            store
                .swap_connector_state(&state(&acme, "alpha", version, sealed))
                .await
                .unwrap(),
            swapped
        );
    }
    let swapped = state(&acme, "alpha", 2, b"d");
    assert_eq!(
        store.connector_state(&acme, "alpha").await.unwrap().as_ref(),
        Some(&swapped)
    );
    assert_eq!(
        store.scan_connector_states(("Zed", "alpha"), 2).await.unwrap(),
        [state(&zed, "zulu", 1, b"other"), swapped]
    );
    assert_eq!(
        store.scan_connector_states(("acme", "alpha"), 9).await.unwrap(),
        [state(&acme, "zulu", 1, b"other")]
    );
}

/// Whether the connector was there to take them.
async fn approve(store: &Store, tenant: &TenantId, connector: &str, tools: &[ApprovedTool]) -> Result<bool, Error> {
    let outcome = store
        .replace_approvals(
            tenant,
            connector,
            tools,
            ApprovedSize {
                tools: 100,
                bytes: 100_000,
            },
            None,
        )
        .await?;
    assert_ne!(outcome, Replacement::Full);
    Ok(outcome == Replacement::Replaced)
}

async fn approvals_are_bounded_for_a_tenant_and_one_over_the_bound_can_withdraw(place: Place) {
    let store = replica(&place);
    let other = replica(&place);
    let acme = acme();
    let tools = |connector, count| ["a", "b", "c"].map(|name| tool(connector, name))[..count].to_vec();
    let max = ApprovedSize {
        tools: 4,
        bytes: 100_000,
    };
    let alpha = tools("alpha", 3);
    let zulu = tools("zulu", 3);
    let racing = (
        store.replace_approvals(&acme, "alpha", &alpha, max, None),
        other.replace_approvals(&acme, "zulu", &zulu, max, None),
    );
    let outcomes = <[_; 2]>::from(tokio::try_join!(racing.0, racing.1).unwrap());
    assert!(
        outcomes.contains(&Replacement::Replaced) && outcomes.contains(&Replacement::Full),
        "{outcomes:?}"
    );
    assert_eq!(
        store
            .replace_approvals(&tenant("globex"), "alpha", &alpha, max, None)
            .await
            .unwrap(),
        Replacement::Replaced
    );

    approve(&store, &acme, "alpha", &alpha).await.unwrap();
    approve(&store, &acme, "zulu", &zulu).await.unwrap();
    for (count, expected) in [(2, Replacement::Replaced), (3, Replacement::Full)] {
        assert_eq!(
            store
                .replace_approvals(&acme, "zulu", &tools("zulu", count), max, None)
                .await
                .unwrap(),
            expected
        );
    }
    let size = store.approved_sizes(&acme).await.unwrap()["alpha"];
    let bytes = alpha
        .iter()
        .map(|tool| serde_json::to_vec(&tool.definition).unwrap().len() + r#","digest":"d""#.len())
        .sum();
    assert_eq!(size, ApprovedSize { tools: 3, bytes });
    let few_bytes = ApprovedSize { tools: 100, bytes };
    assert_eq!(
        store
            .replace_approvals(&acme, "zulu", &zulu, few_bytes, None)
            .await
            .unwrap(),
        Replacement::Full
    );
}

async fn an_approval_is_written_as_the_first_release_wrote_it(place: Place) {
    let store = replica(&place);
    let mut tool = tool("alpha", "t");
    tool.definition = Definition::new("t", "Reads.", json!({}));
    tool.definition.read_only_hint = Some(true);
    approve(&store, &acme(), "alpha", &[tool]).await.unwrap();

    let released = r#"{"name":"t","description":"Reads.","input_schema":{},"digest":"d"}"#;
    let drop_others = format!("DELETE FROM connector_approvals WHERE definition <> '{released}'");
    place.run(&drop_others).await;
    let stored = store.approval(&acme(), "alpha__t").await.unwrap().unwrap();
    assert_eq!(stored.definition, Definition::new("t", "Reads.", json!({})));
    assert_eq!(stored.digest, "d");
}

async fn an_approvals_limits_come_back_as_stored(place: Place) {
    let store = replica(&place);
    let mut tool = tool("alpha", "t");
    tool.limits.max_bytes = Some(50_000);
    tool.limits.timeout = Some(std::time::Duration::from_millis(90_500));
    approve(&store, &acme(), "alpha", std::slice::from_ref(&tool))
        .await
        .unwrap();
    assert_eq!(store.approval(&acme(), "alpha__t").await.unwrap(), Some(tool));
}

async fn of_two_writes_from_one_version_only_one_is_stored(place: Place) {
    let store = replica(&place);
    let other = replica(&place);
    let acme = acme();
    let max = ApprovedSize {
        tools: 100,
        bytes: 100_000,
    };
    let [a, b] = ["a", "b"].map(|name| [tool("alpha", name)]);
    let none = Approval::version_of(&[]);
    let outcomes = tokio::try_join!(
        store.replace_approvals(&acme, "alpha", &a, max, Some(&none)),
        other.replace_approvals(&acme, "alpha", &b, max, Some(&none)),
    );
    let winner = match outcomes.unwrap() {
        (Replacement::Replaced, Replacement::Overtaken) => a,
        (Replacement::Overtaken, Replacement::Replaced) => b,
        outcomes => panic!("{outcomes:?}"),
    };
    assert_eq!(store.approvals(&acme, "alpha").await.unwrap(), winner);

    let [one, two] = ["One", "Two"].map(|name| manifest("custom_a", name));
    let outcomes = tokio::try_join!(store.save_after(&acme, &one, None), other.save_after(&acme, &two, None));
    let ((Saved::Created(first), Saved::Overtaken) | (Saved::Overtaken, Saved::Created(first))) = outcomes.unwrap()
    else {
        panic!("both were stored, or neither");
    };
    let version = first.version();
    assert_eq!(store.newest(&acme, "custom_a").await.unwrap(), Some(first));
    let three = manifest("custom_a", "Three");
    let change = async || store.save_after(&acme, &three, Some(&version)).await.unwrap();
    assert!(matches!(change().await, Saved::Created(_)));
    assert_eq!(change().await, Saved::Overtaken);
}
