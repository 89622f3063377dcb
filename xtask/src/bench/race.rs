//! Timing whole processes against each other.

use std::fmt;
use std::process::Command;
use std::time::Instant;

use highwater_testkit::{succeed, tools};

#[derive(Clone, Copy, Default)]
pub struct Lap {
    pub seconds: f64,
    pub megabytes: f64,
}

/// Runs a command under GNU time, which reports its peak memory.
pub fn time(command: &Command) -> Lap {
    let report = tempfile::NamedTempFile::new().expect("a temporary file");
    let mut timed = Command::new(tools::debian(&["time"], || tools::on_path("time")));
    timed.args(["--format=%M", "--output"]).arg(report.path()).arg(command.get_program()).args(command.get_args());
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let started = Instant::now();
    succeed(&mut timed);
    let seconds = started.elapsed().as_secs_f64();
    let kilobytes: f64 = std::fs::read_to_string(report.path()).expect("a report").trim().parse().expect("a number");
    Lap { seconds, megabytes: kilobytes / 1024.0 }
}

/// The median time and the highest memory of each side's laps. `turn` runs each side once.
pub fn race<const SIDES: usize>(turns: usize, mut turn: impl FnMut() -> [Lap; SIDES]) -> [Lap; SIDES] {
    let laps: Vec<_> = (0..turns).map(|_| turn()).collect();
    std::array::from_fn(|side| {
        let mut seconds: Vec<_> = laps.iter().map(|laps| laps[side].seconds).collect();
        seconds.sort_by(f64::total_cmp);
        Lap {
            seconds: seconds[seconds.len() / 2],
            megabytes: laps.iter().map(|laps| laps[side].megabytes).fold(0.0, f64::max),
        }
    })
}

pub struct Outcome {
    pub work: &'static str,
    pub ours: Lap,
    pub peer: &'static str,
    pub theirs: Lap,
    /// How many times as fast as the peer Highwater should be.
    pub goal: f64,
}

impl Outcome {
    pub const HEADING: &str = "| Work | Highwater, s | Peak MB | Peer | Peer, s | Speed ratio | Goal | Met |\n|---|--:|--:|---|--:|--:|--:|---|";
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, ours, peer, theirs, goal } = self;
        let ratio = theirs.seconds / ours.seconds;
        let met = if ratio >= *goal { "yes" } else { "no" };
        write!(
            out,
            "| {work} | {:.3} | {:.0} | {peer} | {:.3} | {ratio:.2} | {goal:.2} | {met} |",
            ours.seconds, ours.megabytes, theirs.seconds
        )
    }
}
