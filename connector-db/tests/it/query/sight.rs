//! What each caller is told of the tables, and what is left when the schema changes.

use connector_core::ErrorKind;
use connector_db::{Field, Query, Relation, Select, Tables};
use serde_json::{Value, json};

use super::{Asking, admin};
use crate::{
    desk,
    fixture::{Engine, Fixture, caller, user},
};

on_every_engine!(a_broken_column_or_relation_is_lost_alone_and_a_broken_rule_takes_its_tables);

/// The names in a list of what `describe` gives.
fn names(entries: &Value) -> Vec<&str> {
    entries
        .as_array()
        .into_iter()
        .flatten()
        .map(|entry| entry["name"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn what_a_caller_may_not_use_is_like_what_does_not_exist() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql(
        "CREATE TABLE people (id integer PRIMARY KEY, tenant int, name text, salary int, alias text, boss int, mentor int, unlisted int);
         CREATE TABLE vaults (id integer PRIMARY KEY, tenant int, person int);
         INSERT INTO people VALUES (1, 1, 'Ann', 5, 'needle', 1, 1, 1); INSERT INTO vaults VALUES (1, 1, 1)",
    )
    .await;
    let open = db.rules("people", "tenant").columns(["id", "name"]);
    let guarded = open
        .clone()
        .columns(["salary", "alias", "boss"].map(|name| Field::new(name).scope("hr")))
        .columns([Field::computed("yearly", "salary * 12")])
        .relation("chief", Relation::new(["boss"], "people").reverse("staff"))
        .relation(
            "coach",
            Relation::new(["mentor"], "people").reverse("pupils").hidden(true),
        )
        .total("payroll", "sum(yearly)".parse().unwrap());
    let vaults = db
        .rules("vaults", "tenant")
        .scope("hr")
        .columns(["id"])
        .relation("holder", Relation::new(["person"], "people").reverse("vaults"));
    db.declare(Tables::default().table("people", guarded).table("vaults", vaults));
    let tools = Asking::new(&db, Query::all()).await;
    db.sql("ALTER TABLE people ADD unused int").await;
    db.declare(Tables::default().table("people", open));
    let bare = Asking::new(&db, Query::all()).await;

    let anyone = caller("1");
    let hr = caller("1").with_scopes(["hr"]);
    assert_eq!(tools.listing(&anyone).await, bare.listing(&anyone).await);
    let mut calls = vec![
        json!({ "table": "people" }),
        json!({ "table": "people", "search": "needle" }),
    ];
    for name in [
        "salary", "Salar", "yearly", "payroll", "chief", "staff", "vaults", "coach", "pupils", "unlisted", "tenant",
    ] {
        calls.extend([
            json!({ "table": name }),
            json!({ "table": "people", "related": [{ "path": name }] }),
        ]);
        for text in [
            name.into(),
            format!("{name}.id"),
            format!("count({name})"),
            format!("people.{name}"),
        ] {
            calls.push(json!({ "table": "people", "select": [text] }));
            calls.push(json!({ "table": "people", "order_by": [text] }));
            calls.push(json!({ "table": "people", "select": [format!("id as {name}")], "filters": [{ "field": text, "op": "is_null" }] }));
        }
    }
    let asked = [
        json!({}),
        json!({ "tables": ["people"] }),
        json!({ "tables": ["vaults"] }),
        json!({ "search": "salary vault" }),
    ];
    for (tool, call) in calls
        .into_iter()
        .map(|call| ("query", call))
        .chain(asked.map(|call| ("describe", call)))
    {
        let answer = async |tools: &Asking| {
            let answer = tools
                .call(&anyone, tool, call.clone())
                .await
                .map_err(|error| error.to_string());
            answer.map(|page| [page["rows"].clone(), page["tables"].clone()])
        };
        assert_eq!(answer(&tools).await, answer(&bare).await, "{call}");
    }

    assert!(tools.listing(&hr).await.contains("payroll") && !tools.listing(&hr).await.contains("pupils"));
    let all = json!({ "table": "people", "select": ["chief.alias", "payroll", "count(vaults)"], "search": "needle" });
    assert_eq!(
        tools.rows(&hr, all).await,
        json!([{ "chief.alias": "needle", "payroll": 60, "count(vaults)": 1 }])
    );
}

#[tokio::test]
async fn relations_lead_only_among_the_named_tables_and_describe_tells_which() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    desk::create(&mut db).await;
    let tools = Asking::new(&db, Query::of(["conversations", "messages"])).await;
    assert!(
        tools
            .refusal(
                &admin(),
                json!({ "table": "conversations", "select": ["contact.name"] })
            )
            .await
            .contains("no relation")
    );
    assert_eq!(
        tools
            .rows(&admin(), json!({ "table": "conversations", "search": "Dee" }))
            .await,
        json!([])
    );
    assert_eq!(
        tools
            .rows(&user("1", "7"), json!({ "table": "messages", "select": ["count"] }))
            .await,
        json!([{ "count": 2 }])
    );

    let describe = async |call: Value| tools.call(&admin(), "describe", call).await.unwrap();
    let list = describe(json!({})).await;
    assert_eq!(
        (names(&list["tables"]), &list["timezone"]),
        (vec!["conversations", "messages"], &json!("UTC"))
    );
    assert!(list["now"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    let table = describe(json!({ "tables": ["conversations"] })).await["tables"][0].take();
    assert_eq!(
        table["columns"][3],
        json!({ "name": "status", "type": "label", "labels": ["open", "resolved"] })
    );
    assert_eq!(
        table["relations"],
        json!([{ "name": "messages", "table": "messages", "to": "many" }])
    );
    assert_eq!(names(&table["totals"]), ["open", "open_share"]);
    let found = describe(json!({ "search": "Resolved" })).await["tables"].take();
    assert_eq!(
        (names(&found), names(&found[0]["columns"])),
        (vec!["conversations"], vec!["status"])
    );

    for (query, expected) in [
        (Query::of(["contact"]), "did you mean `contacts`?"),
        (Query::of(["inbox_members"]), "serves rules"),
    ] {
        assert!(
            db.database
                .query_tool("query", "", &query)
                .await
                .unwrap_err()
                .to_string()
                .contains(expected)
        );
    }
}

#[tokio::test]
async fn the_description_lists_the_tables_while_they_are_few_and_the_schema_is_plain() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, tenant int, some_column text)")
        .await;
    for (count, has_columns) in [(20, true), (200, false)] {
        let table = || db.rules("t", "tenant").columns(["id", "some_column"]);
        let tables = (0..count).fold(Tables::default(), |tables, number| {
            tables.table(format!("table_{number}"), table())
        });
        db.declare(tables);
        let tool = db
            .database
            .query_tool("query", "Our data.", &Query::all().described_by("explain"))
            .await
            .unwrap();
        let text = tool.description();
        assert!(
            text.starts_with("Our data.\n\n") && text.contains("table_19") && text.len() < 9_000,
            "{text}"
        );
        assert_eq!(
            (text.contains("some_column"), text.contains("`explain`")),
            (has_columns, !has_columns)
        );

        let mut due = vec![tool.input_schema()];
        while let Some(schema) = due.pop() {
            let plain = [
                "type",
                "description",
                "enum",
                "items",
                "properties",
                "required",
                "additionalProperties",
            ];
            assert!(
                schema["type"].is_string()
                    && schema
                        .as_object()
                        .unwrap()
                        .keys()
                        .all(|key| plain.contains(&key.as_str()))
            );
            assert!(schema["type"] != "object" || schema["additionalProperties"] == false);
            due.extend(
                schema["properties"]
                    .as_object()
                    .into_iter()
                    .flat_map(|all| all.values())
                    .chain(schema.get("items")),
            );
        }
    }
}

async fn a_broken_column_or_relation_is_lost_alone_and_a_broken_rule_takes_its_tables(mut db: Fixture) {
    desk::create(&mut db).await;
    let before = Asking::new(&db, Query::all()).await;
    db.sql("ALTER TABLE contacts RENAME COLUMN email TO mail; ALTER TABLE messages RENAME COLUMN sender_id TO from_id")
        .await;
    let stale = before
        .call(&admin(), "query", json!({ "table": "contacts" }))
        .await
        .unwrap_err();
    assert_eq!(stale.kind(), ErrorKind::Unavailable);
    let tools = Asking::new(&db, Query::all()).await;
    let described = tools
        .call(&admin(), "describe", json!({ "tables": ["contacts", "messages"] }))
        .await
        .unwrap();
    assert_eq!(names(&described["tables"][0]["columns"]), ["id", "name", "plan"]);
    assert_eq!(names(&described["tables"][1]["relations"]), ["conversation"]);
    assert_eq!(
        tools.rows(&admin(), json!({ "table": "contacts", "limit": 1 })).await,
        json!([{ "id": 1, "name": "Dee", "plan": "pro" }])
    );
    let losses = db.database.schema().query_report(&Query::all()).await.unwrap().losses;
    assert_eq!(
        losses.iter().map(|(table, _)| table.as_str()).collect::<Vec<_>>(),
        ["contacts", "messages"]
    );

    db.sql("ALTER TABLE inbox_members RENAME COLUMN user_id TO member_id")
        .await;
    let tools = Asking::new(&db, Query::all()).await;
    assert_eq!(
        names(&tools.call(&admin(), "describe", json!({})).await.unwrap()["tables"]),
        ["contacts", "inboxes", "users"]
    );
    assert!(
        tools
            .refusal(
                &admin(),
                json!({ "table": "contacts", "select": ["count(conversations)"] })
            )
            .await
            .contains("no column")
    );
    assert!(
        db.database
            .query_tool("query", "", &Query::of(["messages"]))
            .await
            .unwrap_err()
            .to_string()
            .contains("user_id")
    );
}

#[tokio::test]
async fn a_guard_that_only_a_fixed_tool_has_is_named() {
    let db = Fixture::new(Engine::Sqlite).await;
    let tables = desk::tables(&db);
    let billing = ["billing".to_owned()];
    let mine = |table: &str| Select::of(table).condition("id", connector_core::CallerField::Subject);
    let passed = |query, held, select, scopes| {
        crate::fixture::texts(&tables.guards_passed_by((&query, held), (&select, scopes)))
    };
    assert_eq!(
        passed(Query::all(), &[], Select::of("contacts"), &billing),
        ["contacts with the scope billing"]
    );
    assert_eq!(
        passed(Query::all(), &[], mine("contacts"), &[]),
        ["contacts with the caller's subject"]
    );
    assert_eq!(passed(Query::all(), &billing, mine("messages"), &billing), [""; 0]);
    assert_eq!(passed(Query::of(["inboxes"]), &[], mine("contacts"), &billing), [""; 0]);
}
