//! Where lines end up: standard error, or whichever file has a given name right now.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

pub(super) enum Sink {
    Stderr,
    File {
        path: PathBuf,
        /// `None` until the first write.
        open: Option<Opened>,
    },
}

pub(super) struct Opened {
    file: File,
    identity: Identity,
}

/// What tells a file from any other that has had its name.
#[derive(PartialEq)]
struct Identity {
    device: u64,
    inode: u64,
}

impl From<fs::Metadata> for Identity {
    fn from(found: fs::Metadata) -> Self {
        Self {
            device: found.dev(),
            inode: found.ino(),
        }
    }
}

impl Sink {
    /// Fails if the file cannot be written. A FIFO is left for later, since opening it waits for a reader.
    pub(super) fn file(path: PathBuf) -> io::Result<Self> {
        if !fs::metadata(&path).is_ok_and(|found| found.file_type().is_fifo()) {
            append(&path)?;
        }
        Ok(Self::File { path, open: None })
    }

    /// Writes some of `batch` from `done` on, and gives the new `done`. It may block for any time.
    pub(super) fn write(&mut self, batch: &[u8], done: usize) -> io::Result<usize> {
        let Self::File { path, open } = self else {
            return advance(io::stderr(), batch, done);
        };
        // Lines for a file that was rotated away or deleted would be lost without a sign.
        if let Some(Opened { file, identity }) = open
            && fs::metadata(&path).is_ok_and(|named| Identity::from(named) == *identity)
        {
            return advance(file, batch, done);
        }
        let mut file = append(path)?;
        if ends_within_a_line(path) {
            file.write_all(b"\n")?;
        }
        let identity = file.metadata()?.into();
        *open = Some(Opened { file, identity });
        // A line of which a full disk took only a part is written whole to the new file.
        Ok(line_start(batch, done))
    }
}

/// Where the line begins that has the byte at `place`.
pub(super) fn line_start(lines: &[u8], place: usize) -> usize {
    lines[..place]
        .iter()
        .rposition(|byte| *byte == b'\n')
        .map_or(0, |end| end + 1)
}

fn advance(mut sink: impl Write, batch: &[u8], done: usize) -> io::Result<usize> {
    match sink.write(&batch[done..]) {
        Ok(0) => Err(io::ErrorKind::WriteZero.into()),
        Ok(count) => Ok(done + count),
        // Some parents make our pipe non-blocking. Full for a moment, it is slow and not broken.
        Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => Ok(done),
        Err(error) => Err(error),
    }
}

fn append(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

/// A crash or a full disk can leave a file that ends within a line. The next record must not be glued to that piece.
fn ends_within_a_line(path: &Path) -> bool {
    let end = fs::metadata(path)
        .ok()
        .filter(fs::Metadata::is_file)
        .and_then(|found| found.len().checked_sub(1));
    let mut last = [0];
    end.is_some_and(|end| {
        File::open(path)
            .and_then(|file| file.read_exact_at(&mut last, end))
            .is_ok()
            && last != *b"\n"
    })
}
