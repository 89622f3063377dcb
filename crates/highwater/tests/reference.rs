//! Keeps the tables in `docs/job.md` equal to the job's types. `HIGHWATER_UPDATE_DOCS=1` rewrites them.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::path::Path;

use highwater_core::job::JobFile;
use serde_json::Value;

const MARK: &str = "<!-- The rest is generated from the job's types. -->\n";

/// How a value of the schema is written.
fn form(schema: &Value, root: &Value) -> String {
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        return match name {
            "Span" => "span".to_owned(),
            "Amount" => "span or number".to_owned(),
            "Allowance" => "count or percentage".to_owned(),
            "List" => "one or a list".to_owned(),
            "Settings" => "settings".to_owned(),
            "CheckSetting" => "checks".to_owned(),
            "Unit" => "unit".to_owned(),
            _ => form(&root["$defs"][name], root),
        };
    }
    let choices = ["oneOf", "anyOf", "enum"].iter().find_map(|key| schema[key].as_array());
    if let Some(choices) = choices {
        let forms: Vec<_> = choices.iter().map(|choice| form(choice, root)).filter(|form| form != "null").collect();
        return forms.join(", ");
    }
    if let Some(word) = schema.as_str().or(schema["const"].as_str()) {
        return format!("`{word}`");
    }
    if let Some(fields) = schema["properties"].as_object() {
        return format!(
            "`{{{}}}`",
            fields
                .iter()
                .map(|(key, field)| format!("{key}: {}", form(field, root).replace('`', "")))
                .collect::<Vec<_>>()
                .join(", ")
        );
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()).unwrap() {
        "array" => format!("list of {}", form(&schema["items"], root)),
        "object" => "mapping".to_owned(),
        "string" => "text".to_owned(),
        "integer" => "number".to_owned(),
        other => other.to_owned(),
    }
}

fn section(title: &str, schema: &Value, root: &Value) -> String {
    let row = |(key, field): (&String, &Value)| {
        format!("| `{key}` | {} | {} |\n", form(field, root), field["description"].as_str().unwrap().replace('\n', " "))
    };
    format!(
        "\n## {title}\n\n| Key | Value | Meaning |\n|---|---|---|\n{}",
        schema["properties"].as_object().unwrap().iter().map(row).collect::<String>()
    )
}

#[test]
fn the_job_reference_is_up_to_date() {
    let root = schemars::schema_for!(JobFile).to_value();
    let sections = [
        ("The job's keys", &root),
        ("A table's keys", &root["$defs"]["Settings"]),
        ("A check's keys", &root["$defs"]["CheckSetting"]),
    ];
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/job.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let wanted = page.split_once(MARK).unwrap().0.to_owned()
        + MARK
        + &sections.map(|(title, schema)| section(title, schema, &root)).concat();
    if std::env::var_os("HIGHWATER_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &wanted).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).unwrap() == wanted,
        "run `HIGHWATER_UPDATE_DOCS=1 cargo test --test reference`"
    );
}
