//! A log and its rotated files, each read exactly once.
//!
//! An open file is followed whatever becomes of its name. A file that is not open, after a restart or a truncation, is
//! looked for in the log's directory by its content.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::directory::{Directory, Sibling};
use super::position::{FINGERPRINT_BYTES, Fingerprint, Position, read_at};

const SCAN_INTERVAL: Duration = Duration::from_secs(1);
/// How long a rotated file must be quiet to count as finished. Until then a writer may still have it open.
const QUIET: Duration = Duration::from_secs(60);
/// A file that is truncated this soon after it was read to its end counts as finished.
const CAUGHT_UP_FOR: Duration = Duration::from_secs(5);
/// A file is given up after this many scans without it, since one scan can miss a file that is being renamed.
const SCANS_BEFORE_LOST: u32 = 3;
/// Files that are gone are remembered for this many scans, in case a compressed copy turns up.
const SCANS_BEFORE_FORGOTTEN: u32 = 3600;

/// What the checkpoint keeps about one file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    position: Position,
    inode: u64,
    /// It was read to its end and went quiet, so nothing is lost if it disappears.
    is_finished: bool,
    /// It was rotated before the log was first followed, and is never read.
    is_skipped: bool,
}

struct Tracked {
    progress: Progress,
    file: Option<File>,
    last_growth: Instant,
    /// When a read last found nothing more.
    last_at_end: Option<Instant>,
    /// Scans in a row that did not find it in the directory.
    scans_missed: u32,
}

impl Tracked {
    fn new(position: Position, inode: u64, file: Option<File>) -> Self {
        let progress = Progress { position, inode, is_finished: false, is_skipped: false };
        Self { progress, file, last_growth: Instant::now(), last_at_end: None, scans_missed: 0 }
    }

    fn is_open(&self, inode: u64) -> bool {
        self.file.is_some() && self.progress.inode == inode
    }

    /// Whether this is the sibling, or what the sibling is a copy of.
    fn matches(&self, sibling: &Sibling) -> bool {
        match (&self.file, self.progress.position) {
            _ if self.is_open(sibling.inode) => true,
            (_, position) if !position.is_blank() => position.first_line.starts(&sibling.start),
            // The inode of a file that is not open may have gone to another file.
            (None, _) => false,
            (Some(file), _) => read_at(file, 0, FINGERPRINT_BYTES)
                .is_ok_and(|start| Fingerprint::of_first_line(&start).starts(&sibling.start)),
        }
    }
}

pub struct Log {
    path: PathBuf,
    scratch: PathBuf,
    directory: Directory,
    /// Oldest first.
    files: Vec<Tracked>,
    /// The inode that has the log's name.
    current: Option<u64>,
    next_scan: Instant,
    /// Files that disappeared before they were known to be finished.
    pub gaps: u64,
    /// Each destroys whatever was written since the rotation made its copy.
    pub truncations: u64,
}

impl Log {
    pub fn resume(path: &Path, scratch: &Path, saved: Vec<Progress>) -> Self {
        let track = |progress: Progress| Tracked { progress, ..Tracked::new(Position::default(), 0, None) };
        Self {
            path: path.to_owned(),
            scratch: scratch.to_owned(),
            // Rotation happens beside the file that a link points to.
            directory: Directory::of(&path.canonicalize().unwrap_or_else(|_| path.to_owned())),
            files: saved.into_iter().map(track).collect(),
            current: None,
            next_scan: Instant::now(),
            gaps: 0,
            truncations: 0,
        }
    }

    /// For a log with no checkpoint.
    pub fn start(path: &Path, scratch: &Path, from_start: bool) -> io::Result<Self> {
        let mut log = Self::resume(path, scratch, Vec::new());
        for sibling in log.directory.list(&[]).into_iter().filter(|sibling| sibling.is_rotated && sibling.length > 0) {
            let mut old = Tracked::new(Position::at(sibling.length, &sibling.start), sibling.inode, None);
            (old.progress.is_finished, old.progress.is_skipped) = (true, true);
            log.files.push(old);
        }
        log.open_current()?;
        if let Some(Tracked { progress, file: Some(file), .. }) = log.files.last_mut().filter(|_| !from_start) {
            progress.position = Position::at_end(file)?;
        }
        Ok(log)
    }

    pub fn progress(&self) -> Vec<Progress> {
        self.files.iter().map(|tracked| tracked.progress.clone()).collect()
    }

    /// Opens the files that have turned up. It is cheap to call often.
    pub fn find_files(&mut self) -> io::Result<()> {
        let is_rotated = self.open_current()?;
        if is_rotated || Instant::now() >= self.next_scan {
            self.scan();
            self.next_scan = Instant::now() + SCAN_INTERVAL;
        }
        Ok(())
    }

    /// Settles what became of the files that are missing, so that this run reports them.
    pub fn finish(&mut self) {
        (0..SCANS_BEFORE_LOST).for_each(|_| self.scan());
    }

    /// The next whole records from the oldest file that has any. Empty if none has.
    pub fn read(&mut self) -> io::Result<Vec<u8>> {
        for index in 0..self.files.len() {
            let Tracked { progress, file: Some(file), last_growth, last_at_end, .. } = &mut self.files[index] else {
                continue;
            };
            let is_over = Some(progress.inode) != self.current && last_growth.elapsed() >= QUIET;
            match progress.position.read(file, is_over)? {
                Some(bytes) if !bytes.is_empty() => {
                    (*last_growth, *last_at_end, progress.is_finished) = (Instant::now(), None, false);
                    return Ok(bytes);
                }
                Some(_) if is_over => (progress.is_finished, self.files[index].file) = (true, None),
                Some(_) => *last_at_end = Some(Instant::now()),
                None => {
                    progress.is_finished = last_at_end.is_some_and(|time| time.elapsed() < CAUGHT_UP_FOR);
                    // What was read is now in a copy, if anywhere, and the file starts again.
                    let restarted = Tracked::new(Position::default(), progress.inode, self.files[index].file.take());
                    self.files.push(restarted);
                    self.note_truncation();
                    self.scan();
                    return self.read();
                }
            }
        }
        Ok(Vec::new())
    }

    /// Says whether another file has taken the log's name.
    fn open_current(&mut self) -> io::Result<bool> {
        if self.path.metadata().is_ok_and(|named| Some(named.ino()) == self.current) {
            return Ok(false);
        }
        let file = match File::open(&self.path) {
            Ok(file) => file,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            // A rotation makes the file first, and sets its owner and mode a moment later.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && self.is_being_made() => return Ok(false),
            Err(error) => return Err(error),
        };
        let (inode, start) = (file.metadata()?.ino(), read_at(&file, 0, FINGERPRINT_BYTES)?);
        let is_first = self.current.replace(inode).is_none();
        if self.files.iter().any(|tracked| tracked.is_open(inode)) {
            return Ok(true);
        }
        let is_resumed = |Tracked { progress: Progress { position, is_finished, .. }, .. }: &&mut Tracked| {
            !is_finished && position.first_line.starts(&start) && position.fits(&file).unwrap_or(false)
        };
        match self.files.iter_mut().rev().filter(|_| is_first).find(is_resumed) {
            Some(tracked) => (tracked.progress.inode, tracked.file) = (inode, Some(file)),
            None => {
                let was_read = |old: &Progress| old.inode == inode && !old.is_finished && !old.position.is_blank();
                if is_first && self.files.iter().any(|old| was_read(&old.progress)) && self.was_there_before(&file) {
                    self.note_truncation();
                }
                self.files.retain(|old| !old.progress.position.is_blank() || old.progress.inode != inode);
                self.files.push(Tracked::new(Position::default(), inode, Some(file)));
            }
        }
        Ok(true)
    }

    /// Whether it is older than the checkpoint. A new file can have the inode of one that was deleted.
    fn was_there_before(&self, file: &File) -> bool {
        let created = file.metadata().and_then(|file| file.created());
        let saved = self.scratch.metadata().and_then(|folder| folder.modified());
        matches!((created, saved), (Ok(created), Ok(saved)) if created < saved)
    }

    fn note_truncation(&mut self) {
        self.truncations += 1;
        warn!("{} was truncated; any line written just before that, and in no copy, is lost", self.path.display());
    }

    fn is_being_made(&self) -> bool {
        self.current.is_some() && self.path.metadata().is_ok_and(|named| named.len() == 0)
    }

    fn scan(&mut self) {
        let inodes: Vec<u64> = self.files.iter().map(|tracked| tracked.progress.inode).collect();
        self.files.iter_mut().for_each(|tracked| tracked.scans_missed += 1);
        let siblings = self.directory.list(&inodes);
        // The file that has the log's name may be newer than `current`, and is opened by that name.
        let named = self.path.metadata().map(|named| named.ino()).ok();
        let mut has_new_file = false;
        for sibling in siblings.iter().filter(|sibling| Some(sibling.inode) != named) {
            has_new_file |= sibling.is_rotated && !self.files.iter().any(|tracked| tracked.matches(sibling));
            // A file that cannot be opened now is tried again by the next scan.
            if let Err(error) = self.track(sibling) {
                tracing::debug!("cannot read {}: {error}", sibling.path.display());
            }
        }
        for tracked in &mut self.files {
            if tracked.file.is_some() {
                tracked.scans_missed = 0;
            } else if has_new_file && tracked.progress.position.is_blank() {
                // It was empty when last seen, and so looks new under its rotated name.
                tracked.progress.is_finished = true;
            } else if tracked.scans_missed >= SCANS_BEFORE_LOST && !tracked.progress.is_finished {
                tracked.progress.is_finished = true;
                self.gaps += 1;
                warn!(
                    "{} was truncated or removed, and has no copy beside it: any lines after byte {} of it are lost",
                    self.path.display(),
                    tracked.progress.position.offset
                );
            }
        }
        self.files.retain(|tracked| tracked.scans_missed < SCANS_BEFORE_FORGOTTEN);
    }

    fn track(&mut self, sibling: &Sibling) -> io::Result<()> {
        if self.files.iter().any(|tracked| tracked.is_open(sibling.inode)) {
            return Ok(());
        }
        let mut is_known = false;
        for tracked in self.files.iter_mut().rev().filter(|tracked| tracked.matches(sibling)) {
            let Progress { position, inode, is_finished, is_skipped } = tracked.progress;
            is_known = true;
            tracked.scans_missed = 0;
            let has_grown = match sibling.is_compressed() {
                true => sibling.length != position.offset & u64::from(u32::MAX) && sibling.inode != inode,
                false => sibling.length > position.offset,
            };
            if tracked.file.is_some() || is_skipped || (is_finished && !has_grown) {
                continue;
            }
            let file = sibling.open(&self.scratch)?;
            let opened = file.metadata()?;
            // A copy may be shorter than what was read from the log itself, and a compressed file does not grow.
            if opened.len() < position.offset || (opened.len() == position.offset && sibling.is_compressed()) {
                (tracked.progress.inode, tracked.progress.is_finished) = (sibling.inode, true);
            } else if position.fits(&file)? {
                info!("finishing {}", sibling.path.display());
                *tracked = Tracked::new(position, opened.ino(), Some(file));
            } else {
                tracked.scans_missed = SCANS_BEFORE_LOST;
                continue;
            }
            return Ok(());
        }
        // A copy is known by its first line, so one that is still being made may not be known yet.
        let has_first_line = sibling.start.contains(&b'\n') || sibling.start.len() == FINGERPRINT_BYTES;
        if sibling.is_rotated && has_first_line && !is_known {
            let file = sibling.open(&self.scratch)?;
            info!("catching up on {}", sibling.path.display());
            let before_current = self.files.iter().position(|tracked| self.current.is_some_and(|c| tracked.is_open(c)));
            let found = Tracked::new(Position::at(0, &sibling.start), file.metadata()?.ino(), Some(file));
            self.files.insert(before_current.unwrap_or(self.files.len()), found);
        }
        Ok(())
    }
}
