//! What the program can say about itself: the job's JSON Schema, shell completions and the man page.

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use highwater_core::job::JobFile;
use serde_json::json;

use super::args::Arguments;
use super::{Failure, print};

pub(super) fn schema() -> Result<(), Failure> {
    print::say(&format!("{:#}", schemars::schema_for!(JobFile).as_value()));
    Ok(())
}

pub(super) fn completions(shell: Shell, as_json: bool) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "highwater", &mut script);
    show(&String::from_utf8_lossy(&script), as_json);
    Ok(())
}

pub(super) fn man(as_json: bool) -> Result<(), Failure> {
    let page = man_page(Arguments::command().disable_help_subcommand(true));
    show(&page.map_err(|error| Failure::Run(format!("cannot write the man page: {error}")))?, as_json);
    Ok(())
}

/// One page, with a section for each command in place of references to pages that nobody has installed.
fn man_page(mut program: Command) -> std::io::Result<String> {
    program.build();
    let (man, mut page) = (Man::new(program.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    for command in program.get_subcommands() {
        let (man, mut parts) = (Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut parts)?;
        man.render_description_section(&mut parts)?;
        man.render_options_section(&mut parts)?;
        let parts = String::from_utf8_lossy(&parts);
        let body: Vec<_> = parts.lines().map(|line| if line.starts_with(".SH") { ".PP" } else { line }).collect();
        page.extend(format!(".SH \"HIGHWATER {}\"\n{}\n", command.get_name().to_uppercase(), body.join("\n")).bytes());
    }
    man.render_extra_section(&mut page)?;
    Ok(String::from_utf8_lossy(&page).replace(".SH EXTRA", ".SH \"EXIT STATUS\""))
}

fn show(text: &str, as_json: bool) {
    if as_json { print::json(&json!({ "text": text })) } else { print::say(text.trim_end()) }
}
