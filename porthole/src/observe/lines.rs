//! Lines that a thread of their own writes out, so that a slow disk or a full pipe never blocks the runtime.
//!
//! The lines that come during one write all go out in the next, so under load many calls share a write. Waking the thread
//! costs more than a write does, so calls that end at about the same time share that too.

use std::{
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Condvar, Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use connector_core::lock;
use tokio::{runtime::Handle, sync::watch, task::yield_now, time::timeout};

use super::sink::{Sink, line_start};

/// With more than this waiting, the sink is not ready.
const BACKLOG: usize = 2_000_000;
/// Past this, the lines that can be spared are dropped and counted, so that they never hold up those that cannot.
const CAPACITY: usize = 250_000;
/// A write that takes longer means that the sink is blocked.
const STALL: Duration = Duration::from_secs(2);
/// The rest after a write that took only a part, as one to a full pipe that does not block.
const REST: Duration = Duration::from_millis(1);
const RETRY: Duration = Duration::from_millis(200);
/// Once lines have shared a batch, others are expected to for this many batches.
const BUSY_BATCHES: u8 = 16;

#[derive(Clone)]
pub(crate) struct Lines(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Wakes the thread when lines have come, and whoever flushes when they have gone.
    changed: Condvar,
    /// The number of the last batch that was written whole.
    written: watch::Sender<u64>,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    batch: Batch,
    /// How many batches have been begun.
    batches: u64,
    writing_since: Option<Instant>,
    /// For how many more batches it counts as under load.
    stays_busy_for: u8,
    asleep: bool,
    is_flushing: bool,
    failure: Option<String>,
    dropped_in_all: u64,
    /// The lines that were dropped since the last line that said so.
    dropped_unreported: u64,
}

/// Wakes the thread when it is dropped, which also happens if the runtime stops before it has run the task that holds this.
struct Alarm(Lines);

impl Drop for Alarm {
    fn drop(&mut self) {
        let Self(Lines(shared)) = self;
        let mut state = lock(&shared.state);
        // An earlier alarm may have had these lines written already.
        if !state.waiting.is_empty() && std::mem::take(&mut state.asleep) {
            drop(state);
            shared.changed.notify_all();
        }
    }
}

/// The lines that are being written.
#[derive(Clone, Default)]
struct Batch {
    /// Shared, so that the thread can write them without holding the lock.
    bytes: Arc<Vec<u8>>,
    /// How many of the bytes have been written.
    done: usize,
}

impl Lines {
    pub(crate) fn stderr() -> Self {
        Self::start(Sink::Stderr)
    }

    pub(crate) fn file(path: PathBuf) -> io::Result<Self> {
        Sink::file(path).map(Self::start)
    }

    /// Takes whole lines, if there is room.
    pub(crate) fn push(&self, lines: &[u8]) {
        drop(self.push_within(CAPACITY, lines));
    }

    /// Takes whole lines in any case. The caller bounds them, by starting no work while there is [`Self::trouble`].
    pub(crate) fn keep(&self, lines: &[u8]) {
        drop(self.push_within(usize::MAX, lines));
    }

    /// Like [`Self::keep`], but under load the thread is woken only once the runtime has done the other work that is ready.
    pub(crate) fn keep_with_others(&self, lines: &[u8]) {
        let Some(alarm) = self.push_within(usize::MAX, lines) else {
            return;
        };
        // A call that comes alone would only be held up.
        let is_busy = lock(&self.0.state).stays_busy_for > 0;
        if is_busy && let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move {
                yield_now().await;
                drop(alarm);
            });
        }
    }

    /// Gives the duty to wake the thread, if it sleeps. Each caller gets its own, so that none waits on a busy worker
    /// of another.
    fn push_within(&self, capacity: usize, lines: &[u8]) -> Option<Alarm> {
        let mut state = lock(&self.0.state);
        if state.waiting.len() > capacity {
            state.dropped_in_all += 1;
            state.dropped_unreported += 1;
            return None;
        }
        if !state.waiting.is_empty() {
            state.stays_busy_for = BUSY_BATCHES;
        }
        state.waiting.extend_from_slice(lines);
        state.asleep.then(|| Alarm(self.clone()))
    }

    /// Why lines are not getting out, if they are not.
    pub(crate) fn trouble(&self) -> Option<String> {
        let state = lock(&self.0.state);
        if state.failure.is_some() {
            return state.failure.clone();
        }
        let is_stalled = state.writing_since.is_some_and(|since| since.elapsed() > STALL);
        (is_stalled || state.waiting.len() > BACKLOG).then(|| "it does not take them as fast as they come".into())
    }

    pub(crate) fn has_room(&self) -> bool {
        lock(&self.0.state).waiting.len() <= CAPACITY
    }

    /// Waits for the lines taken so far to reach the operating system, and says whether they did. It gives up only when the
    /// sink is at fault, since the time can also have gone to other tenants' work.
    pub(crate) async fn written(&self) -> bool {
        let batch = {
            let state = lock(&self.0.state);
            state.batches + u64::from(!state.waiting.is_empty())
        };
        let mut written = self.0.written.subscribe();
        let began = Instant::now();
        while timeout(RETRY, written.wait_for(|written| *written >= batch))
            .await
            .is_err()
        {
            // The alarm for these lines may still be waiting for its turn on a busy worker.
            drop(Alarm(self.clone()));
            if began.elapsed() >= STALL && self.trouble().is_some() {
                return false;
            }
        }
        true
    }

    pub(crate) fn dropped(&self) -> u64 {
        lock(&self.0.state).dropped_in_all
    }

    /// The lines that are not known to have been written whole.
    pub(crate) fn unwritten(&self) -> Vec<u8> {
        let state = lock(&self.0.state);
        let Batch { bytes, done } = &state.batch;
        let note = dropped_note(state.dropped_unreported);
        [&bytes[line_start(bytes, *done)..], &state.waiting, note.as_bytes()].concat()
    }

    /// Waits a while for all lines to be written, and says whether they were.
    pub(crate) fn flush(&self) -> bool {
        let unwritten = |state: &mut State| !state.waiting.is_empty() || state.writing_since.is_some();
        let mut state = lock(&self.0.state);
        state.is_flushing = true;
        // The runtime that holds an alarm may be the very one that waits here.
        self.0.changed.notify_all();
        self.0
            .changed
            .wait_timeout_while(state, STALL, unwritten)
            .is_ok_and(|(_, wait)| !wait.timed_out())
    }

    fn start(mut sink: Sink) -> Self {
        let lines = Self(Arc::default());
        let for_thread = lines.clone();
        thread::spawn(move || {
            loop {
                for_thread.write_once(&mut sink);
            }
        });
        lines
    }

    /// Waits for lines, makes one write, and tells those who wait for it.
    fn write_once(&self, sink: &mut Sink) {
        let batch = self.batch();
        let outcome = sink.write(&batch.bytes, batch.done);
        // The next batch can reuse the buffer only if nobody else holds it.
        drop(batch);

        let mut state = lock(&self.0.state);
        state.failure = outcome.as_ref().err().map(ToString::to_string);
        if let Ok(done) = outcome {
            state.batch.done = done;
            if done == state.batch.bytes.len() {
                state.writing_since = None;
            }
        }
        let is_finished = state.writing_since.is_none();
        let number = state.batches;
        let is_flushing = state.is_flushing;
        drop(state);

        if is_finished {
            self.0.written.send_replace(number);
        } else {
            thread::sleep(if outcome.is_ok() { REST } else { RETRY });
        }
        if is_flushing {
            self.0.changed.notify_all();
        }
    }

    /// The batch that is not finished, or else the next, once there are lines.
    fn batch(&self) -> Batch {
        let mut state = lock(&self.0.state);
        if state.writing_since.is_none() {
            while state.waiting.is_empty() {
                state.asleep = true;
                state = self.0.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
            state.asleep = false;
            state.begin_batch();
        }
        state.batch.clone()
    }
}

impl State {
    /// Makes the waiting lines the batch. The two buffers change places, so that neither is allocated again.
    fn begin_batch(&mut self) {
        let bytes = Arc::make_mut(&mut self.batch.bytes);
        bytes.clear();
        bytes.shrink_to(65_536);
        std::mem::swap(bytes, &mut self.waiting);
        bytes.extend(dropped_note(self.dropped_unreported).bytes());
        self.dropped_unreported = 0;
        self.batch.done = 0;
        self.batches += 1;
        self.stays_busy_for = self.stays_busy_for.saturating_sub(1);
        self.writing_since = Some(Instant::now());
    }
}

fn dropped_note(count: u64) -> String {
    if count == 0 {
        String::new()
    } else {
        format!("{{\"dropped_lines\":{count}}}\n")
    }
}

/// For the log, which writes each event in one piece.
impl Write for Lines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, pin::pin};

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_line_is_written_although_its_alarm_is_stuck_on_a_busy_worker() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("audit.jsonl");
        let lines = Lines::file(path.clone()).unwrap();
        while !lock(&lines.0.state).asleep {
            thread::sleep(REST);
        }

        let _stuck = lines.push_within(usize::MAX, b"a record\n").unwrap();
        let mut written = pin!(lines.written());
        assert_eq!(written.as_mut().now_or_never(), None);
        // The call's own worker is busy too, for longer than a write may take.
        thread::sleep(STALL + RETRY);

        assert_eq!(timeout(5 * STALL, written).await, Ok(true));
        assert_eq!(fs::read_to_string(path).unwrap(), "a record\n");
    }
}
