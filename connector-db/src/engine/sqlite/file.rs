//! Which file a path leads to, and the handover when another takes its place.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use connector_core::lock;
use tokio::time::sleep;

use super::{
    log::{Log, Salt},
    turns::Turns,
};

/// The file that was last seen at each real path. Locks belong to the whole process, so this does too.
static SEEN: Mutex<BTreeMap<PathBuf, Seen>> = Mutex::new(BTreeMap::new());

struct Seen {
    inode: Inode,
    salt: Arc<Mutex<Option<Salt>>>,
    open: Weak<OpenFile>,
}

#[derive(Clone, Copy, PartialEq)]
struct Inode {
    device: u64,
    number: u64,
}

/// A file as it is at one moment.
///
/// A connection ends with its version and not only with its file: SQLite notices what other connections write, but can
/// miss a file that was copied over this one, and would go on reading pages from its cache.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Version {
    inode: Inode,
    length: u64,
    changed: (i64, i64),
}

impl Version {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let found = fs::metadata(path)?;
        let inode = Inode { device: found.dev(), number: found.ino() };
        Ok(Self { inode, length: found.len(), changed: (found.ctime(), found.ctime_nsec()) })
    }

    pub(super) fn is_same_file(self, other: Self) -> bool {
        self.inode == other.inode
    }
}

/// A file to which this process has connections. Each holds this until it is closed.
pub(super) struct OpenFile {
    pub(super) path: PathBuf,
    pub(super) turns: Turns,
    /// That of its write-ahead log, when that was last looked at.
    salt: Arc<Mutex<Option<Salt>>>,
    is_replaced: AtomicBool,
}

impl OpenFile {
    /// The file that is at `path` now. If it has replaced another, this waits for the connections to that one to end,
    /// since both would use the same shared memory file.
    pub(super) async fn at(path: &Path) -> io::Result<(Arc<Self>, Version)> {
        loop {
            let path = path.canonicalize()?;
            let version = Version::of(&path)?;
            if let Some(file) = Self::unless_held_up(path, version.inode)? {
                return Ok((file, version));
            }
            sleep(Duration::from_millis(2)).await;
        }
    }

    pub(super) fn is_replaced(&self) -> bool {
        self.is_replaced.load(Relaxed)
    }

    pub(super) fn log(&self) -> Option<Log> {
        let log = Log::of(&self.path);
        *lock(&self.salt) = log.as_ref().map(|log| log.salt);
        log
    }

    fn unless_held_up(path: PathBuf, inode: Inode) -> io::Result<Option<Arc<Self>>> {
        let mut all = lock(&SEEN);
        let mut salt = Arc::default();
        if let Some(seen) = all.get(&path) {
            match (seen.open.upgrade(), seen.inode == inode) {
                (Some(open), true) if !open.is_replaced() => return Ok(Some(open)),
                (Some(old), _) => {
                    old.is_replaced.store(true, Relaxed);
                    return Ok(None);
                }
                (None, true) => salt = seen.salt.clone(),
                // SQLite would lay the old file's pages over the new one's, and give rows that are in neither.
                (None, false) if Log::of(&path).is_some_and(|log| Some(log.salt) == *lock(&seen.salt)) => {
                    return Err(io::Error::other(
                        "the file was replaced, and the -wal file beside it is still the old one's; remove that",
                    ));
                }
                (None, false) => {}
            }
        }
        let turns = Turns::new(path.clone());
        let file = Arc::new(Self { path: path.clone(), turns, salt: Arc::clone(&salt), is_replaced: false.into() });
        all.insert(path, Seen { inode, salt, open: Arc::downgrade(&file) });
        Ok(Some(file))
    }
}
