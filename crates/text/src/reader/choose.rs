//! Which files, or which stream, a table's rows are read from.

use std::path::Path;

use highwater_core::name::Suggestion;
use highwater_core::reading::{FileFormat, Following, Reading};
use highwater_core::source::Place;
use highwater_core::{AtPath, Error, Result};

use super::FileReader;
use crate::bookmark::{Bookmark, Entry};
use crate::content::{Content, Unpacker};
use crate::follow::{Choice, Follower, Stretch};
use crate::{Files, listing};

pub struct Chosen {
    pub choice: Choice,
    pub place: Place,
    pub name: Option<String>,
    pub following: Following,
}

impl FileReader<'_> {
    pub(super) fn is_standard_input(&self) -> bool {
        self.files.path == Path::new("-")
    }

    /// The folder, and the file in it if the source is just one.
    pub(super) fn location(&self) -> (&Path, Option<&str>) {
        let path = &self.files.path;
        let file = path
            .file_name()
            .and_then(|name| name.to_str())
            .filter(|name| !path.is_dir() && (path.exists() || listing::is_pattern(name) || Files::recognises(path)));
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        (if file.is_some() { parent } else { path }, file)
    }

    pub(super) fn choose_stream(&self, name: &str, content: Option<Content>, reading: &Reading) -> Result<Chosen> {
        let format = reading.settings.format;
        let content = content
            .map(|content| Unpacker::new(reading.settings, &self.session.stop).text_of(name, &content, format))
            .transpose()?;
        let stretch = |content| Stretch {
            name: name.to_owned(),
            format,
            content,
            start: (0, 0),
            is_complete: true,
            entry: Entry::default(),
        };
        let choice = Choice { stretches: content.map(stretch).into_iter().collect(), ..Choice::default() };
        Ok(Chosen { choice, place: Place::named(name), name: None, following: Following::Everything })
    }

    pub(super) fn standard_input(&self, reading: &Reading) -> Result<Content> {
        if self.files.standard_input.get().is_none() {
            let content =
                Unpacker::new(reading.settings, &self.session.stop).copy("standard input", std::io::stdin().lock())?;
            self.files.standard_input.get_or_init(|| content);
        }
        self.files.standard_input.get().cloned().ok_or(Error::Abandoned)
    }

    pub(super) fn choose_files(&mut self, written: &str, reading: &Reading, bookmark: &Bookmark) -> Result<Chosen> {
        let (folder, only) = self.location();
        let (folder, written) = (
            folder.canonicalize().at(folder)?,
            only.filter(|_| reading.settings.from.is_none()).unwrap_or(written).to_owned(),
        );
        let files = listing::matching(&folder, &written)?;
        let has_files = !files.is_empty();
        let mut follower =
            Follower { folder: &folder, reading, unpacker: Unpacker::new(reading.settings, &self.session.stop) };
        let choice = match reading.following {
            Following::Everything => follower.everything(&files)?,
            Following::ChangedFiles => {
                follower.changed(&files, bookmark.loaded.as_ref().map_or(&[], |entries| &entries.0))?
            }
            _ => follower.added(&written, files, bookmark)?,
        };
        // A drop folder may be empty, and a log may just have been rotated.
        if !(has_files || choice.found_known || (listing::is_pattern(&written) && !reading.is_whole_table)) {
            let suggestion =
                Suggestion::among(&written, listing::all_in(&folder, &folder)?.iter().map(|file| &file.name));
            return Err(Error::NoSuchTable { place: folder.display().to_string(), name: written, suggestion });
        }
        let name = Some(listing::table_of(&written).unwrap_or(&written).to_owned());
        // `sales.csv` is not the `sales.parquet` beside it. A bare `sales` would come to mean both.
        let is_text = |format: &FileFormat| !matches!(format, FileFormat::Parquet | FileFormat::Qvd);
        let instance = listing::format_of(&written).filter(is_text).map(|_| "text".to_owned());
        Ok(Chosen {
            choice,
            place: Place { name: folder.display().to_string(), instance },
            name,
            following: reading.following,
        })
    }
}
