//! What a reviewer is told of the rules and of the rows.

use connector_core::CallerField;
use connector_db::{Finding, Lookup, LookupTenant, Relation, Rule, Select, TableReport, TableRules, Tables, Tenant};

use crate::{desk, fixture::Fixture};

on_every_engine!(
    the_report_says_who_sees_what_and_what_may_be_forgotten,
    the_rows_that_should_not_be_there_are_counted
);

async fn the_report_says_who_sees_what_and_what_may_be_forgotten(mut db: Fixture) {
    desk::create(&mut db).await;
    let report = db.database.schema().report(&[], &|_| true).await.unwrap();
    assert_eq!((report.flaws.to_string(), report.warnings), (String::new(), vec![]));
    let [conversations, messages, contacts, .., users, _] = &report.tables[..] else {
        panic!("tables are missing")
    };
    assert_eq!(conversations.conditions, ["deleted_at is null"]);
    assert_eq!(conversations.visible[0], "whoever has the scope admin");
    assert_eq!(
        conversations.visible[2],
        "anyone of the tenant, where inbox.members.user_id = the caller's subject"
    );
    assert_eq!(messages.visible, ["whoever sees its conversation in conversations"]);
    assert_eq!(contacts.columns, ["id", "name", "email (with pii)", "plan"]);
    assert_eq!(
        users.tenant,
        "via one of its memberships, then account_users.account_id"
    );

    let kinds = |table: &TableReport| {
        let audience = &table.audience;
        (audience.is_shared, audience.is_per_user, audience.is_scoped)
    };
    assert_eq!([conversations, messages].map(kinds), [(false, true, false); 2]);
    assert_eq!(
        [contacts, users].map(kinds),
        [(false, false, false), (true, false, false)]
    );

    // One points at conversations by a relation, and the other by a foreign key alone.
    let related = db
        .rules("inbox_members", "user_id")
        .columns(["id"])
        .relation("to", Relation::new(["inbox_id"], "conversations"));
    db.declare(
        desk::tables(&db)
            .table("related", related)
            .table("keyed", db.rules("messages", "account_id").columns(["id", "bdoy"])),
    );
    let report = db.database.schema().report(&[], &|_| true).await.unwrap();
    assert_eq!(
        report
            .warnings
            .iter()
            .map(|warning| &warning.text[..29])
            .collect::<Vec<_>>(),
        ["related points at conversatio", "keyed points at conversations"]
    );
    assert_eq!(
        report.flaws.to_string(),
        "tables.keyed.columns.1: messages has no column bdoy; did you mean `body`?"
    );
}

async fn the_rows_that_should_not_be_there_are_counted(mut db: Fixture) {
    desk::create(&mut db).await;
    db.sql("INSERT INTO users VALUES (10, 'Gus'); INSERT INTO inbox_members VALUES (4, 99, 7)")
        .await;
    let nobody = |table: &str| Finding::BelongsToNobody {
        table: table.into(),
        count: 1,
    };
    let crosses = |table: &str, relation: &str, count| Finding::CrossesTenants {
        table: table.into(),
        relation: relation.into(),
        count,
    };
    let found = db.database.schema().findings(&[]).await.unwrap();
    let expected = [
        nobody("messages"),
        nobody("inbox_members"),
        nobody("users"),
        crosses("conversations", "inbox", 1),
        crosses("conversations", "contact", 2),
        crosses("conversations", "assignee", 1),
    ];
    assert!(
        found.len() == expected.len() && expected.iter().all(|finding| found.contains(finding)),
        "{found:?}"
    );

    db.declare(Tables::default());
    let text = String::from;
    let table = db.table("conversations");
    let lookup = Lookup {
        name: text("box"),
        through: text("inbox_id"),
        table: db.table("inboxes"),
        key: text("id"),
        column: text("name"),
        tenant: LookupTenant::Column(text("account_id")),
    };
    let in_place = Select::new(&table, "account_id").lookup(lookup);
    assert_eq!(
        db.database.schema().findings(&[&in_place, &in_place]).await.unwrap(),
        [crosses(&table, "box", 1)]
    );
}

#[test]
fn a_table_is_per_user_if_a_parent_on_its_rule_s_path_is() {
    let to = |table: &str| Relation::new(["id"], table);
    let tables = |boxes: TableRules| {
        let docs = TableRules::new("tenant").visible(Rule::new().condition("tag.label", "x"));
        Tables::default()
            .table("docs", docs.relation("tag", to("tags")))
            .table(
                "tags",
                TableRules::new(Tenant::Via("box".into())).relation("box", to("boxes")),
            )
            .table("boxes", boxes)
    };
    let is_per_user = |boxes| tables(boxes).describe(&|_| true)[0].audience.is_per_user;
    assert!(is_per_user(
        TableRules::new("tenant").condition("owner", CallerField::Subject)
    ));
    assert!(!is_per_user(TableRules::new("tenant")));
}
