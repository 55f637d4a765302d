//! Values and types on which one engine or another would give a wrong page.

use connector_db::{Aggregate, Filter, Operator, Parent, Relation, Select, Tables};
use serde_json::{Value, json};

use crate::fixture::{Engine, Fixture, caller};

on_every_engine!(
    text_is_matched_in_any_case_and_script,
    each_group_comes_once_whatever_it_is_grouped_by
);

async fn text_is_matched_in_any_case_and_script(db: Fixture) {
    db.sql(&format!(
        "CREATE TABLE t (id integer PRIMARY KEY, tenant int, name varchar(20) {});
         INSERT INTO t VALUES (1, 1, 'Ana Garcia'), (2, 1, 'GARCÍA'), (3, 1, 'Οδός'), (4, 1, 'ЖАННА (a.b)'), (5, 1, '')",
        db.pick("", "COLLATE \"C\"", "COLLATE utf8mb4_bin")
    ))
    .await;
    let select = [Operator::Contains, Operator::Prefix, Operator::Suffix].into_iter();
    let tool = db
        .tool(select.fold(db.select("t", "tenant", &["id"]), |select, op| {
            select.filter(Filter::new(op.as_str(), "name", op))
        }))
        .await;
    for (arguments, ids) in [
        (json!({ "contains": "garcia" }), &[1][..]),
        (json!({ "prefix": "garcí" }), &[2]),
        (json!({ "suffix": "ΔΌΣ" }), &[3]),
        (json!({ "contains": "жанна (A." }), &[4]),
        (json!({ "contains": "a.a" }), &[]),
        (json!({ "suffix": "" }), &[1, 2, 3, 4, 5]),
    ] {
        assert_eq!(tool.ids("1", arguments.clone()).await, ids, "{arguments}");
    }
}

async fn each_group_comes_once_whatever_it_is_grouped_by(mut db: Fixture) {
    let cases: &[(&str, &str, [&str; 4])] = db.pick(
        &[
            (
                "datetime",
                "v",
                ["'2024-03-01T10:00:00'", "'2024-03-01 10:00:00'", "'soon'", "NULL"],
            ),
            ("boolean", "v", ["1", "'t'", "0", "NULL"]),
        ],
        &[
            (
                "timestamp",
                "month(v)",
                ["'2024-03-01'", "'2024-03-02'", "'infinity'", "NULL"],
            ),
            (
                "date",
                "year(v)",
                ["'0044-03-15'", "'0044-03-16'", "'0044-03-15 BC'", "NULL"],
            ),
            ("float8", "v", ["0", "'-0'", "'NaN'", "NULL"]),
            ("kept", "v", ["'b'", "'b'", "'a'", "NULL"]),
        ],
        &[
            (
                "date NOT NULL",
                "v",
                ["'0000-00-00'", "'0000-00-00'", "'2024-03-01'", "'2024-03-00'"],
            ),
            ("float", "v", ["0e0", "-0e0", "0.1", "NULL"]),
            ("enum('b', 'a')", "v", ["'b'", "'b'", "'a'", "NULL"]),
        ],
    );
    if db.pick(false, true, false) {
        db.sql("CREATE TYPE letter AS ENUM ('b', 'a'); CREATE DOMAIN kept AS letter")
            .await;
    }
    for (place, (kind, group, values)) in cases.iter().enumerate() {
        let rows: Vec<String> = values
            .iter()
            .enumerate()
            .map(|(id, value)| format!("({id}, 1, {value})"))
            .collect();
        db.sql(&format!(
            "CREATE TABLE t{place} (id integer PRIMARY KEY, tenant int, v {kind}); INSERT INTO t{place} VALUES {}",
            rows.join(", ")
        ))
        .await;
        let rules = db
            .rules(&format!("t{place}"), "tenant")
            .columns(["id", "v"])
            .relation("same", Relation::new(["id"], "t"));
        db.declare(Tables::default().table("t", rules));
        for (group, direction) in [group.to_string(), group.replace('v', "same.v")]
            .iter()
            .flat_map(|group| [(group, "asc"), (group, "desc")])
        {
            let order = format!("{group} {direction}");
            let tool = db
                .tool(
                    Select::of("t")
                        .total("n", Aggregate::Count(None))
                        .group_by(group.as_str().into())
                        .order_by(order.as_str().into()),
                )
                .await;
            let paged = tool.rows("1", json!({ "limit": 1 })).await;
            let whole = tool.rows("1", json!({})).await;
            assert!(
                paged == whole && paged.len() == 3 && paged.iter().any(|row| row["n"] == 2),
                "{kind} {order}: {paged:?}"
            );
            assert_eq!(
                db.tool(Select::of("t").order_by(order.as_str().into()))
                    .await
                    .ids("1", json!({ "limit": 1 }))
                    .await
                    .len(),
                4,
                "{kind} {order}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run cargo xtask integration"]
async fn a_type_s_own_operators_are_used_wherever_they_live() {
    let mut db = Fixture::new(Engine::Postgres).await;
    db.move_to_own_database("").await;
    db.sql(
        "CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions;
         CREATE TABLE t (id int PRIMARY KEY, tenant extensions.citext, v extensions.citext NOT NULL);
         INSERT INTO t VALUES (1, 'a', 'a'), (2, 'a', 'B'), (3, 'a', 'C'), (4, 'A', 'b')",
    )
    .await;
    let select = db
        .select("t", "tenant", &["id"])
        .order_by("v".into())
        .filter(Filter::new("v", "v", Operator::Equal));
    let tool = db.tool(select.clone()).await;
    assert_eq!(tool.ids("a", json!({ "limit": 1 })).await, [1, 2, 3]);
    assert_eq!(tool.ids("a", json!({ "v": "b" })).await, [2]);
    let greatest = db.tool(db.select("t", "tenant", &["max(v) as v"])).await;
    assert_eq!(greatest.rows("a", json!({})).await, [json!({ "v": "C" })]);
    let account = db.database.schema().reader_sql(&[&select], "r").await.unwrap().unwrap();
    assert!(account.contains("GRANT USAGE ON SCHEMA \"extensions\""), "{account}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run cargo xtask integration"]
async fn characters_that_an_encoding_lacks_match_nothing() {
    for (encoding, lacking) in [("LATIN1", "€"), ("WIN1252", "ж")] {
        let mut db = Fixture::new(Engine::Postgres).await;
        db.move_to_own_database(&format!("ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"))
            .await;
        db.sql("CREATE TABLE t (id int PRIMARY KEY, tenant text, v text); INSERT INTO t VALUES (1, 'é', 'é'), (2, 'é', 'e')").await;
        let select = db
            .select("t", "tenant", &["id"])
            .filter(Filter::new("in", "v", Operator::In));
        let select = select
            .filter(Filter::new("has", "v", Operator::Contains))
            .filter(Filter::new("not", "v", Operator::NotEqual));
        let tool = db.tool(select).await;
        assert_eq!(tool.ids("日", json!({})).await, [0; 0]);
        for (arguments, ids) in [
            (json!({ "in": ["é", lacking] }), &[1][..]),
            (json!({ "has": "É" }), &[1]),
            (json!({ "has": lacking }), &[]),
            (json!({ "not": lacking }), &[1, 2]),
        ] {
            assert_eq!(tool.ids("é", arguments.clone()).await, ids, "{encoding} {arguments}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run cargo xtask integration"]
async fn money_and_intervals_add_up() {
    let db = Fixture::new(Engine::Postgres).await;
    db.sql("CREATE TABLE t (id int PRIMARY KEY, tenant int, m money, i interval); INSERT INTO t VALUES (1, 1, 1, '1h'), (2, 1, 2, '2h')").await;
    let tool = db
        .tool(db.select(
            "t",
            "tenant",
            &["sum(m)", "avg(m)", "max(m)", "sum(i)", "avg(i)", "min(i)"],
        ))
        .await;
    let expected = json!({ "sum(m)": "$3.00", "avg(m)": "$1.50", "max(m)": "$2.00", "sum(i)": "03:00:00", "avg(i)": "01:30:00", "min(i)": "01:00:00" });
    assert_eq!(tool.rows("1", json!({})).await, [expected]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run cargo xtask integration"]
async fn a_sum_of_floats_does_not_depend_on_the_order_of_its_rows() {
    let db = Fixture::new(Engine::Postgres).await;
    db.sql(
        "CREATE TABLE t AS SELECT id, 1 AS tenant, id % 20 AS kind, 1 / id::float8 + 1e6 * sin(id) AS f FROM generate_series(1, 4000) AS id",
    )
    .await;
    let select = db
        .select("t", "tenant", &[])
        .total("sum", Aggregate::Sum("f".into()))
        .group_by("kind".into())
        .order_by("sum".into());
    let tool = db.tool(select).await;
    let mut cursor = Value::Null;
    let mut kinds = Vec::new();
    // Parallel workers would mix the rows anew for each page. Here the table itself is shuffled.
    while kinds.len() < 40 {
        db.sql("WITH old AS (DELETE FROM t RETURNING *) INSERT INTO t SELECT * FROM old ORDER BY random()")
            .await;
        let mut page = tool.page("1", json!({ "limit": 1, "cursor": cursor })).await;
        kinds.push(page["rows"][0]["kind"].as_i64().unwrap());
        cursor = page["next_cursor"].take();
        if cursor.is_null() {
            break;
        }
    }
    kinds.sort_unstable();
    assert_eq!(kinds, Vec::from_iter(0..20));
}

#[tokio::test]
async fn sqlite_s_loose_values_are_right_or_as_stored() {
    let db = Fixture::new(Engine::Sqlite).await;
    db.sql(
        "CREATE TABLE p (code UNIQUE, tenant text); INSERT INTO p VALUES (7, 'a'), ('7', 'b');
         CREATE TABLE t (id integer PRIMARY KEY, tenant int, code int, at datetime, day text);
         INSERT INTO t VALUES (1, 1, 7, julianday('2024-03-01 12:00'), '2024-03-01'), (2, 1, NULL, -52704000000, '2024-03-01 10:00'),
           (3, 1, NULL, 20240301093000, NULL), (4, 1, NULL, 32503680000, NULL), (5, 1, NULL, 253402300799, NULL)",
    )
    .await;
    let text = String::from;
    let parent = Parent {
        through: text("code"),
        table: text("p"),
        key: text("code"),
        column: text("tenant"),
        conditions: vec![],
    };
    let children = db.tool(Select::new("t", parent).columns(["id"])).await;
    assert_eq!(
        (children.ids("a", json!({})).await, children.ids("b", json!({})).await),
        (vec![1], vec![])
    );

    let shown = db
        .tool(db.select("t", "tenant", &["at"]))
        .await
        .each(&caller("1"), "at", json!({}))
        .await;
    assert_eq!(
        shown,
        json!([
            "2024-03-01T12:00:00Z",
            "1968-05-01T00:00:00Z",
            "2024-03-01T09:30:00",
            32_503_680_000_i64,
            "9999-12-31T23:59:59Z"
        ])
    );
    assert_eq!(
        db.tool(db.select("t", "tenant", &["id"]).condition("day", "2024-03-01"))
            .await
            .ids("1", json!({}))
            .await,
        [1]
    );
}

#[tokio::test]
async fn a_value_too_large_for_sqlite_fails_only_those_who_may_see_it() {
    let db = Fixture::new(Engine::Sqlite).await;
    db.sql(
        "CREATE TABLE p (id integer PRIMARY KEY, tenant int); INSERT INTO p VALUES (1, 1), (2, 2);
         CREATE TABLE t (id integer PRIMARY KEY, p_id int, body text NOT NULL);
         INSERT INTO t VALUES (1, 1, 'a'), (2, 2, hex(zeroblob(1100000))), (3, 1, 'b')",
    )
    .await;
    let text = String::from;
    let parent = Parent {
        through: text("p_id"),
        table: text("p"),
        key: text("id"),
        column: text("tenant"),
        conditions: vec![],
    };
    // With a filter by key, SQLite looks at each row before it looks for its parent.
    let select = Select::new("t", parent)
        .columns(["id"])
        .filter(Filter::new("ids", "id", Operator::In))
        .order_by("body".into());
    let select = [Operator::Equal, Operator::Contains, Operator::Less]
        .into_iter()
        .enumerate()
        .fold(select, |select, (place, op)| {
            select.filter(Filter::new(format!("f{place}"), "body", op))
        });
    let tool = db.tool(select).await;
    for (filter, value, ids) in [("f0", "a", &[1][..]), ("f1", "a", &[1]), ("f2", "c", &[1, 3])] {
        assert_eq!(
            tool.ids("1", json!({ "ids": [1, 2, 3], filter: value, "limit": 1 }))
                .await,
            ids,
            "{filter}"
        );
    }
    assert_eq!(tool.ids("1", json!({ "ids": [1, 2, 3], "limit": 1 })).await, [1, 3]);
    assert!(tool.text("2", json!({ "f1": "a" })).await.is_err());
}
