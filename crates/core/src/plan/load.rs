//! The plan for a table whose rows come from the source.

use super::division::Division;
use super::keys::Keys;
use super::layout::Layout;
use super::resume::Resume;
use super::shape::Shape;
use super::steps::Reads;
use super::{
    Context, DeleteGuard, Described, Goal, Missing, Plan, Presumption, Progress, Reach, Refusal, Sequel, Step,
    Tolerance, checks, guard, progress,
};
use crate::change::{Alteration, Build, Change, Definition, ErrorTable, Feed, Field, OnMatch};
use crate::data::{Column, Type, Value};
use crate::filter::{Filter, value_of};
use crate::job::{Deletes, List, Mode, NewColumns, OnError};
use crate::reading::RANK_COLUMN;
use crate::source::{Selection, SourceTable};
use crate::state::SourceId;
use crate::variable::{Variable, Variables};

pub(super) fn plan(context: &Context, described: &Described) -> Result<Plan, Refusal> {
    let (settings, source) = (&context.job.settings, &described.table);
    guard::check_ownership(context, source)?;
    let shape = Shape::of(settings, source)?;
    check_variables(context, &shape)?;
    let ty = if shape.cursor_type == Type::Unknown && !shape.cursor.is_empty() {
        context.remembered_cursor_type()
    } else {
        shape.cursor_type
    };
    let mut resume = Resume::find(context, ty)?;
    let (mut change, mut warnings) = change(context, source, &shape)?;
    let mut unfilled = unfilled_columns(context, &change);
    // A document is only ever written whole.
    if context.documents().is_some() && !std::mem::take(&mut unfilled).is_empty() {
        let reasons = vec!["there are new columns: everything is read once".to_owned()];
        resume = Resume { base: Default::default(), value: None, last_run: None, reasons, ..resume };
    }
    change.variables = target_variables(context, &resume, change.version.clone(), ty);

    let followed = described.followed.as_ref();
    change.all_new = followed.is_some_and(|followed| followed.is_partial);
    warnings.extend(followed.iter().flat_map(|followed| followed.warnings.clone()));

    let rank = shape.rank.as_ref().filter(|_| change.ranked);
    let new = Selection {
        columns: change
            .fields
            .iter()
            .filter_map(|field| field.source())
            .chain(&shape.flag)
            .chain(rank)
            .cloned()
            .collect(),
        filter: Filter {
            range: resume.range(context, &shape.cursor, ty),
            sql: settings.condition.iter().cloned().collect(),
            ..Filter::default()
        },
        ..Selection::of(context.job.origin.clone(), source, resume.variables(context, Column::names(&shape.cursor), ty))
    };
    let reads = Reads { context, described, change: &change, new: new.clone(), window: resume.window.clone() };
    let (steps, everything) = (reads.steps()?, reads.all());
    let source_version =
        described.versions.as_ref().filter(|_| reads.leaves_equal()).map(|(source, _)| source.version.clone());

    let mut progress = Progress::new(context, &change, Some(SourceId::of(source)));
    let refiltered = progress.stream.row_choice != progress::row_choice_hash(settings);
    if refiltered && !progress.stream.row_choice.is_empty() && new.variables.last_value.is_some() {
        warnings.push("the query or `where` has changed, and rows before the resume point are not read again. `--full-refresh` reads them".to_owned());
    }
    for column in shape.cursor.iter().filter(|column| source.out_of_order.contains(&column.name)) {
        let name = &column.name;
        warnings.push(format!(
            "the sequence behind `{name}` hands out values out of order, so rows can be missed. Set its CACHE to 1"
        ));
    }
    let mut plan = Plan {
        steps,
        flag: shape.flag.clone(),
        tolerance: match (settings.on_error(), settings.max_errors) {
            (OnError::Fail, _) => Tolerance::None,
            (_, limit) => limit.map_or(Tolerance::Any, Tolerance::UpTo),
        },
        guard: DeleteGuard::of(context),
        sequel: None,
        division: None,
        presumption: Presumption::None,
        resume_point: value_of(&resume.start(context, ty)).cloned().filter(|_| context.request.goal == Goal::Load),
        reasons: resume.reasons.clone(),
        warnings,
        progress: progress.clone(),
        change,
    };
    // Lines that were read earlier had no values for a new column.
    if !unfilled.is_empty() && !plan.change.all_new {
        return Ok(fill(plan, unfilled, everything));
    }
    let moves_bookmark =
        context.request.goal == Goal::Load || (context.request.goal == Goal::Repair && settings.mode() == Mode::Append);
    progress.bookmark = followed.filter(|_| moves_bookmark).map(|followed| followed.bookmark.clone());
    if followed.is_some_and(|followed| followed.retracts) {
        return Ok(retract(Plan { progress, ..plan }, everything));
    }
    if context.request.goal == Goal::Load {
        progress = progress.advancing(context, &resume, &plan.change, Some((&new, &shape.cursor)));
    }
    plan.progress = progress;
    plan.progress.source_version = source_version;
    take_shortcuts(context, &mut plan);
    plan.division = Division::of(context, source, &plan);
    Ok(plan)
}

fn check_variables(context: &Context, shape: &Shape) -> Result<(), Refusal> {
    let settings = &context.job.settings;
    let mut mentioned = settings.source_sql().flat_map(|sql| Variable::mentioned_in(sql));
    if shape.cursor.is_empty()
        && !settings.mode().copies_all()
        && mentioned.any(|variable| variable == Variable::LastValue)
    {
        return Err(Refusal::VariableNeedsCursor("$last_value$"));
    }
    Ok(())
}

/// What the variables stand for in the target's SQL: the plain values, without the source's safeguards.
pub(super) fn target_variables(context: &Context, resume: &Resume, cursor: Vec<String>, ty: Type) -> Variables {
    let now = &context.clock.now;
    let last_run = context.standing.stream.as_ref().and_then(|stream| stream.last_run.as_ref());
    Variables {
        last_value: resume.base.value.clone(),
        window_start: value_of(&resume.window).cloned(),
        last_run: last_run
            .filter(|_| !context.is_first_load())
            .map(|run| run.started.to_zoned_datetime(now.time_zone().clone())),
        this_run: Some(now.clone()),
        ..resume.variables(context, cursor, ty)
    }
}

fn change(context: &Context, source: &SourceTable, shape: &Shape) -> Result<(Change, Vec<String>), Refusal> {
    let (settings, target) = (&context.job.settings, context.target);
    let mut layout = layout(context, source, shape)?;
    let keys = Keys::of(context, source, shape, &layout)?;
    let indexes = keys.indexes(context, source, &mut layout);
    layout.fields.iter_mut().for_each(|field| field.identifies = keys.own.contains(&field.column.name));
    let kept = target.table.as_ref().filter(|_| matches!(layout.build, Build::Alter(_)));
    let only_adds = settings.mode() == Mode::Append && !context.request.full_refresh;
    let writes = context.request.goal != Goal::Verify;
    let hooks = |list| if writes { List::of(list).to_vec() } else { Vec::new() };
    let errors = (writes && (settings.on_error() != OnError::Fail || target.errors.is_some())).then(|| {
        let (columns, build) = layout.error_table(target.errors.as_deref(), context.storage);
        ErrorTable {
            definition: Definition { name: target.name.errors(), columns, build, ..Definition::default() },
            superseded: None,
            run: Progress::run_number(context),
            time: Value::Instant(context.clock.now.timestamp().as_microsecond()),
        }
    });
    let tags = layout.fields.iter().filter(|field| field.compared).filter_map(|field| match &field.feed {
        Feed::Constant(value) => {
            Some(crate::filter::KeySet { columns: vec![field.column.clone()], rows: vec![vec![value.clone()]] })
        }
        Feed::Source(_) => None,
    });
    let change = Change {
        checks: checks::checks(context, &layout, &keys.matching)?,
        scope: Filter { keys: tags.collect(), ..Filter::default() },
        table: Definition {
            name: target.name.clone(),
            is_ours: context.standing.state.made || layout.build == Build::Create,
            columns: layout.columns,
            build: layout.build,
            indexes: if writes { indexes } else { Vec::new() },
            expects_updates: !matches!(settings.mode(), Mode::Full | Mode::Append),
            deletion_vectors: settings.deletion_vectors == Some(true),
            adopts: None,
        },
        fields: layout.fields,
        ranked: shape.rank.is_some() && !keys.matching.is_empty(),
        key: keys.matching,
        on_match: if only_adds && !matches!(context.request.goal, Goal::Backfill(_)) {
            OnMatch::Keep
        } else {
            OnMatch::Update
        },
        version: keys.cursor,
        // A delta may list a key twice, and a search for missing keys fetches rejected rows again.
        distinct: keys.distinct
            && settings.delta.is_none()
            && !(errors.is_some() && settings.deletes == Some(Deletes::Missing)),
        sequenced: kept.map_or_default(|table| table.sequenced.clone()),
        dependants: kept
            .iter()
            .flat_map(|table| &table.foreign_keys)
            .filter(|key| key.parent == target.name)
            .cloned()
            .collect(),
        errors,
        keep_stage: context.request.keep_stage,
        before: hooks(&settings.before),
        after: hooks(&settings.after),
        ..Change::default()
    };
    Ok((change, layout.warnings))
}

/// Builds the table anew where that is quicker and loses nothing. Otherwise it is changed in place.
fn layout(context: &Context, source: &SourceTable, shape: &Shape) -> Result<Layout, Refusal> {
    let (standing, settings) = (context.standing, &context.job.settings);
    let Some(table) = &context.target.table else {
        return if context.request.goal == Goal::Verify {
            Err(Refusal::NothingToVerify)
        } else {
            Layout::fresh(context, shape, Build::Create)
        };
    };
    if table.documents.is_some() {
        return Layout::of_documents(context, shape, table);
    }
    let all_ours = table.columns.iter().all(|column| standing.state.columns.contains(&column.name));
    if standing.can_replace && all_ours && (!standing.is_empty || source.estimated_rows != Some(0)) {
        let fresh = Layout::fresh(context, shape, Build::Replace)?;
        // A row that has to be judged may turn out broken, and then its old version must stay.
        let judged = settings.checks.is_some() || settings.on_error() != OnError::Fail || context.request.keep_stage;
        if standing.is_empty || (!judged && Keys::of(context, source, shape, &fresh)?.distinct && shape.flag.is_none())
        {
            return Ok(fresh);
        }
    }
    Layout::fitted(context, shape, &table.columns, &table.computed)
}

/// Columns that `new_columns: add` brings, and that the rows already there have no values for.
fn unfilled_columns(context: &Context, change: &Change) -> Vec<String> {
    let settings = &context.job.settings;
    let Build::Alter(alterations) = &change.table.build else { return Vec::new() };
    if settings.new_columns != Some(NewColumns::Add)
        || settings.mode().copies_all()
        || context.is_first_load()
        || context.request.goal == Goal::Verify
    {
        return Vec::new();
    }
    let is_new = |column: &Column| {
        let added =
            alterations.iter().any(|alteration| matches!(alteration, Alteration::Add(new) if new.name == column.name));
        added || context.standing.stream.as_ref().is_some_and(|stream| !stream.columns.contains(&column.name))
    };
    let new = change.fields.iter().filter(|field| field.source().is_some() && is_new(&field.column));
    new.map(|field| field.column.name.clone()).filter(|name| !change.key.contains(name)).collect()
}

/// Turns the plan into one that only fills `columns` in the rows that the target has.
fn fill(mut plan: Plan, columns: Vec<String>, everything: Selection) -> Plan {
    let change = &mut plan.change;
    if change.key.is_empty() {
        let old = change.compared_fields().map(|field| field.column.name.clone());
        change.key = old.filter(|name| !columns.contains(name)).collect();
        change.distinct = false;
    }
    let needed = [&change.key, &change.version, &columns].map(Vec::clone).concat();
    change.fields.retain(|field| needed.contains(&field.column.name));
    let rank = Column::find(&everything.columns, RANK_COLUMN);
    let read = change.fields.iter().filter_map(|field| field.source()).chain(rank).cloned().collect();
    plan.reasons = vec![format!("first, the new columns are filled: {}", columns.join(", "))];
    plan.change = Change { on_match: OnMatch::Fill(columns), errors: None, ..only_rows(plan.change) };
    let steps = vec![Step::Load(Selection { columns: read, ..everything })];
    Plan { steps, flag: None, sequel: Some(Sequel::Load), resume_point: None, warnings: Vec::new(), ..plan }
}

/// Turns the plan into one that only removes the selected rows, one equal row for each.
fn retract(plan: Plan, rows: Selection) -> Plan {
    let change = Change { key: Vec::new(), distinct: true, ..only_rows(plan.change) };
    let reasons = vec!["first, a row is taken back whose line has grown since it was loaded".to_owned()];
    Plan { change, steps: vec![Step::Retract(rows)], sequel: Some(Sequel::Load), reasons, ..plan }
}

/// The change without what belongs to the load proper.
fn only_rows(change: Change) -> Change {
    Change { checks: Vec::new(), keep_stage: false, before: Vec::new(), after: Vec::new(), ..change }
}

/// Notes what the steps allow the ends to skip.
fn take_shortcuts(context: &Context, plan: &mut Plan) {
    let change = &mut plan.change;
    let is_blank = context.standing.is_empty || change.table.build == Build::Replace;
    let is_plain = plan.flag.is_none() && change.errors.is_none();
    let superseded = match plan.steps.first() {
        Some(Step::Reconcile(step)) if !matches!(step.missing, Missing::Keep) => match &step.reach {
            Reach::Window(window) => Some(change.scope.within(Some(window.clone()))),
            _ => Some(step.scope.clone()),
        },
        _ => (context.job.settings.mode().copies_all() || context.request.full_refresh).then(|| change.scope.clone()),
    };
    change.errors.iter_mut().for_each(|errors| errors.superseded.clone_from(&superseded));
    let only_step = plan.steps.len() == 1;
    let tracks_keys = plan.steps.iter().any(|step| matches!(step, Step::CompareKeys { .. } | Step::FetchRivals(_)));
    if let Some(Step::Load(selection)) = plan.steps.first_mut() {
        let needs_stage = change.keep_stage || !change.checks.is_empty() || context.request.goal == Goal::Verify;
        let needs_no_judging = is_blank && is_plain && only_step && !needs_stage;
        change.direct = needs_no_judging && change.distinct;
        // A command may not bear being run twice, and documents cannot be taken back.
        let may_start_over = context.job.settings.command.is_none() && context.documents().is_none();
        if needs_no_judging && !change.distinct && may_start_over {
            plan.presumption = Presumption::Allowed;
        }
        let passes = |field: &Field| field.source().is_some_and(|source| source.passes_to(&field.column));
        selection.undecoded = plan.flag.is_none()
            && !tracks_keys
            && plan.presumption == Presumption::None
            && change.fields.iter().all(|field| passes(field) && field.original.is_none());
    }
}
