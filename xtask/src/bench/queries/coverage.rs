//! Measures the share of public questions that one call of the query tool answers, with the config from `init`.
//!
//! The questions and their SQL are other people's and stay outside the project. `bench/queries/calls.jsonl` names each
//! by file and line, and holds either a `call` that a model wrote with the question and its SQL in view, or the `kind`
//! of question that no single call answers. A call that differs from its SQL may say `why`.

mod answer;
mod database;

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use serde_json::Value;
use xtask::{Outcome, read, root};

use self::{answer::Answer, database::Database};
use crate::bench::{backends::Bench, report::table};

/// Each database with the file that has its questions.
const SETS: [(&str, &str); 3] = [
    ("broker", "sql-eval.jsonl"),
    ("car_dealership", "sql-eval.jsonl"),
    ("chinook", "spider-chinook.jsonl"),
];

pub(in crate::bench) fn measure(bench: &Bench) -> Outcome {
    let data = data_folder()?;
    let calls = json_lines(&root().join("bench/queries/calls.jsonl"))?;
    let mut all = Vec::new();
    table(&[
        "Database",
        "Questions",
        "Answered in one call",
        "Share",
        "Answered, where the SQL finds nothing",
    ]);
    for (name, file) in SETS {
        let database = match name {
            "chinook" => Database::sqlite(bench, name, &data.join("chinook/Chinook_Sqlite.sql"))?,
            _ => Database::postgres(bench, name, &data.join(format!("questions/{name}.sql")))?,
        };
        let questions = questions(&data, name, file, &calls)?;
        let config = bench.folder().join(format!("{name}.yaml"));
        let results = ask(bench, &database, &config, &questions)?;
        print_share(&format!("{name} ({})", database.engine()), &results);
        all.extend(results);
    }
    print_share("All", &all);
    println!("\nThe calls are model-written, with the SQL in view. The config is the draft of `init`, unedited.");
    print_misses(&all);
    Ok(())
}

struct Question<'a> {
    /// The file and line.
    place: String,
    sql: String,
    /// Its line of `calls.jsonl`.
    stored: &'a Value,
}

enum Verdict {
    /// The call gave the SQL's answer. `empty` says that this answer has nothing in it, which proves little.
    Answered { empty: bool },
    /// No single call answers this kind of question.
    NoCall { kind: String },
    /// The call failed, or gave another answer than the SQL.
    Differs { place: String, how: String },
}

fn data_folder() -> Outcome<PathBuf> {
    let data = env::var_os("PORTHOLE_DATA").map_or_else(|| root().join("../shared/data"), PathBuf::from);
    for name in ["questions", "chinook"] {
        let folder = data.join(name);
        if !folder.is_dir() {
            let missing = folder.display();
            return Err(format!("{missing} is missing: set PORTHOLE_DATA to the folder that holds it").into());
        }
    }
    Ok(data)
}

/// The questions in `file` that are about `database`, each with its line of `calls`.
fn questions<'a>(data: &Path, database: &str, file: &str, calls: &'a [Value]) -> Outcome<Vec<Question<'a>>> {
    let mut questions = Vec::new();
    for (line, question) in (1_u64..).zip(json_lines(&data.join("questions").join(file))?) {
        if question["db"].as_str().is_some_and(|name| name != database) {
            continue;
        }
        let place = format!("{file}:{line}");
        let sql = question["sql"].as_str().ok_or_else(|| format!("{place} has no sql"))?;
        // sql-eval writes alternative answers with these characters. None of the questions chosen here has any.
        if sql.contains([';', '{']) {
            return Err(format!("{place} has alternatives in its SQL, which the comparison does not expand").into());
        }
        let stored = calls
            .iter()
            .find(|stored| stored["file"] == file && stored["line"] == line);
        let stored = stored.ok_or_else(|| format!("bench/queries/calls.jsonl has no line for {place}"))?;
        questions.push(Question {
            place,
            sql: sql.into(),
            stored,
        });
    }
    Ok(questions)
}

/// Runs each question's SQL while the database has one tenant. It then adds a second tenant, and makes the calls.
fn ask(bench: &Bench, database: &Database, config: &Path, questions: &[Question]) -> Outcome<Vec<Verdict>> {
    let mut answers = Vec::new();
    for question in questions {
        answers.push(Answer::of(database, &question.sql)?);
    }
    database.add_tenants()?;
    let init = ["init", "${DATABASE_URL}", "--tenant-column", "tenant_id", "--query"];
    read(porthole(bench, database, config).args(init))?;
    let mut verdicts = Vec::new();
    for (question, answer) in questions.iter().zip(&answers) {
        verdicts.push(judge(bench, database, config, question, answer)?);
    }
    Ok(verdicts)
}

fn judge(bench: &Bench, database: &Database, config: &Path, question: &Question, answer: &Answer) -> Outcome<Verdict> {
    let Question { place, stored, .. } = question;
    let Some(call) = stored.get("call") else {
        let kind = stored["kind"]
            .as_str()
            .ok_or_else(|| format!("{place} has neither a call nor a kind"))?;
        return Ok(Verdict::NoCall { kind: kind.into() });
    };
    let output = porthole(bench, database, config)
        .args(["call", "--tenant", "1", "query", &call.to_string()])
        .output()?;
    let difference = if output.status.success() {
        answer.difference(&serde_json::from_slice(&output.stdout)?)
    } else {
        Some(format!("the call failed: {}", error_text(output)))
    };
    let Some(mut how) = difference else {
        return Ok(Verdict::Answered {
            empty: answer.is_empty(),
        });
    };
    if let Some(why) = stored["why"].as_str() {
        how = format!("{how} ({why})");
    }
    Ok(Verdict::Differs {
        place: place.clone(),
        how,
    })
}

/// What a failed call printed, on one line and without its audit record.
fn error_text(output: Output) -> String {
    let printed = [output.stdout, output.stderr].concat();
    let printed = String::from_utf8_lossy(&printed);
    let is_audit_record = |line: &str| line.contains("\"request_id\"");
    let lines: Vec<&str> = printed.lines().filter(|line| !is_audit_record(line)).collect();
    lines.join(" ")
}

fn print_share(name: &str, verdicts: &[Verdict]) {
    let answered = verdicts
        .iter()
        .filter(|verdict| matches!(verdict, Verdict::Answered { .. }))
        .count();
    let empty = verdicts
        .iter()
        .filter(|verdict| matches!(verdict, Verdict::Answered { empty: true }))
        .count();
    let share = 100.0 * answered as f64 / verdicts.len() as f64;
    println!("| {name} | {} | {answered} | {share:.1}% | {empty} |", verdicts.len());
}

fn print_misses(verdicts: &[Verdict]) {
    let mut kinds = BTreeMap::<&str, usize>::new();
    let mut differing = Vec::new();
    for verdict in verdicts {
        match verdict {
            Verdict::Answered { .. } => {}
            Verdict::NoCall { kind } => *kinds.entry(kind).or_default() += 1,
            Verdict::Differs { place, how } => differing.push(format!("- {place}: {how}")),
        }
    }
    if !kinds.is_empty() {
        table(&["Kind that one call does not answer", "Questions"]);
        for (kind, count) in kinds {
            println!("| {kind} | {count} |");
        }
    }
    if !differing.is_empty() {
        println!(
            "\nCalls that differ from their SQL, and count as not answered:\n\n{}",
            differing.join("\n")
        );
    }
}

fn porthole(bench: &Bench, database: &Database, config: &Path) -> Command {
    let mut command = Command::new(&bench.binary);
    command.arg("--config").arg(config).env("DATABASE_URL", database.url());
    command
}

fn json_lines(file: &Path) -> Outcome<Vec<Value>> {
    let text = fs::read_to_string(file).map_err(|error| format!("{}: {error}", file.display()))?;
    let mut values = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let value = serde_json::from_str(line).map_err(|error| format!("{}:{number}: {error}", file.display()))?;
        values.push(value);
    }
    Ok(values)
}
