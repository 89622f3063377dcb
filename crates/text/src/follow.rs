//! Which stretches of which files a run reads.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use highwater_core::Result;
use highwater_core::reading::{FileFormat, Following, Reading};
use jiff::{SignedDuration, Timestamp};

use crate::bookmark::{Bookmark, Entry};
use crate::content::{Content, Unpacker};
use crate::listing::{self, Listed};

/// How long a followed file has to be still before a last record with no line break counts as whole.
const STILL: SignedDuration = SignedDuration::from_mins(1);
/// A file that was written this recently may be written again with no change to its time.
const CLOCK_TICK: SignedDuration = SignedDuration::from_secs(3);
/// Files that are gone are remembered for a while, in case they come back.
const MOST_GONE: usize = 256;

pub struct Stretch {
    pub name: String,
    pub format: Option<FileFormat>,
    pub content: Content,
    /// Where it starts, and how many lines come before that.
    pub start: (u64, u64),
    /// Whether a last record with no line break is read.
    pub is_complete: bool,
    /// What is to be remembered of the file, but for how far it gets read.
    pub entry: Entry,
}

#[derive(Default)]
pub struct Choice {
    pub stretches: Vec<Stretch>,
    /// The entries of files that are not read.
    pub kept: Vec<Entry>,
    /// The stretches are rows to take back, and `kept` has their files wound back to before them.
    pub retracts: bool,
    /// Whether any file that was known is still there.
    pub found_known: bool,
}

pub struct Follower<'a> {
    pub folder: &'a Path,
    pub reading: &'a Reading<'a>,
    pub unpacker: Unpacker<'a>,
}

/// Entries that no file has been matched with yet.
struct Unclaimed {
    entries: Vec<Option<Entry>>,
    by_stamp: HashMap<u64, usize>,
    by_content: HashMap<(u64, u64), Vec<usize>>,
}

impl Unclaimed {
    fn new(entries: &[Entry]) -> Self {
        let (mut by_stamp, mut by_content) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (place, entry) in entries.iter().enumerate() {
            by_stamp.extend(entry.stamp.map(|stamp| (stamp, place)));
            by_content.entry((entry.length, entry.hash)).or_default().push(place);
        }
        Self { entries: entries.iter().copied().map(Some).collect(), by_stamp, by_content }
    }

    fn claim_by_stamp(&mut self, file: &Listed) -> Option<Entry> {
        self.entries[*self.by_stamp.get(&file.stamp())?].take()
    }

    fn claim_same(&mut self, length: u64, hash: u64) -> Option<Entry> {
        let places = self.by_content.get_mut(&(length, hash))?;
        std::iter::from_fn(|| places.pop()).find_map(|place| self.entries[place].take())
    }

    /// The longest first, so that a file is matched with the most that was read of it.
    fn rest(self) -> Vec<Entry> {
        let mut rest: Vec<_> = self.entries.into_iter().flatten().enumerate().collect();
        rest.sort_by_key(|(place, entry)| (std::cmp::Reverse(entry.length), *place));
        rest.into_iter().map(|(_, entry)| entry).collect()
    }
}

/// A file in a followed folder, and what is known of it.
struct Sighted {
    file: Listed,
    is_live: bool,
    content: Content,
    known: Option<Entry>,
}

impl Follower<'_> {
    fn format(&self, file: &Listed) -> Option<FileFormat> {
        self.reading.settings.format.or_else(|| listing::format_of(file.file_name()))
    }

    fn text_of(&mut self, file: &Listed) -> Result<Content> {
        self.unpacker.stop.check()?;
        self.unpacker.text_of(&file.name, &Content::of_file(file.path.clone(), file.size), self.format(file))
    }

    fn whole(&mut self, file: &Listed, entry: Entry) -> Result<Stretch> {
        Ok(Stretch {
            name: file.name.clone(),
            format: self.format(file),
            content: self.text_of(file)?,
            start: (0, 0),
            is_complete: true,
            entry,
        })
    }

    pub fn everything(&mut self, files: &[Listed]) -> Result<Choice> {
        Ok(Choice {
            stretches: files.iter().map(|file| self.whole(file, Entry::default())).collect::<Result<_>>()?,
            ..Choice::default()
        })
    }

    /// A file that was only touched or renamed has not changed.
    pub fn changed(&mut self, files: &[Listed], known: &[Entry]) -> Result<Choice> {
        let (mut unclaimed, mut choice) = (Unclaimed::new(known), Choice::default());
        let stamped: Vec<_> = files.iter().map(|file| unclaimed.claim_by_stamp(file)).collect();
        for (file, stamped) in files.iter().zip(stamped) {
            let hash = stamped
                .map_or_else(|| Content::of_file(file.path.clone(), file.size).digest(), |entry| Ok(entry.hash))?;
            let entry = Entry { length: file.size, hash, stamp: trusted_stamp(file), ..Entry::default() };
            if stamped.is_none() && unclaimed.claim_same(file.size, hash).is_none() {
                choice.stretches.push(self.whole(file, entry)?);
            }
            choice.kept.push(entry);
        }
        Ok(choice)
    }

    /// `written` is the name that `live` was found by.
    pub fn added(&mut self, written: &str, mut live: Vec<Listed>, bookmark: &Bookmark) -> Result<Choice> {
        let known = bookmark.followed.as_ref().map_or(&[][..], |entries| &entries.0);
        let (rotated, strangers) = self.neighbours(written, &mut live)?;
        let (mut unclaimed, mut choice, mut sighted) = (Unclaimed::new(known), Choice::default(), Vec::new());
        let (mut live_known, rereads) = (0, self.reading.following != Following::Added);
        for (file, is_live) in
            live.into_iter().map(|file| (file, true)).chain(rotated.into_iter().map(|file| (file, false)))
        {
            if !(rereads && is_live)
                && let Some(entry) = unclaimed.claim_by_stamp(&file)
            {
                live_known += usize::from(is_live && entry.is_live);
                choice.kept.push(Entry { is_live, ..entry });
                continue;
            }
            let content = self.text_of(&file)?;
            let known = unclaimed.claim_same(content.length, content.fingerprint(content.length)?);
            sighted.push(Sighted { file, is_live, content, known });
        }
        let mut gone = unclaimed.rest();
        for file in sighted.iter_mut().filter(|file| file.known.is_none()) {
            file.known = claim_start(&mut gone, &file.content)?;
        }
        // A file may have been given any name. One that cannot be read is not the one.
        for file in
            strangers.into_iter().filter(|file| bookmark.taken.is_none_or(|taken| file.touched >= taken - CLOCK_TICK))
        {
            let Some(content) = gone.iter().any(|entry| entry.is_live).then(|| self.text_of(&file).ok()).flatten()
            else {
                continue;
            };
            sighted.extend(claim_start(&mut gone, &content)?.map(|known| Sighted {
                file,
                is_live: false,
                content,
                known: Some(known),
            }));
        }

        live_known +=
            sighted.iter().filter(|file| file.is_live && file.known.is_some_and(|entry| entry.is_live)).count();
        let was_live = known.iter().filter(|entry| entry.is_live).count();
        let has_rotated = bookmark.followed.is_some() && (bookmark.had_blank || was_live == 0 || live_known < was_live);
        choice.found_known = gone.len() < known.len();
        choice.kept.extend(gone.into_iter().take(MOST_GONE).map(|entry| Entry {
            is_live: false,
            stamp: None,
            ..entry
        }));
        sighted.sort_by(|a, b| a.file.age_order(&b.file));
        if !rereads && self.retract(&sighted, &mut choice)? {
            return Ok(choice);
        }
        sighted.into_iter().try_for_each(|file| self.go_on(file, has_rotated, &mut choice))?;
        Ok(choice)
    }

    /// The other files in the live ones' folders: those named like rotated ones, and the rest.
    fn neighbours(&self, written: &str, live: &mut Vec<Listed>) -> Result<(Vec<Listed>, Vec<Listed>)> {
        let named = self.folder.join(written);
        let folders: HashSet<_> = live
            .iter()
            .map(|file| &file.path)
            .chain([&named])
            .filter_map(|path| path.parent())
            .filter(|folder| folder.is_dir())
            .collect();
        let mut others: Vec<_> = folders
            .into_iter()
            .map(|folder| listing::all_in(self.folder, folder))
            .collect::<Result<Vec<_>>>()?
            .concat();
        // While a file is being compressed, both it and a part of its copy are there.
        let all: HashSet<_> = others.iter().map(|file| file.name.clone()).collect();
        let is_copy = |file: &Listed| file.name.strip_suffix(".gz").is_some_and(|original| all.contains(original));
        live.retain(|file| file.name == written || !is_copy(file));
        let live_paths: HashSet<_> = live.iter().map(|file| &file.name).collect();
        others.retain(|file| !is_copy(file) && !live_paths.contains(&file.name));
        let last_part = written.rsplit(std::path::is_separator).next().unwrap_or_default();
        let pattern = glob::Pattern::new(last_part).ok();
        let was_live = |former: String| {
            pattern.as_ref().is_some_and(|pattern| pattern.matches(&former))
                || listing::table_of(&former) == Some(last_part)
        };
        Ok(others.into_iter().partition(|file| listing::former_names(file.file_name()).any(was_live)))
    }

    /// Finds records that were loaded with no line break, and have grown since. Returns whether there are any.
    fn retract(&self, sighted: &[Sighted], choice: &mut Choice) -> Result<bool> {
        let mut entries = Vec::new();
        for Sighted { file, content, known, .. } in sighted {
            let Some(entry) = *known else { continue };
            let next = entry.unfinished.map(|_| content.read(entry.length, entry.length + 1)).transpose()?;
            let has_grown = next.is_some_and(|next| !matches!(next[..], [] | [b'\n' | b'\r']));
            let Some(start @ (length, lines)) = entry.unfinished.filter(|_| has_grown) else {
                entries.push(entry);
                continue;
            };
            entries.push(Entry {
                length,
                lines,
                hash: content.fingerprint(length)?,
                unfinished: None,
                stamp: None,
                ..entry
            });
            let content = content.up_to(entry.length);
            choice.stretches.push(Stretch {
                name: file.name.clone(),
                format: self.format(file),
                content,
                start,
                is_complete: true,
                entry,
            });
        }
        choice.retracts = !choice.stretches.is_empty();
        choice.kept.extend(entries.into_iter().filter(|_| choice.retracts));
        Ok(choice.retracts)
    }

    fn go_on(
        &self,
        Sighted { file, is_live, content, known }: Sighted,
        has_rotated: bool,
        choice: &mut Choice,
    ) -> Result<()> {
        // A stamp spares unpacking the file again. Reading the ends of a plain one costs less than keeping a stamp.
        let stamp = trusted_stamp(&file).filter(|_| content.is_unpacked());
        let entry = Entry { is_live, stamp, ..known.unwrap_or_default() };
        let is_complete =
            !is_live || file.name.ends_with(".gz") || self.reading.now.duration_since(file.modified) >= STILL;
        let (content, start) = match self.reading.following {
            Following::UpToBookmark => (content.up_to(entry.length), (0, 0)),
            Following::PastBookmark if is_live => (content, (0, 0)),
            // It was rotated before the table's first load, or is no generation of the file at all.
            _ if known.is_none() && !is_live && !has_rotated => {
                choice.kept.push(Entry { length: content.length, hash: content.fingerprint(content.length)?, ..entry });
                return Ok(());
            }
            _ if known.is_some() && entry.length == content.length => {
                choice.kept.push(entry);
                return Ok(());
            }
            _ => (content, (entry.length, entry.lines)),
        };
        let is_complete = is_complete || content.length == entry.length;
        choice.stretches.push(Stretch {
            name: file.name.clone(),
            format: self.format(&file),
            content,
            start,
            is_complete,
            entry,
        });
        Ok(())
    }
}

/// Takes out the first entry that the content starts with.
fn claim_start(entries: &mut Vec<Entry>, content: &Content) -> Result<Option<Entry>> {
    for (place, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.length <= content.length) {
        if content.fingerprint(entry.length)? == entry.hash {
            return Ok(Some(entries.remove(place)));
        }
    }
    Ok(None)
}

fn trusted_stamp(file: &Listed) -> Option<u64> {
    (Timestamp::now().duration_since(file.modified) > CLOCK_TICK).then(|| file.stamp())
}
