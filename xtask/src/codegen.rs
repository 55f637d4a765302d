//! Writes and checks the files that are made from others: the API's OpenAPI document and TypeScript types, the config's
//! schema, and the console's copy of Preact.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::NamedTempFile;
use xtask::{Outcome, cargo, install, read, root, run};

/// What one file should hold.
struct Generated {
    /// Its path in the workspace.
    name: &'static str,
    text: String,
}

/// Writes the files.
pub(crate) fn write() -> Outcome {
    for file in generate()? {
        fs::write(root().join(file.name), file.text)?;
    }
    Ok(())
}

/// Fails if a file is not what [`write`] would make it.
pub(crate) fn check() -> Outcome {
    compare(&root(), &generate()?)
}

fn generate() -> Outcome<[Generated; 4]> {
    // With the examples, dependencies have the features that they have in tests, and are not built a second time.
    run(&mut cargo("build --locked --workspace --bins --examples"))?;
    let porthole = target_folder()?.join("debug/porthole");
    let schema = |of| read(Command::new(&porthole).args(["schema", of]));
    let api = schema("api")?;
    let types = typescript_types(&api)?;
    Ok([
        Generated {
            name: "generated/openapi.json",
            text: api,
        },
        Generated {
            name: "generated/api.ts",
            text: types,
        },
        Generated {
            name: "generated/porthole.schema.json",
            text: schema("config")?,
        },
        Generated {
            name: "porthole/console/vendor/preact.js",
            text: preact()?,
        },
    ])
}

/// The module of the version that `interop/package.json` pins, after its licence, which so travels in the binary.
fn preact() -> Outcome<String> {
    let package = install::node_modules("interop")?.join("preact");
    let licence = fs::read_to_string(package.join("LICENSE"))?;
    let module = fs::read_to_string(package.join("dist/preact.mjs"))?;
    let (code, _) = module.split_once("//# sourceMappingURL").unwrap_or((&module, ""));
    Ok(format!(
        "/*! Preact, copied by `cargo xtask codegen`.\n\n{licence}*/\n{code}"
    ))
}

fn target_folder() -> Outcome<PathBuf> {
    let metadata: Value = read(&mut cargo("metadata --no-deps --format-version 1"))?.parse()?;
    let folder = metadata["target_directory"].as_str();
    Ok(folder.ok_or("cargo names no target folder")?.into())
}

fn typescript_types(openapi: &str) -> Outcome<String> {
    let document = NamedTempFile::with_suffix(".json")?;
    fs::write(&document, openapi)?;
    let generator = install::node_modules("interop")?.join(".bin/openapi-typescript");
    read(install::with_node(generator)?.arg(document.path()))
}

fn compare(folder: &Path, files: &[Generated]) -> Outcome {
    let mut stale = Vec::new();
    for file in files {
        let is_current = fs::read_to_string(folder.join(file.name)).is_ok_and(|text| text == file.text);
        if !is_current {
            stale.push(file.name);
        }
    }
    if stale.is_empty() {
        return Ok(());
    }
    let stale = stale.join(", ");
    Err(format!("out of date: {stale}; run `cargo xtask codegen` and commit the result").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drift_names_the_files_and_the_command() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("same"), "new").unwrap();
        fs::write(folder.path().join("edited"), "old").unwrap();
        let files = ["same", "edited", "missing"].map(|name| Generated {
            name,
            text: "new".to_owned(),
        });
        assert!(compare(folder.path(), &files[..1]).is_ok());
        assert_eq!(
            compare(folder.path(), &files).unwrap_err().to_string(),
            "out of date: edited, missing; run `cargo xtask codegen` and commit the result"
        );
    }
}
