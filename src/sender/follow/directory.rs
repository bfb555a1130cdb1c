//! The files beside a log that may be its rotated copies.

use std::fs::{self, DirEntry, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flate2::read::MultiGzDecoder;
use regex::Regex;

use super::position::{FINGERPRINT_BYTES, read_at};

#[derive(Clone)]
pub struct Sibling {
    pub path: PathBuf,
    pub inode: u64,
    /// Whether its name is one that a rotation gives.
    pub is_rotated: bool,
    /// Its first bytes and its length, both as if it were not compressed.
    pub start: Vec<u8>,
    pub length: u64,
    modified: SystemTime,
    size: u64,
}

pub struct Directory {
    path: PathBuf,
    stem: String,
    rotated_name: Regex,
    /// The last listing, so that files that have not changed are not read again.
    listed: Vec<Sibling>,
}

impl Directory {
    pub fn of(log: &Path) -> Self {
        let [name, stem] = [log.file_name(), log.file_stem()].map(|part| part.unwrap_or_default().to_string_lossy());
        let [whole, before, after] = [&name, &stem, &name[stem.len()..]].map(regex::escape);
        // a.log.1 and a.log-20270102, or a.1.log and a-2027-01-02T03-04-05.000-size.log. a-2.log is another log.
        let pattern = format!(r"^({whole}[._-]\d[\dT:._-]*|{before}(\.\d+|[._-]\d{{4}}-?\d\d[\w:.-]*){after})(\.gz)?$");
        Self {
            path: log.parent().unwrap_or(log).to_owned(),
            stem: stem.into_owned(),
            rotated_name: Regex::new(&pattern).expect("the names are escaped"),
            listed: Vec::new(),
        }
    }

    /// Oldest first: the files whose name starts as the log's does, and those with one of these inodes.
    pub fn list(&mut self, inodes: &[u64]) -> Vec<Sibling> {
        let is_related = |entry: &DirEntry| {
            entry.file_name().to_string_lossy().starts_with(&self.stem) || inodes.contains(&entry.ino())
        };
        // A file that is renamed meanwhile is in the next listing.
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten().filter(is_related);
        let mut siblings: Vec<_> = entries.filter_map(|entry| self.examine(&entry).ok()).collect();
        siblings.sort_by_key(|sibling| sibling.modified);
        self.listed.clone_from(&siblings);
        siblings
    }

    fn examine(&self, entry: &DirEntry) -> io::Result<Sibling> {
        let (path, metadata) = (entry.path(), entry.metadata()?);
        let (inode, modified, size) = (metadata.ino(), metadata.modified()?, metadata.len());
        let is_same = |old: &&Sibling| (&old.path, old.inode, old.modified, old.size) == (&path, inode, modified, size);
        if let Some(old) = self.listed.iter().find(is_same) {
            return Ok(old.clone());
        }
        if !metadata.is_file() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let is_rotated = self.rotated_name.is_match(&entry.file_name().to_string_lossy());
        let mut sibling = Sibling { path, inode, is_rotated, start: Vec::new(), length: size, modified, size };
        let file = sibling.open_as_it_is()?;
        if sibling.is_compressed() {
            MultiGzDecoder::new(&file).take(FINGERPRINT_BYTES as u64).read_to_end(&mut sibling.start)?;
            // gzip ends with the low 32 bits of the length.
            let trailer = read_at(&file, size.saturating_sub(4), 4)?;
            sibling.length = u32::from_le_bytes(trailer.try_into().unwrap_or_default()).into();
        } else {
            sibling.start = read_at(&file, 0, FINGERPRINT_BYTES)?;
        }
        Ok(sibling)
    }
}

impl Sibling {
    pub fn is_compressed(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "gz")
    }

    /// A compressed file is unpacked into a nameless file in `scratch`. That fails while it is still being written.
    pub fn open(&self, scratch: &Path) -> io::Result<File> {
        let file = self.open_as_it_is()?;
        if !self.is_compressed() {
            return Ok(file);
        }
        let mut unpacked = tempfile::tempfile_in(scratch)?;
        io::copy(&mut MultiGzDecoder::new(file), &mut unpacked)?;
        Ok(unpacked)
    }

    fn open_as_it_is(&self) -> io::Result<File> {
        let file = File::open(&self.path)?;
        if file.metadata()?.ino() == self.inode { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotated_names_are_told_from_other_logs() {
        let pattern = Directory::of(Path::new("/logs/a.log")).rotated_name;
        for name in ["a.log.1", "a.log.2.gz", "a.log-20270102", "a.1.log", "a-2027-01-02T03-04-05.000-size.log.gz"] {
            assert!(pattern.is_match(name), "{name}");
        }
        for name in ["a.log", "a-2.log", "a.log.json", "a.log.1.xz", "ab.log.1", "a-error.log.1", "axlog.1"] {
            assert!(!pattern.is_match(name), "{name}");
        }
    }
}
