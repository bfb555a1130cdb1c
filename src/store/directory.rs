//! The data directory: where it is, who has it, and its files.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::fault::Fault;

const FILE_NAME: &str = "history.db";
/// The database, and the two files that SQLite keeps beside it. The database is last, so that it is moved last.
const SUFFIXES: [&str; 3] = ["-wal", "-shm", ""];

/// `None` for a user who has no home.
pub fn default_path() -> Option<PathBuf> {
    let platform = directories::ProjectDirs::from("", "", "ratewatch")?;
    Some(platform.state_dir().unwrap_or(platform.data_local_dir()).to_owned())
}

/// Ours until it is dropped or the process ends, however that happens.
pub struct Directory {
    path: PathBuf,
    _lock: File,
}

impl Directory {
    /// The lock is on the directory itself, so that it can be had on a full or read-only disk.
    pub fn claim(path: &Path) -> Result<Self, Fault> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let lock = File::open(path)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(Fault::InUse),
            Err(TryLockError::Error(error)) => {
                tracing::warn!("cannot lock {} against a second agent: {error}", path.display())
            }
        }
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub fn database(&self) -> PathBuf {
        self.file("")
    }

    /// SQLite would create the file for all to read, and gives its companions the same mode.
    pub fn create_database(&self) -> io::Result<()> {
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(self.database()) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => created.map(drop),
        }
    }

    /// For files that were copied in with a wider mode. Those of another owner stay as they are.
    pub fn make_private(&self) {
        for file in SUFFIXES.map(|suffix| self.file(suffix)) {
            if let Ok(mode) = fs::metadata(&file).map(|metadata| metadata.permissions().mode())
                && mode & 0o077 != 0
            {
                let _ = fs::set_permissions(&file, Permissions::from_mode(mode & 0o700));
            }
        }
    }

    pub fn has_wal(&self) -> bool {
        self.file("-wal").exists()
    }

    pub fn size(&self) -> u64 {
        SUFFIXES.iter().filter_map(|suffix| fs::metadata(self.file(suffix)).ok()).map(|metadata| metadata.len()).sum()
    }

    /// Renames the database and its companions, and returns its new path.
    pub fn set_aside(&self, now: f64) -> io::Result<PathBuf> {
        self.make_private();
        let names = (now as u64..).map(|number| format!(".damaged-{number}"));
        let aside = names.into_iter().find(|name| !self.file(name).exists()).unwrap_or_default();
        for suffix in SUFFIXES.iter().filter(|suffix| self.file(suffix).exists()) {
            fs::rename(self.file(suffix), self.file(&format!("{aside}{suffix}")))?;
        }
        Ok(self.file(&aside))
    }

    fn file(&self, suffix: &str) -> PathBuf {
        self.path.join(format!("{FILE_NAME}{suffix}"))
    }
}
