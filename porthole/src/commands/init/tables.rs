//! Writes a drafted table as an entry of `tables`.

use connector_db::{
    Tenant,
    draft::{DraftTable, Listed, Omission, Related, Standing},
};

use crate::yaml;

/// A doubtful table is all comment, after the reason.
pub(super) fn entry(table: &DraftTable) -> String {
    let Standing::Doubtful { reason, unusable } = &table.standing else {
        return declaration(table, "");
    };
    let choose = "uncomment the table, and then the one `tenant` that says whose a row is";
    let is_own = |name: &String| table.relations.iter().any(|relation| relation.name == *name);
    let comes_back = table
        .tenants
        .iter()
        .any(|way| matches!(way, Tenant::Via(name) if !is_own(name)));
    let also = if comes_back {
        ", and in the table that `via` names, the relation that leads here"
    } else {
        ""
    };
    let is_only_way = table.tenants.len() == 1 && unusable.is_empty();
    let advice = if is_only_way {
        format!("If this is right, uncomment it{also}.")
    } else if unusable.is_empty() {
        format!("To expose it, {choose}{also}.")
    } else {
        let other = unusable.join(" or ");
        format!("If {other} says whose a row is, what is below would leak. Only otherwise, {choose}.")
    };
    // Where there is a choice, each `tenant` stays a comment once the table is uncommented, so that one has to be chosen.
    let prefix = if is_only_way { "" } else { "# " };
    yaml::comment(&format!("{} is not exposed: {reason}. {advice}", table.name))
        + &yaml::prefixed("# ", &declaration(table, prefix))
}

/// `prefix` goes before each `tenant`.
fn declaration(table: &DraftTable, prefix: &str) -> String {
    let mut body = String::new();
    if let Some(name) = &table.stored_as {
        body += &format!("table: {}\n", yaml::text(name));
    }
    let description = table.table.comment.trim();
    if !description.is_empty() && !table.columns.is_empty() {
        body += &format!("description: {}\n", yaml::text(description));
    }
    for remark in &table.remarks {
        body += &yaml::comment(remark);
    }
    for way in &table.tenants {
        body += &format!("{prefix}tenant: {}\n", tenant(way));
    }
    if !table.kept_while.is_empty() {
        let conditions = table
            .kept_while
            .iter()
            .map(|(column, value)| format!("{}: {value}", yaml::scalar(column)));
        body += &yaml::map("where", conditions.collect());
    }
    body += &match table.columns.as_slice() {
        [] => yaml::comment("It has no columns, so it serves the rules of other tables and cannot be read."),
        columns => yaml::items("columns", columns.iter().map(column).collect()),
    };
    for (why, names) in &table.omitted {
        body += &omission(*why, names);
    }
    if !table.search.is_empty() {
        body += &yaml::list("search", &table.search);
    }
    body += &yaml::section("relations", &table.relations.iter().map(relation).collect::<String>());
    yaml::section(&yaml::scalar(&table.name), &body)
}

fn tenant(tenant: &Tenant) -> String {
    match tenant {
        Tenant::Column(column) if matches!(column.as_str(), "shared" | "placed") => format!("{{ column: {column} }}"),
        Tenant::Column(column) => yaml::text(column),
        Tenant::Via(relation) => format!("{{ via: {} }}", yaml::text(relation)),
        Tenant::SharedWithParent(relation) => format!("{{ via: {}, shared_with_parent: true }}", yaml::text(relation)),
        Tenant::Placed => "placed".into(),
        Tenant::Shared => "shared".into(),
        // A draft has no other kind, and without a value the config does not load.
        _ => String::new(),
    }
}

fn column(listed: &Listed) -> String {
    let mut keys = Vec::new();
    if let Some(characters) = listed.truncate {
        keys.push(format!("truncate: {characters}"));
    }
    let description = listed.column.comment.trim();
    if !description.is_empty() {
        keys.push(format!("description: {}", yaml::text(description)));
    }
    let name = listed.column.name.as_str();
    if keys.is_empty() {
        yaml::text(name)
    } else {
        format!("{}: {{ {} }}", yaml::scalar(name), keys.join(", "))
    }
}

fn omission(why: Omission, names: &[String]) -> String {
    let reason = match why {
        Omission::Secret => "they look like secrets",
        Omission::Json => "they hold JSON, which may have secrets in it",
        Omission::Document => "they seem to hold documents, which may have secrets in them",
        Omission::Binary => "they are binary",
        Omission::Vector => "they are vectors, which can outgrow a result",
        Omission::OfMember => "a row can be in several tenants, and these may be no business of theirs",
    };
    let mut text = yaml::comment(&format!("Columns left out, as {reason}: {}", names.join(", ")));
    if why == Omission::Json
        && let Some(name) = names.first()
    {
        let name = yaml::text(name);
        text +=
            &format!("# To show one value, add a column such as  plan: {{ json: {name}, at: /plan, type: text }}\n");
    }
    text
}

/// A relation that leads to a table which is a comment is a comment too.
fn relation(relation: &Related) -> String {
    let mut keys = vec![
        format!("through: {}", one_or_list(&relation.through)),
        format!("table: {}", yaml::text(&relation.table)),
    ];
    if !relation.key.is_empty() {
        keys.push(format!("key: {}", one_or_list(&relation.key)));
    }
    keys.push(format!("reverse: {}", yaml::text(&relation.reverse)));
    if relation.is_hidden {
        keys.push("hidden: true".into());
    }
    let prefix = if relation.is_sure { "" } else { "# " };
    format!("{prefix}{}: {{ {} }}\n", yaml::scalar(&relation.name), keys.join(", "))
}

fn one_or_list(names: &[String]) -> String {
    if let [name] = names {
        return yaml::text(name);
    }
    let names: Vec<_> = names.iter().map(|name| yaml::text(name)).collect();
    format!("[{}]", names.join(", "))
}
