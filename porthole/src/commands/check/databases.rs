//! The part of `check` that compares the config with its live databases.

use connector_core::{Error, Flaws};
use connector_db::{Schema, Select};
use futures_util::future::join_all;

use super::outcome::{Of, Outcome};
use crate::{
    config::{self, Config},
    review::Review,
    sources::{Loaded, Loader},
};

/// Whether the rows of all tenants are checked too, as `--data` asks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rows {
    Read,
    NotRead,
}

pub(super) async fn check(loaded: &Loaded, rows: Rows, flaws: &mut Flaws, outcome: &mut Outcome) {
    let mut databases = Vec::new();
    for (name, loader) in &loaded.loaders {
        databases.push(Database {
            config: &loaded.config,
            name,
            schema: loader.database.schema(),
            loader,
        });
    }
    let attempts = databases
        .iter()
        .map(|database| database.loader.make_all(&database.schema));
    let attempts = join_all(attempts).await;
    for (database, attempt) in databases.iter().zip(attempts) {
        let path = format!("sources.{}.database", database.name);
        if let Err(error) = attempt {
            flaws.add(&path, format!("the database cannot be reached: {}", error.detail()));
        } else if let Err(error) = database.review(rows, flaws, outcome).await {
            flaws.add(&path, error.detail());
        }
    }
}

/// One database source.
struct Database<'a> {
    config: &'a Config,
    name: &'a str,
    schema: Schema,
    loader: &'a Loader,
}

impl Database<'_> {
    /// Reviews a database whose tools have been made once.
    async fn review(&self, rows: Rows, flaws: &mut Flaws, outcome: &mut Outcome) -> Result<(), Error> {
        let misfits = self.loader.misfits();
        for wanted in &self.loader.wanted {
            if let Some(why) = misfits.get(&wanted.name) {
                outcome.add_errors(why);
            }
        }
        let review = Review::of(self.config, self.name, self.loader, &self.schema).await?;
        flaws.add_below(&format!("sources.{}", self.name), review.flaws);
        for table in review.tables {
            outcome.tables.push(Of::new(self.name, table));
        }
        for remark in review.remarks {
            outcome.warn(self.name, remark.text);
        }
        if review.all_fits && rows == Rows::Read {
            self.review_rows(&self.loader.selects(), outcome).await?;
        }
        Ok(())
    }

    async fn review_rows(&self, selects: &[&Select], outcome: &mut Outcome) -> Result<(), Error> {
        if let Some(config::Source::Database(source)) = self.config.sources.get(self.name)
            && let Some(placement) = &source.placement
            && (placement.schema.is_some() || placement.database.is_some())
        {
            outcome.sampled.push(self.name.into());
        }
        let findings = self.schema.findings(selects).await?;
        for finding in &findings {
            outcome.warn(self.name, finding);
        }
        let findings = findings.into_iter().map(|finding| Of::new(self.name, finding));
        outcome.findings.get_or_insert_default().extend(findings);
        Ok(())
    }
}
