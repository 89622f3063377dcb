//! Times Highwater and a peer on the same work, turn by turn, and checks what each did.

mod console;
mod databases;
mod delta;
mod files;
mod interfaces;
mod lab;
mod mysql;
mod odbc;
pub mod peers;
mod qvd;
mod race;
mod scale;
mod shapes;
mod solr;
mod strategies;
mod text;

use lab::Lab;
use race::Outcome;
use shapes::{ENDS, SHAPES};

#[derive(clap::Args)]
pub struct Options {
    /// The workloads and shapes to run, or `shapes` for all of those. Default: every workload
    workloads: Vec<String>,
    /// The rows in the table
    #[arg(long, default_value_t = 1_000_000)]
    rows: u64,
    /// The turns that each side gets. The median counts
    #[arg(long, default_value_t = 3)]
    turns: usize,
    /// The kinds of end that shapes are loaded into and out of
    #[arg(long, value_delimiter = ',', value_parser = ENDS, default_values = ENDS)]
    ends: Vec<String>,
}

type Workload = fn(&Lab) -> Vec<Outcome>;

/// Those that leave the table as it was made come first.
const WORKLOADS: &[(&str, Workload)] = &[
    ("full", databases::full),
    ("parts", scale::parts),
    ("verify", databases::verify),
    ("mysql", mysql::from_mariadb),
    ("sqlite", files::sqlite),
    ("parquet", files::parquet),
    ("csv", text::csv),
    ("broken", strategies::broken),
    ("merge", databases::merge_and_idle),
    ("mirror", databases::mirror),
    ("into-mysql", mysql::into_mariadb),
    ("delta", delta::merge),
    ("delta-scale", delta::scale),
    ("follow", text::follow),
    ("odbc", odbc::odbc),
    ("qvd", qvd::merge),
    ("window", strategies::window),
    ("delta-query", strategies::delta),
    ("missing", strategies::missing),
    ("checks", strategies::checks),
    ("solr", solr::crawl),
    ("solr-delta", solr::delta),
    ("interfaces", interfaces::modes),
    ("pages", console::pages),
    ("killed", scale::killed),
    ("spark", scale::spark),
];

/// Returns whether the workloads' names were right. A missed goal is reported, and no failure.
pub fn run(options: &Options) -> bool {
    let shape_names = SHAPES.iter().map(|shape| shape.name).chain(["shapes"]);
    let names: Vec<_> = WORKLOADS.iter().map(|(name, _)| *name).chain(shape_names).collect();
    if let Some(unknown) = options.workloads.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("there is no workload `{unknown}`. Choose from: {}", names.join(", "));
        return false;
    }
    let is_named = |name: &str| options.workloads.iter().any(|wanted| wanted == name);
    let workloads: Vec<_> =
        WORKLOADS.iter().filter(|(name, _)| options.workloads.is_empty() || is_named(name)).collect();
    let shapes: Vec<_> = SHAPES.iter().filter(|shape| is_named("shapes") || is_named(shape.name)).collect();
    let lab = Lab::new(options.rows, options.turns);
    if !workloads.is_empty() {
        println!("{}", Outcome::HEADING);
        workloads.iter().flat_map(|(_, workload)| workload(&lab)).for_each(|outcome| println!("{outcome}"));
    }
    if !shapes.is_empty() {
        println!("\n{}", shapes::HEADING);
        shapes.iter().for_each(|shape| shapes::run(&lab, shape, &options.ends));
    }
    true
}
