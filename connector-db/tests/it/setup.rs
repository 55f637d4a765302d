//! Holding a tool against the live schema.

use connector_db::{Database, Filter, Operator, Parent, Select, SetupError};
use serde_json::json;

use crate::fixture::{Engine, Fixture, caller, texts};

on_every_engine!(
    awkward_names_work,
    every_flaw_comes_at_once,
    the_schema_gives_keys_types_and_advice,
    the_advised_index_can_be_made_on_long_text
);

async fn awkward_names_work(db: Fixture) {
    db.sql(
        r#"CREATE TABLE "Order Größe" ("select" int PRIMARY KEY, "Tenant ""`?" int, "名前" varchar(9));
           INSERT INTO "Order Größe" VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 2, 'c')"#,
    )
    .await;
    let select = db
        .select("Order Größe", "Tenant \"`?", &["select", "名前"])
        .order_by("名前 DESC".into());
    let rows = db.tool(select).await.rows("1", json!({ "limit": 1 })).await;
    assert_eq!(
        rows,
        [json!({ "select": 2, "名前": "b" }), json!({ "select": 1, "名前": "a" })]
    );
}

async fn every_flaw_comes_at_once(db: Fixture) {
    db.sql("CREATE TABLE invoice (id int PRIMARY KEY, tenant_id int, total float, code int)")
        .await;
    let select = db
        .select("invoice", "total", &["id", "TenantId", "id"])
        .filter(Filter::new("limit", "id", Operator::Equal))
        .filter(Filter::new("starts", "id", Operator::Prefix))
        .condition("code", "seven")
        .order_by("totl desc".into())
        .truncate("id", 5)
        .limit(1_001);
    let flaws = db.flaws(select).await;
    for expected in [
        "limit: must be between 1 and 1,000",
        "tenant: total cannot hold an id",
        "where.code: must be a whole number",
        "filters.limit: `limit` and `cursor` are the tool's own",
        "filters.starts: `prefix` does not work",
        "columns.1: invoice has no column TenantId; did you mean `tenant_id`?",
        "order_by.0: invoice has no column totl; did you mean `total`?",
        "truncate.id: id is not text",
        "id is shown twice",
    ] {
        assert!(flaws.contains(expected), "{expected} is not in {flaws}");
    }
    assert!(
        db.flaws(db.select("invoice; DROP TABLE invoice", "id", &["id"]))
            .await
            .contains("there is no table or view")
    );

    let table = db.table("invoice");
    let text = String::from;
    let parent = Parent {
        through: text("id"),
        table,
        key: text("code"),
        column: text("tenant_id"),
        conditions: vec![],
    };
    let flaws = db.flaws(Select::new(db.table("invoice"), parent).columns(["id"])).await;
    assert!(
        flaws.contains("tenant.key: invoice.code must be unique by itself"),
        "{flaws}"
    );
}

async fn the_schema_gives_keys_types_and_advice(db: Fixture) {
    if db.pick(false, true, false) {
        db.sql("CREATE TYPE state AS ENUM ('new', 'paid')").await;
    }
    db.sql(&format!(
        "CREATE TABLE p (id integer PRIMARY KEY, a int, b int, UNIQUE (a, b));
         CREATE TABLE t (id integer PRIMARY KEY, tenant int, p int, at date, state {}, FOREIGN KEY (p) REFERENCES p (id))",
        db.pick("text", "state", "enum('new', 'paid')")
    ))
    .await;
    let schema = db.database.schema();
    let table = schema.table(&db.table("t")).await.unwrap().unwrap();
    let parent = schema.table(&db.table("p")).await.unwrap().unwrap();
    assert_eq!(table.primary_key(), ["id"]);
    assert!(parent.is_unique("id") && !parent.is_unique("a"));
    let keys: Vec<String> = table
        .foreign_keys
        .iter()
        .map(|key| format!("{} {} {}", key.column, key.table, key.key))
        .collect();
    assert_eq!(
        keys,
        [format!(
            "p {} id",
            if db.engine == Engine::Sqlite {
                "p".into()
            } else {
                db.table("p")
            }
        )]
    );

    let select = db
        .select("t", "tenant", &["id"])
        .filter(Filter::new("state", "state", Operator::Equal))
        .order_by("at".into());
    let tools = db.tool(select.clone()).await.toolbox.list(&caller("1")).await.unwrap();
    let labels = json!(["new", "paid"]);
    assert_eq!(
        tools[0].input_schema()["properties"]["state"]["enum"],
        db.pick(json!(null), labels.clone(), labels)
    );
    assert!(tools[0].is_read_only() && tools[0].summary().contains("WHERE tenant = :tenant"));
    assert!(
        tools[0].summary().contains("\nORDER BY at, id\n"),
        "{}",
        tools[0].summary()
    );

    let advice = schema.advice(&select).await.unwrap();
    assert_eq!(
        schema.reader_sql(&[&select], "a").await.unwrap().is_some(),
        db.engine != Engine::Sqlite
    );
    db.sql(advice[0].text.lines().last().unwrap()).await;
    assert!(
        !texts(&db.database.schema().advice(&select).await.unwrap())
            .concat()
            .contains("CREATE INDEX")
    );
}

async fn the_advised_index_can_be_made_on_long_text(db: Fixture) {
    let types = [
        ("text", "int"),
        ("int", "text"),
        ("varchar(2000)", "varchar(2000)"),
        ("varchar(384)", "varchar(384)"),
    ];
    for (number, (tenant, title)) in types
        .into_iter()
        .chain([(db.pick("text", "text", "tinytext"), "int")])
        .enumerate()
    {
        db.sql(&format!(
            "CREATE TABLE t{number} (id int PRIMARY KEY, tenant {tenant}, title {title})"
        ))
        .await;
        let select = db
            .select(&format!("t{number}"), "tenant", &["id"])
            .order_by("title".into());
        db.sql(
            db.database.schema().advice(&select).await.unwrap()[0]
                .text
                .lines()
                .last()
                .unwrap(),
        )
        .await;
        assert_eq!(db.database.schema().advice(&select).await.unwrap(), []);
    }
}

#[tokio::test]
async fn a_missing_sqlite_file_is_not_created() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::builder("sqlite:missing.db")
        .relative_to(folder.path())
        .build()
        .unwrap();
    let error = database
        .tool("read", "", &Select::new("t", "tenant"))
        .await
        .unwrap_err();
    assert!(
        matches!(error, SetupError::Unavailable(_)) && error.to_string().contains("missing.db"),
        "{error}"
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_wrong_url_is_refused_without_being_repeated() {
    for (url, reason) in [
        ("oracle://app:hunter2@db/x", "starts with sqlite:"),
        ("postgres://app:hunter2/@db/x", "percent-encode"),
        ("postgres://app:1?hunter2@db/x", "unknown parameter"),
        ("mysql://app:hunter2@db/x?sslmod=disabled", "unknown parameter sslmod"),
        ("postgres://app:hunter2@db/x?sslmode=hunter2", "sslmode"),
        ("sqlite:x.db?mode=rwc", "unknown parameter mode"),
    ] {
        let error = Database::builder(url).build().err().unwrap().to_string();
        assert!(error.contains(reason) && !error.contains("hunter2"), "{error}");
    }
    assert!(Database::builder("sqlite:x.db").session("a.b", "c").build().is_err());
}
