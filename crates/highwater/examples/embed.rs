//! Loads a job from inside another program, with progress, and then verifies it.
//!
//! ```sh
//! highwater demo
//! cargo run --example embed highwater-demo/highwater.yaml
//! ```

use highwater::{Event, Goal, Pipeline, Request, TableReport};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::env::args().nth(1).unwrap_or_else(|| "highwater.yaml".to_owned());
    let pipeline = Pipeline::from_file(file.as_ref())?;
    let observer = |event: Event| {
        if let Event::Finished(report) = event {
            println!("{}: {:?}, {} rows read", report.table, report.status, report.counts.read);
        }
    };

    let engine = pipeline.engine(Request::default(), &observer);
    let tables = engine.tables()?;
    for plan in tables.iter().map(|table| engine.plan(table)) {
        println!("{} resumes at {}", plan.table, plan.resume_point.as_deref().unwrap_or("the start"));
    }
    let loaded = engine.run(&tables);
    engine.notify(&loaded)?;

    let verified = pipeline.engine(Request { goal: Goal::Verify, ..Request::default() }, &|_| {}).run(&tables);
    match loaded.iter().chain(&verified).all(TableReport::is_success) {
        true => Ok(()),
        false => Err("a table failed, or differs from its source".into()),
    }
}
