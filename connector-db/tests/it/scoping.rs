//! Ways round a rule or a scope that are easy to overlook.

use connector_core::CallerField;
use connector_db::{
    Aggregate, Condition, Database, Field, Filter, JsonType, Operator, Parent, Placement, Relation, Rule, Select,
    TableRules, Tables, Tenant,
};
use serde_json::{Value, json};

use crate::fixture::{Engine, Fixture, caller, user};

on_every_engine!(
    a_document_is_read_alike_whatever_else_is_in_it,
    an_unseen_document_that_cannot_be_read_fails_no_rule_and_no_page,
);

fn text_at(name: &str, pointer: &str) -> Field {
    Field::json(name, "doc", pointer, JsonType::Text)
}

async fn a_document_is_read_alike_whatever_else_is_in_it(mut db: Fixture) {
    let documents = [
        r#"{"a": "x", "note": "commit 3e12045, fixed", "list": ["y"]}"#.to_owned(),
        r#"{"a": "x", "note": "\u0000 \\u0000 \"", "list": "y"}"#.into(),
        format!(
            r#"{{"a": "x", "note": "{0}", "n": 0.{0}, "list": {{"0": "y"}}}}"#,
            "1".repeat(db.pick(30, 17_000, 30))
        ),
    ];
    let rows: Vec<String> = documents
        .iter()
        .enumerate()
        .map(|(id, doc)| format!("({id}, 1, '{doc}')"))
        .collect();
    db.sql(&format!(
        "CREATE TABLE t (id integer PRIMARY KEY, tenant int, doc json); INSERT INTO t VALUES {}",
        rows.join(", ")
    ))
    .await;
    let columns = [
        text_at("a", "/a"),
        text_at("first", "/list/0"),
        text_at("last", "/list/-1"),
        text_at("note", "/note"),
    ];
    db.declare(Tables::default().table("t", db.rules("t", "tenant").columns(columns)));
    let rows = db.tool(Select::of("t")).await.rows("1", json!({})).await;
    let each = |name: &str| rows.iter().map(|row| row[name].clone()).collect::<Value>();
    assert_eq!(
        [each("a"), each("first"), each("last")],
        [
            json!(["x", "x", "x"]),
            json!(["y", null, null]),
            json!([null, null, null])
        ]
    );
    assert!(
        documents[2].contains(&format!("{},", rows[2]["note"]))
            && rows[1]["note"].as_str().unwrap().ends_with(r#" \u0000 ""#)
    );
}

async fn an_unseen_document_that_cannot_be_read_fails_no_rule_and_no_page(mut db: Fixture) {
    let deep = format!("'{}{}'", "[".repeat(120), "]".repeat(120));
    let bad = db.pick(
        "hex(zeroblob(1100000))",
        "('{\"x\": 0.' || repeat('1', 17000) || '}')::json",
        &deep,
    );
    let parents: Vec<String> = (1..70)
        .map(|id| format!("({id}, {})", if id == 2 { 2 } else { 1 }))
        .collect();
    db.sql(&format!(
        r#"CREATE TABLE p (id integer PRIMARY KEY, tenant int); INSERT INTO p VALUES {};
           CREATE TABLE t (id integer PRIMARY KEY, p_id int, doc {});
           INSERT INTO t VALUES (1, 1, '{{"o": "ann", "k": "a"}}'), (2, 1, '{{"o": "ann", "k": "b"}}'), (3, 2, {bad}); {}"#,
        parents.join(", "),
        db.pick("text", "json", "longtext"),
        db.pick("ANALYZE", "ANALYZE p, t", "ANALYZE TABLE p, t"),
    ))
    .await;
    let all = db
        .rules("t", Tenant::Via("p".into()))
        .relation("p", Relation::new(["p_id"], "p"));
    let all = all.columns([Field::new("id"), text_at("o", "/o"), text_at("k", "/k")]);
    let mine = all.clone().visible(Rule::new().condition("o", CallerField::Subject));
    db.declare(
        Tables::default()
            .table("p", db.rules("p", "tenant"))
            .table("all", all)
            .table("mine", mine),
    );
    let by_ids = |select: Select| select.filter(Filter::new("ids", "id", Operator::In)).limit(1);
    let ids = json!({ "ids": [1, 2, 3] });
    let groups = Select::of("all")
        .total("n", Aggregate::Count(None))
        .group_by("k".into());
    for select in [Select::of("mine"), groups] {
        assert_eq!(
            db.tool(by_ids(select))
                .await
                .each(&user("1", "ann"), "k", ids.clone())
                .await,
            json!(["a", "b"])
        );
    }
    if db.engine == Engine::Sqlite {
        db.sql("UPDATE t SET p_id = 1").await;
        assert_eq!(
            db.tool(by_ids(Select::of("mine")))
                .await
                .each(&user("1", "ann"), "k", ids)
                .await,
            json!(["a", "b"])
        );
    }
}

#[tokio::test]
async fn a_scoped_column_needs_its_scope_in_a_when_a_parent_s_where_and_a_key() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, tenant int, up int, doc json); CREATE TABLE c (id integer PRIMARY KEY, t_id int);
            CREATE TABLE people (email text PRIMARY KEY, tenant int, name text)").await;
    let t = db
        .rules("t", "tenant")
        .columns([Field::new("id"), text_at("k", "/k").scope("pii")]);
    let t = t.relation("vip", Relation::new(["up"], "t").when("k", "vip"));
    let people = db
        .rules("people", "tenant")
        .columns([Field::new("name"), Field::new("email").scope("pii")]);
    db.declare(
        Tables::default()
            .table("t", t.clone())
            .table("people", people)
            .table("ruled", t.visible(Rule::new().condition("vip.k", "a"))),
    );
    let text = String::from;
    let parent = Parent {
        through: text("t_id"),
        table: text("t"),
        key: text("id"),
        column: text("tenant"),
        conditions: vec![(text("k"), "a".into())],
    };
    for (select, scopes) in [
        (Select::of("t").columns(["vip.id"]), 1),
        (Select::new("c", parent).columns(["id"]), 1),
        (Select::of("people").columns(["name"]), 1),
        (Select::of("ruled").columns(["id"]), 0),
    ] {
        assert_eq!(
            db.database.tool("read", "", &select).await.unwrap().scopes().len(),
            scopes
        );
    }
    assert!(
        db.flaws(Select::of("t").key(["up"]))
            .await
            .contains("up is not among the `columns`")
    );
}

#[tokio::test]
async fn a_table_with_tenants_is_shared_only_where_its_tenant_column_says_so() {
    let beside = |shared: TableRules| {
        let tables = Tables::default()
            .table("notes", TableRules::new("org"))
            .table("all", shared.table("notes"));
        Database::builder("sqlite:x.db").tables(tables).flaws().to_string()
    };
    let shared = || TableRules::new(Tenant::Shared);
    assert!(beside(shared().condition("deleted_at", Value::Null)).contains("would show other tenants' rows"));
    assert!(beside(shared().visible(Rule::new().scope("admin"))).contains("would show other tenants' rows"));
    assert!(beside(shared().condition("org", Condition::new(Operator::NotEqual, json!(0)))).contains("would show"));
    assert_eq!(beside(shared().condition("org", Value::Null)), "");

    let aliased = Tables::default().table("f", shared().table("public.files"));
    let flaws = aliased
        .flaws_of(&Select::new("f", connector_db::Tenancy::Placed).columns(["id"]), &[])
        .to_string();
    assert!(
        flaws.contains("cannot name its schema") && flaws.contains("declares f as `shared`"),
        "{flaws}"
    );

    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql(
        "CREATE TABLE orgs (id integer PRIMARY KEY); CREATE TABLE t (org int REFERENCES orgs ON DELETE SET DEFAULT)",
    )
    .await;
    db.declare(Tables::default().table(
        "t",
        db.rules("t", Tenant::ColumnOrShared("org".into())).columns(["org"]),
    ));
    assert!(
        db.flaws(Select::of("t"))
            .await
            .contains("deleting a tenant would show its rows")
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run cargo xtask integration"]
async fn a_table_that_tenants_share_takes_no_tenant_from_a_key_in_their_schemas() {
    let mut db = Fixture::new(Engine::Postgres).await;
    db.sql("CREATE TABLE notes (id int PRIMARY KEY, user_id int); CREATE TABLE files (id int PRIMARY KEY, note_id int);
            CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1), (2); INSERT INTO notes VALUES (1, 2)").await;
    let notes = TableRules::new(Tenant::Placed).relation("user", Relation::new(["user_id"], "users").reverse("notes"));
    let files = db
        .rules("files", Tenant::Via("note".into()))
        .columns(["id"])
        .relation("note", Relation::new(["note_id"], "notes"));
    let users = db.rules("users", Tenant::Via("notes".into())).columns(["id"]);
    let tables = Tables::default()
        .table("notes", notes)
        .table("files", files)
        .table("users", users);
    let ruled = db
        .rules("open_files", Tenant::Shared)
        .columns(["id"])
        .visible(Rule::new().via("note"));
    let tables = tables.table("ruled", ruled.relation("note", Relation::new(["note_id"], "notes")));
    let pages = |file: &str| {
        let rules = db
            .rules("pages", Tenant::ColumnOrShared("org".into()))
            .columns(["id"])
            .relation("file", Relation::new(["file_id"], file));
        rules.visible(Rule::new().condition("file.note.user_id", json!(2)))
    };
    let file = |name, tenant: Tenant| {
        db.rules(name, tenant)
            .relation("note", Relation::new(["note_id"], "notes"))
    };
    let tables = tables
        .table("open_files", file("open_files", Tenant::Shared))
        .table("own_files", file("own_files", "org".into()))
        .table("open_pages", pages("open_files"))
        .table("own_pages", pages("own_files"));
    db.sql("CREATE TABLE open_files (id int PRIMARY KEY, note_id int); CREATE TABLE pages (id int PRIMARY KEY, file_id int, org text);
            CREATE TABLE own_files (id int PRIMARY KEY, note_id int, org text)").await;
    let tenant = db.schema.strip_prefix("Test_").unwrap().to_owned();
    db.rebuild(|builder| {
        builder
            .tables(tables)
            .placement(Placement::new(tenant.parse().unwrap()).schema("Test_{tenant}"))
    });
    assert!(
        db.flaws(Select::of("files"))
            .await
            .contains("would go to several of them")
    );
    assert!(
        db.flaws(Select::of("ruled"))
            .await
            .contains("would go to several of them")
    );
    assert!(
        db.flaws(Select::of("open_pages"))
            .await
            .contains("would go to several of them")
    );
    assert_eq!(
        db.tool(Select::of("own_pages"))
            .await
            .each(&caller(&tenant), "id", json!({}))
            .await,
        json!([])
    );
    assert_eq!(
        db.tool(Select::of("users"))
            .await
            .each(&caller(&tenant), "id", json!({}))
            .await,
        json!([2])
    );
}

#[tokio::test]
async fn the_report_spells_out_rules_and_finds_a_lost_shard_and_a_reference_by_its_name() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql("CREATE TABLE orgs (id integer PRIMARY KEY, shard text); INSERT INTO orgs VALUES (1, 'eu');
            CREATE TABLE threads (id integer PRIMARY KEY, org int, team text, code text); CREATE TABLE ratings (org int, thread_id int)").await;
    let threads = TableRules::new("org").visible(Rule::new().condition("team", "red").condition("code", "secret"));
    let tables = Tables::default()
        .table("threads", threads)
        .table("ratings", TableRules::new("org").columns(["thread_id"]));
    let directory = connector_db::Directory {
        table: "orgs".into(),
        key: "id".into(),
        column: "shard".into(),
    };
    let placement = Placement::new("1".parse().unwrap())
        .directory(directory)
        .shard("eu", &db.url)
        .shard("us", format!("{}.gone", db.url));
    db.rebuild(|builder| builder.tables(tables).placement(placement));
    let report = db.database.schema().report(&[], &|text| text == "red").await.unwrap();
    assert_eq!(
        report.tables[0].visible,
        [r#"anyone of the tenant, where team = "red" and code = a fixed value"#]
    );
    assert!(report.warnings[0].text.starts_with("ratings points at threads"));
    assert!(
        report
            .flaws
            .to_string()
            .starts_with("placement.shards.us: this shard cannot be reached"),
        "{}",
        report.flaws
    );
}

#[tokio::test]
async fn what_is_due_today_is_not_before_now() {
    let db = Fixture::new(Engine::Sqlite).await;
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, tenant int, due date); INSERT INTO t VALUES (1, 1, date('now', '-1 day')), (2, 1, date('now'))").await;
    let tool = db
        .tool(
            db.select("t", "tenant", &["id"])
                .filter(Filter::new("before", "due", Operator::Less)),
        )
        .await;
    assert_eq!(
        tool.ids("1", json!({ "before": "now" })).await,
        tool.ids("1", json!({ "before": "today" })).await
    );
}
