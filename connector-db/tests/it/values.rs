//! What each column type gives, and that the same value finds its row again.

use connector_db::{Filter, Operator};
use serde_json::{Value, json};

use crate::fixture::{Engine, Fixture};

on_every_engine!(values_keep_their_digits_and_work_as_filters);

/// A type, a literal of it, and the JSON that a tool gives.
type Case = (&'static str, &'static str, &'static str);

const EVERYWHERE: &[Case] = &[
    ("bigint", "9007199254740991", "9007199254740991"),
    ("bigint", "-9007199254740992", r#""-9007199254740992""#),
    ("bigint", "9223372036854775807", r#""9223372036854775807""#),
    ("double precision", "0.30000000000000004", "0.30000000000000004"),
    ("float(24)", "0.1", "0.1"),
    ("varchar(20)", "'\"é\\🦀'", r#""\"é\\🦀""#),
    ("varchar(20)", "''", r#""""#),
    ("date", "'2024-03-01'", r#""2024-03-01""#),
    ("time", "'09:30:00'", r#""09:30:00""#),
    ("time", "'09:00:00'", r#""09:00:00""#),
    (
        "json",
        r#"'{"a": [1, "x y"], "b": 9007199254740993}'"#,
        r#"{"a":[1,"x y"],"b":9007199254740993}"#,
    ),
];

const SQLITE: &[Case] = &[
    ("numeric(10, 2)", "1.98", "1.98"),
    ("boolean", "1", "true"),
    ("real", "-9e999", r#""-Infinity""#),
    ("blob", "x'00ff'", r#""AP8=""#),
    ("datetime", "'2024-03-01 09:30:00'", r#""2024-03-01T09:30:00""#),
    (
        "datetime",
        "'2024-03-01 09:30:00.123456+02:00'",
        r#""2024-03-01T07:30:00.123456Z""#,
    ),
    ("datetime", "1709285400", r#""2024-03-01T09:30:00Z""#),
    ("datetime", "1709285400500", r#""2024-03-01T09:30:00.5Z""#),
    ("datetime", "1709285400000001", r#""2024-03-01T09:30:00.000001Z""#),
    (
        "datetime",
        "julianday('2024-03-01 09:30:00')",
        r#""2024-03-01T09:30:00Z""#,
    ),
    ("date", "20240301", r#""2024-03-01""#),
    (
        "datetime",
        "'2024-03-01 09:30:00.5 +0200 CEST'",
        r#""2024-03-01T07:30:00.5Z""#,
    ),
    ("datetime", "'9999-12-31 23:59:59 UTC'", r#""9999-12-31T23:59:59Z""#),
    ("boolean", "'t'", "true"),
    ("boolean", "'FALSE'", "false"),
    ("text", "'2024-03-01 09:30:00'", r#""2024-03-01 09:30:00""#),
    ("", "9007199254740993", r#""9007199254740993""#),
    ("", "'007'", r#""007""#),
];

const POSTGRES: &[Case] = &[
    (
        "numeric",
        "12345678901234567890.1234567890",
        r#""12345678901234567890.1234567890""#,
    ),
    ("numeric", "'NaN'", r#""NaN""#),
    ("float8", "'NaN'", r#""NaN""#),
    ("float8", "'-Infinity'", r#""-Infinity""#),
    ("float8", "1e300", "1e+300"),
    ("boolean", "false", "false"),
    ("bytea", r"'\x00ff'", r#""AP8=""#),
    ("timestamp", "'2024-03-01 09:30:00.12'", r#""2024-03-01T09:30:00.12""#),
    ("timestamptz", "'2024-03-01 09:30:00+02'", r#""2024-03-01T07:30:00Z""#),
    ("timestamptz", "'infinity'", r#""infinity""#),
    ("timestamptz", "'9999-12-31 23:59:59Z'", r#""9999-12-31T23:59:59Z""#),
    ("timetz", "'09:30:00+02'", r#""07:30:00Z""#),
    ("jsonb", r#"'{"n": 1.10}'"#, r#"{"n":1.10}"#),
    (
        "uuid",
        "'0A1B2C3D-0000-4000-8000-00000000000F'",
        r#""0a1b2c3d-0000-4000-8000-00000000000f""#,
    ),
    ("mood", "'so so'", r#""so so""#),
    ("amount", "1.5", r#""1.50""#),
    (
        "int8[]",
        "'{{1,NULL},{9007199254740993,4}}'",
        r#"[[1,null],["9007199254740993",4]]"#,
    ),
    (
        "text[]",
        r#"ARRAY['NULL', 'a "b" \', '{,}', '']"#,
        r#"["NULL","a \"b\" \\","{,}",""]"#,
    ),
    ("amount[]", "'{1.5}'", r#"["1.50"]"#),
    ("mood[]", "'{}'", "[]"),
    ("bytea[]", r"ARRAY['\x00ff'::bytea]", r#"["AP8="]"#),
    ("boolean[]", "'{t,f}'", "[true,false]"),
    (
        "timestamptz[]",
        "ARRAY['2024-03-01 09:30+02'::timestamptz]",
        r#"["2024-03-01T07:30:00Z"]"#,
    ),
    ("interval", "'1 day 2 hours'", r#""1 day 02:00:00""#),
    ("inet", "'192.0.2.1'", r#""192.0.2.1""#),
    ("tsvector", "'a b'", r#""'a' 'b'""#),
    ("point", "'(1,2)'", r#""(1,2)""#),
    ("pair", "ROW(NULL, NULL)", r#""(,)""#),
    ("bit(3)", "B'101'", r#""101""#),
];

const MYSQL: &[Case] = &[
    (
        "decimal(30, 10)",
        "12345678901234567890.123456789",
        r#""12345678901234567890.1234567890""#,
    ),
    ("tinyint(1)", "1", "1"),
    ("int(5) zerofill", "12", "12"),
    ("bigint unsigned", "18446744073709551615", r#""18446744073709551615""#),
    ("bit(9)", "b'100000001'", "257"),
    ("year", "2024", "2024"),
    ("varbinary(4)", "x'00ff'", r#""AP8=""#),
    ("varchar(9) COLLATE utf8mb4_bin", "'é'", r#""é""#),
    ("varchar(9) CHARACTER SET latin1", "'é'", r#""é""#),
    ("enum('it''s', 'b')", "'it''s'", r#""it's""#),
    ("enum('a', '🦀')", "'🦀'", r#""🦀""#),
    ("date", "'2024-03-00'", r#""2024-03-00""#),
    ("set('a', 'b')", "'b,a'", r#""a,b""#),
    ("datetime(6)", "'2024-03-01 09:30:00.12'", r#""2024-03-01T09:30:00.12""#),
    ("datetime", "'0000-00-00 00:00:00'", r#""0000-00-00T00:00:00""#),
    (
        "timestamp(3) NULL",
        "FROM_UNIXTIME(1709285400)",
        r#""2024-03-01T09:30:00Z""#,
    ),
    ("time", "'-100:00:00'", r#""-100:00:00""#),
    ("point", "POINT(1, 2)", r#""POINT(1 2)""#),
];

async fn values_keep_their_digits_and_work_as_filters(db: Fixture) {
    if db.pick(false, true, false) {
        db.sql("CREATE TYPE mood AS ENUM ('so so'); CREATE DOMAIN amount AS numeric(5, 2); CREATE TYPE pair AS (a int, b int)").await;
    }
    let mut cases = [EVERYWHERE, db.pick(SQLITE, POSTGRES, MYSQL)].concat();
    if db.engine == Engine::MariaDb {
        cases.push(("inet6", "'2001:db8::1'", r#""2001:db8::1""#));
    }
    let columns: String = cases
        .iter()
        .enumerate()
        .map(|(place, (kind, ..))| format!(", c{place} {kind}"))
        .collect();
    let literals: String = cases.iter().map(|(_, literal, _)| format!(", {literal}")).collect();
    db.sql(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, tenant int{columns});
         INSERT INTO t VALUES (1, 1{literals}); INSERT INTO t (id, tenant) VALUES (2, 1)"
    ))
    .await;

    let mut wrong = Vec::new();
    for (place, (kind, _, expected)) in cases.into_iter().enumerate() {
        let name = format!("c{place}");
        let select = db
            .select("t", "tenant", &[&name])
            .filter(Filter::new("is", &name, Operator::Equal));
        let tool = db
            .tool(select.filter(Filter::new("not", &name, Operator::NotEqual)))
            .await;
        let row = format!(r#"{{"{name}":{expected}}}"#);
        let null = format!(r#"{{"{name}":null}}"#);
        let value: Value = serde_json::from_str(expected).unwrap();
        for (arguments, rows) in [
            (json!({}), format!("{row},{null}")),
            (json!({ "is": value }), row),
            (json!({ "not": value }), "".into()),
        ] {
            let result = tool.text("1", arguments.clone()).await;
            if result.as_ref().ok() != Some(&format!(r#"{{"rows":[{rows}],"has_more":false}}"#)) {
                wrong.push(format!("{kind} with {arguments}: {result:?}"));
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}

/// An array is sent as the server's own text, so each value must look the same by itself as it does in one. The pages go on from
/// each of these values, which must therefore be read back as the very same.
#[tokio::test]
#[ignore = "needs PostgreSQL: run cargo xtask integration"]
async fn what_postgres_sends_in_binary_is_shown_and_paged_as_its_text_would_be() {
    let db = Fixture::new(Engine::Postgres).await;
    let times = "SELECT unnest('{infinity, -infinity, 2000-01-01, 1999-12-31 23:59:59.999999, 0001-01-01, 2000-02-29, 2100-03-01,
            0001-12-31 23:59:59.9 BC, 0001-02-29 BC, 4713-01-01 BC, 10000-01-01, 294276-12-30 01:02:03.00004}'::timestamp[])
        UNION SELECT timestamp '1600-01-01' + n * interval '1009 days 3607.1003 seconds' FROM generate_series(0, 200) n
        UNION SELECT timestamp '2023-12-25' + n * interval '3 days' FROM generate_series(0, 130) n";
    let decimals = "SELECT unnest('{NaN, Infinity, -Infinity, 0, 0.000, 1e4, 1e40, 1e-40, 10000.0001, -0.5, 9999.9999}'::numeric[])
        UNION ALL SELECT round(('-1020003004e' || power)::numeric * (1 - scale % 2 * 2), scale)
        FROM generate_series(-20, 9) power, generate_series(0, 13) scale";
    for (place, (kind, values)) in [
        ("timestamp", times),
        ("timestamptz", times),
        ("numeric", decimals),
        ("int2", "VALUES (-32768), (-1), (0), (32767)"),
        ("int4", "VALUES (-2147483648), (-1), (0), (2147483647)"),
        (
            "int8",
            "VALUES (-9223372036854775808), (-9007199254740991), (0), (9007199254740992)",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let table = format!("t{place}");
        db.sql(&format!(
            "CREATE TABLE {table} (id serial PRIMARY KEY, tenant int, v {kind} NOT NULL, list {kind}[]);
             INSERT INTO {table} (tenant, v, list) SELECT 1, v, ARRAY[v::{kind}] FROM ({values}) AS given (v)"
        ))
        .await;
        let select = db.select(&table, "tenant", &["id", "v", "list"]);
        let tool = db.tool(select.order_by("v".into())).await;
        let rows = tool.rows("1", json!({})).await;
        assert!(rows.len() >= 4);
        for row in &rows {
            assert_eq!(row["v"], row["list"][0], "{kind}");
        }
        assert_eq!(tool.rows("1", json!({ "limit": 1 })).await, rows, "{kind}");
    }
}
