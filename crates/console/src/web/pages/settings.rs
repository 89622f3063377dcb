//! A table's settings as a form.

use axum::extract::{self, Path, RawQuery, State};
use axum::response::{IntoResponse, Redirect, Response};
use highwater_core::job::Mode;
use maud::{Html, html};

use super::{Page, Tab, alert, link, plan, table_page};
use crate::edit::{AS_WRITTEN, Form, Review};
use crate::web::{Shared, blocking};
use crate::{Console, Problem};

type Choices<'a> = &'a [(&'a str, &'a str)];

const MODES: Choices = &[
    ("mirror", "mirror: keep it equal to the source, with no cursor"),
    ("full", "full: replace it on every run"),
    ("append", "append: add new rows, and never change one"),
    ("merge", "merge: insert new rows, and update changed ones"),
    ("window", "window: replace a recent stretch"),
];
const WINDOWS: Choices = &[
    ("behind_max", "Back from the highest value (refresh period)"),
    ("current", "The current period"),
    ("exact", "Back from now"),
    ("full", "Back from now, in whole periods"),
];
const SINCE: Choices = &[("", "The highest value in the target"), ("last_run", "The start of the last run")];
const OLDER: Choices = &[("", "Stay"), ("false", "Are removed")];
const DELETES: Choices = &[
    ("", "Stay in the target"),
    ("missing", "Are found by comparing keys"),
    ("flag", "Are marked by a column"),
    (AS_WRITTEN, "Are found by the job file's SQL"),
];

pub async fn show(
    State(console): Shared,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Page, Problem> {
    blocking(move || {
        let form = Form::of(&console.table(&name)?.1.settings);
        page(&console, &name, &form, &console.review(&name, &form)?, query.as_deref() == Some("saved"))
    })
    .await
}

pub async fn submit(
    State(console): Shared,
    Path(name): Path<String>,
    extract::Form(fields): extract::Form<Vec<(String, String)>>,
) -> Result<Response, Problem> {
    blocking(move || {
        let form = Form(fields);
        let unsaved = if form.get("intent") == "save" {
            console.save(&name, &form)?
        } else {
            Some(console.review(&name, &form)?)
        };
        Ok(match unsaved {
            Some(review) => page(&console, &name, &form, &review, false)?.into_response(),
            None => Redirect::to(&format!("{}?saved", link(&name, Tab::Settings))).into_response(),
        })
    })
    .await
}

fn page(console: &Console, name: &str, form: &Form, review: &Review, is_saved: bool) -> Result<Page, Problem> {
    let board = console.board();
    let settings = &board.entry(name)?.table.settings;
    let has_delete_sql = settings.deletes.as_ref().is_some_and(|deletes| deletes.sql().is_some());
    let deletes = &DELETES[..DELETES.len() - usize::from(!has_delete_sql)];
    let content = html! {
        form #settings .pair method="post" action=(link(name, Tab::Settings)) {
            section.card {
                (field("mode", "Mode", select(form, "mode", MODES)))
                @if settings.query.is_none() && settings.command.is_none() && settings.procedure.is_none() {
                    (field("from", "Source table", html! {
                        input #from name="from" list="sources" value=(form.get("from")) placeholder=(name);
                        datalist #sources { @for table in &review.tables { option value=(table) {} } }
                    }))
                }
                (columns(form, review, "cursor", "Cursor", "The column that grows as rows arrive or change."))
                (columns(form, review, "key", "Key", "Tells rows apart. With none, the source's primary key."))
                (field("window", "Window", select(form, "window", WINDOWS)))
                (labelled("window", "window_size", "Its size", text(form, "window_size", "8 days, 500, or month for the current period")))
                (field("keep_older", "Rows before the window", select(form, "keep_older", OLDER)))
                (field("since", "Resume from", select(form, "since", SINCE)))
                (field("lookback", "Look further back by", text(form, "lookback", "3 days, or a number")))
                (field("deletes", "Rows deleted in the source", select(form, "deletes", deletes)))
                div #flagged {
                    @let names: Vec<_> = offered(form, review, "flag").into_iter().map(|(name, _)| (name, name)).collect();
                    (labelled("deletes", "flag", "The column that marks them", select(form, "flag", &names)))
                }
                fieldset.field {
                    legend { "Indexes to copy" }
                    @for kind in ["clustered", "secondary"] { (checkbox(form, "indexes", kind, None)) }
                }
                button name="intent" value="review" { "Review" }
            }
            div #preview aria-live="polite" {
                input type="hidden" name="edition" value=(board.edition);
                @if is_saved { p.notice.good { "Saved. The next run uses these settings." } }
                @if let Some(problem) = &review.problem { (alert(problem)) }
                @if let Some(plan) = &review.plan { (plan::next_run(plan)) }
                @if !review.differences.is_empty() { (differences(review)) }
            }
        }
    };
    table_page(&board, name, Tab::Settings, content)
}

fn differences(review: &Review) -> Html {
    html! {
        section.card {
            h2 { "Changes to the job file" }
            pre.difference {
                @for change in &review.differences {
                    @if let Some(old) = &change.old { del { "- " (change.key) ": " (old) } }
                    @if let Some(new) = &change.new { ins { "+ " (change.key) ": " (new) } }
                }
            }
            @if review.differences.iter().any(|change| change.key == "from") {
                p.notice.warn { "A table that was loaded from another source needs a full refresh, with the new source accepted." }
            }
            button #save .primary name="intent" value="save" disabled[review.problem.is_some()] { "Save" }
        }
    }
}

/// The script shows a control only in the modes in which its key counts.
fn modes(key: &str) -> String {
    highwater_core::job::Settings::modes_of(key).iter().copied().map(Mode::name).collect::<Vec<_>>().join(" ")
}

fn field(key: &str, title: &str, control: Html) -> Html {
    labelled(key, key, title, control)
}

fn labelled(key: &str, id: &str, title: &str, control: Html) -> Html {
    html! { div.field data-modes=(modes(key)) { label for=(id) { (title) } (control) } }
}

fn text(form: &Form, name: &str, hint: &str) -> Html {
    html! { input id=(name) name=(name) value=(form.get(name)) placeholder=(hint); }
}

fn select(form: &Form, name: &str, choices: Choices) -> Html {
    html! {
        select id=(name) name=(name) {
            @for (value, words) in choices { option value=(value) selected[form.get(name) == *value] { (words) } }
        }
    }
}

fn checkbox(form: &Form, name: &str, value: &str, note: Option<&str>) -> Html {
    html! {
        label.choice {
            input type="checkbox" name=(name) value=(value) checked[form.all(name).contains(&value)];
            (value)
            @if let Some(note) = note { small.quiet { (note) } }
        }
    }
}

/// The source's columns with their types, and any other name that the setting has now.
fn offered<'a>(form: &'a Form, review: &'a Review, name: &str) -> Vec<(&'a str, Option<String>)> {
    let known = review.columns.iter().map(|column| (column.name.as_str(), Some(column.ty.to_string())));
    let others = form.all(name).into_iter().filter(|name| review.columns.iter().all(|column| column.name != *name));
    known.chain(others.map(|name| (name, None))).collect()
}

fn columns(form: &Form, review: &Review, key: &str, title: &str, hint: &str) -> Html {
    html! {
        fieldset.field data-modes=(modes(key)) {
            legend { (title) " " small.quiet { (hint) } }
            @for (name, ty) in offered(form, review, key) { (checkbox(form, key, name, ty.as_deref())) }
        }
    }
}
