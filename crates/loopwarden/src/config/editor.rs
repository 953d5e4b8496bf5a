//! Generates config.schema.json from the types and the doc comments of their keys.

mod core_types;

use std::path::Path;
use std::{env, fs};

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, json_schema};
use serde_json::{Value, json};

pub use self::core_types::{AgentTable, OnBroken, OnOverage, Order, Rung, Severity};
use super::Config;
use super::value::{HourRanges, Label};
use crate::sys::command::CommandLine;

/// Gives a schema to a type that has its own `Deserialize`.
macro_rules! shape {
    ($name:ty, $shape:expr) => {
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $shape
            }
        }
    };
}
pub(super) use shape;

shape!(HourRanges, json_schema!({ "type": ["string", "array"], "items": { "type": "string" }, "minItems": 1 }));
shape!(Label, json_schema!({ "type": ["string", "integer"] }));
shape!(CommandLine, json_schema!({ "type": ["string", "array"], "items": { "type": "string" }, "minItems": 1 }));

/// TOML has no null, and what is left out has no default that a schema could state.
fn remove_nulls(schema: &mut Schema) {
    schema.remove("default");
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
    }
}

fn generate() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(remove_nulls));
    let mut schema = settings.into_generator().into_root_schema_for::<Config>().to_value();
    schema["title"] = json!("loopwarden.toml");
    // The doc comment of a type is for those who read the code.
    for definition in schema["definitions"].as_object_mut().unwrap().values_mut() {
        definition.as_object_mut().unwrap().remove("description");
    }
    // `schemars` leaves out aliases.
    let channel = &mut schema["definitions"]["NotifyKeys"]["properties"];
    channel["base_url"] = channel["url"].clone();
    schema
}

#[test]
fn the_checked_in_schema_is_current() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("config.schema.json");
    let text = serde_json::to_string_pretty(&generate()).unwrap() + "\n";
    if env::var_os("UPDATE").is_some() {
        fs::write(&file, &text).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == text, "config.schema.json is stale; run this test with UPDATE=1");
}

#[test]
fn every_key_has_a_description() {
    let schema = generate();
    let tables = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    for (key, shape) in tables.filter_map(|table| table["properties"].as_object()).flatten() {
        assert!(shape["description"].is_string(), "`{key}` has no doc comment");
    }
}

/// The first cell of each row under a heading of the manual.
fn key_cells<'a>(manual: &'a str, heading: &str) -> Vec<&'a str> {
    let section = manual.split("\n## ").find(|section| section.starts_with(heading));
    let section = section.unwrap_or_else(|| panic!("docs/config.md has no section {heading}"));
    section.lines().filter_map(|line| line.split('|').nth(1)).collect()
}

/// Tasks, lanes, drift and profiles have their own pages.
#[test]
fn the_manual_names_every_key() {
    let manual = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/config.md")).unwrap();
    let schema = generate();
    let definitions = &schema["definitions"];
    let tables = [
        (&schema, "Top level"),
        (&definitions["DiskTable"], "`[disk]`"),
        (&definitions["MemoryTable"], "`[memory]`"),
        (&definitions["LoopTable"], "`[loop.NAME]`"),
        (&definitions["SelectorTable"], "`[selector]`"),
        (&definitions["ClaimsTable"], "`[claims]`"),
        (&definitions["NotifyKeys"], "`[[notify]]`"),
    ];
    for (table, heading) in tables {
        let cells = key_cells(&manual, heading);
        let has_row = |key: &str| cells.iter().any(|cell| cell.contains(&format!("`{key}`")));
        for key in table["properties"].as_object().unwrap().keys() {
            // One row stands for all three spellings of a secret.
            let secret = key.trim_end_matches("_env").trim_end_matches("_file");
            assert!(has_row(key) || has_row(secret), "docs/config.md has no row for `{key}` in {heading}");
        }
    }
}
