//! Reviews one database source against its live schema, for `check` and for the console.

use connector_core::{Error, Flaws};
use connector_db::{Schema, TableReport, Warning};

use crate::{
    config::{self, Config},
    sources::Loader,
};

/// What has been found of one source.
#[derive(Default)]
pub(crate) struct Review {
    pub(crate) tables: Vec<TableReport>,
    pub(crate) remarks: Vec<Remark>,
    /// What does not fit the schema, keyed by its path below the source.
    pub(crate) flaws: Flaws,
    /// Whether the tables and the tools fit the schema. If not, there is no advice on them.
    pub(crate) all_fits: bool,
}

/// One warning.
#[derive(PartialEq)]
pub(crate) struct Remark {
    /// The table that it is about, unless it is about the whole source.
    pub(crate) table: Option<String>,
    pub(crate) text: String,
}

impl From<Warning> for Remark {
    fn from(warning: Warning) -> Self {
        Self {
            table: Some(warning.table),
            text: warning.text,
        }
    }
}

impl Review {
    /// Reviews the source of this name, whose tools have been made once.
    pub(crate) async fn of(config: &Config, name: &str, loader: &Loader, schema: &Schema) -> Result<Self, Error> {
        let report = schema
            .report(&loader.selects(), &|text| config.spells_out(text))
            .await?;
        let mut review = Self {
            tables: report.tables,
            remarks: Vec::new(),
            all_fits: loader.misfits().is_empty() && report.flaws.is_empty(),
            flaws: report.flaws,
        };
        review.warn_of_passed_guards(config, loader);
        review.warn_of_all(report.warnings);
        if review.all_fits {
            review.advise_on_tools(loader, schema).await?;
            review.warn_if_writable(name, loader, schema).await?;
        }
        Ok(review)
    }

    fn warn(&mut self, remark: Remark) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    fn warn_of_all(&mut self, warnings: Vec<Warning>) {
        for warning in warnings {
            self.warn(warning.into());
        }
    }

    /// Warns where a fixed tool guards a table, and a query tool reads it without that guard.
    fn warn_of_passed_guards(&mut self, config: &Config, loader: &Loader) {
        let scopes = |tool: &str| config.tools.get(tool).map(config::Tool::scopes).unwrap_or_default();
        let tables = loader.database.tables();
        for asker in &loader.wanted {
            let Some(query) = asker.read.query() else { continue };
            for fixed in &loader.wanted {
                let Some(select) = fixed.read.select() else { continue };
                for guard in tables.guards_passed_by((query, scopes(&asker.name)), (select, scopes(&fixed.name))) {
                    let text = format!(
                        "{fixed} guards {guard}, and {asker} reads that table without it. Move the guard to the table's \
                         `scopes` or `visible`, or leave the table out of {asker}",
                        fixed = fixed.name,
                        asker = asker.name,
                    );
                    self.warn(Remark {
                        table: Some(guard.table),
                        text,
                    });
                }
            }
        }
    }

    async fn advise_on_tools(&mut self, loader: &Loader, schema: &Schema) -> Result<(), Error> {
        for select in loader.selects() {
            self.warn_of_all(schema.advice(select).await?);
        }
        for query in loader.wanted.iter().filter_map(|wanted| wanted.read.query()) {
            let report = schema.query_report(query).await?;
            for (_, found) in report.losses {
                self.flaws.extend(found);
            }
            self.warn_of_all(report.advice);
        }
        Ok(())
    }

    async fn warn_if_writable(&mut self, name: &str, loader: &Loader, schema: &Schema) -> Result<(), Error> {
        let account = format!("porthole_{name}");
        if let Some(sql) = schema.reader_sql(&loader.selects(), &account).await? {
            let text = format!(
                "the account can write. Create one that can only read, with a new password in single quotes for {}, \
                 and put it in the URL:\n{sql}",
                Schema::PASSWORD_PLACEHOLDER
            );
            self.warn(Remark { table: None, text });
        }
        Ok(())
    }
}
