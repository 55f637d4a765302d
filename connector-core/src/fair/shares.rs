//! Divides a limited resource, such as connections or memory, between holders that take some and give it back.

use std::{
    collections::{BTreeMap, HashMap, VecDeque, hash_map::Entry},
    fmt,
    hash::Hash,
    sync::{Arc, Mutex},
};

use tokio::sync::oneshot;

use crate::{TenantId, lock};

/// A limited resource. Clones refer to the same one.
///
/// Each holder is *assured* of a small amount, and what it holds beyond that is its *surplus*. The surplus of all holders
/// together is limited, so that one holder never has more than half of the capacity. The rest can be taken only in
/// assured amounts, so it takes many holders to use it up. Of the holders that wait, the one that holds least goes first.
///
/// ```
/// use connector_core::fair::Shares;
///
/// let connections = Shares::new(16, 1);
/// let _greedy = connections.try_take(&"acme", 8).expect("half of them");
/// assert!(connections.try_take(&"acme", 1).is_none());
/// assert!(connections.try_take(&"globex", 1).is_some());
/// ```
pub struct Shares<K = TenantId>(Arc<Mutex<Ledger<K>>>);

/// Who holds how much, and who waits.
struct Ledger<K> {
    capacity: usize,
    assured: usize,
    /// A further limit for one holder, which matters only if it is less than half of the capacity.
    max_per_holder: usize,
    /// What all holders have together.
    held: usize,
    /// What all holders have beyond their assured amounts.
    surplus: usize,
    holders: HashMap<K, Holder>,
    /// The holders that wait, in the order in which they are served.
    queue: BTreeMap<Place, K>,
    /// Each waiter gets the next number, which identifies it and records the order of arrival.
    last_ticket: u64,
}

#[derive(Default)]
struct Holder {
    held: usize,
    waiters: VecDeque<Waiter>,
}

struct Waiter {
    ticket: u64,
    amount: usize,
    served: oneshot::Sender<()>,
}

/// A holder's place in the queue. Places sort by their fields in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// What the holder would have once its first waiter is served.
    would_hold: usize,
    ticket: u64,
}

impl<K: Clone + Eq + Hash> Shares<K> {
    /// `capacity` units, of which each holder is assured of `assured` while there are any.
    pub fn new(capacity: usize, assured: usize) -> Self {
        Self(Arc::new(Mutex::new(Ledger {
            capacity,
            assured: assured.min(capacity.div_ceil(2)),
            max_per_holder: usize::MAX,
            held: 0,
            surplus: 0,
            holders: HashMap::new(),
            queue: BTreeMap::new(),
            last_ticket: 0,
        })))
    }

    /// Lets one holder have at most this much, where that is less than half.
    pub fn at_most(self, most: usize) -> Self {
        self.set_max_per_holder(most);
        self
    }

    pub(super) fn set_max_per_holder(&self, most: usize) {
        lock(&self.0).max_per_holder = most;
    }

    /// Takes `amount` for `holder`, if the rules allow that right now.
    pub fn try_take(&self, holder: &K, amount: usize) -> Option<Share<K>> {
        if !lock(&self.0).try_take(holder, amount) {
            return None;
        }
        Some(self.share(holder, amount, State::Held))
    }

    /// Waits until `holder` may take `amount`. An amount above the most that one holder may have is lowered to that.
    pub async fn take(&self, holder: &K, amount: usize) -> Share<K> {
        let (served, turn) = oneshot::channel();
        // The share exists before the wait, so that dropping this future takes the waiter out of the queue.
        let mut share = self.take_or_enqueue(holder, amount, served);
        if let State::Queued { .. } = share.state {
            // This cannot fail: only dropping this share drops the sender without using it.
            let _ = turn.await;
            share.state = State::Held;
        }
        share
    }

    /// How much `holder` has.
    pub fn held_by(&self, holder: &K) -> usize {
        lock(&self.0).held_by(holder)
    }

    fn take_or_enqueue(&self, holder: &K, amount: usize, served: oneshot::Sender<()>) -> Share<K> {
        let mut ledger = lock(&self.0);
        let amount = amount.min(ledger.max_per_holder).min(ledger.half());
        // A holder that already waits must queue, or its small requests could keep overtaking its large one.
        let state = if !ledger.is_waiting(holder) && ledger.try_take(holder, amount) {
            State::Held
        } else {
            let ticket = ledger.enqueue(holder, amount, served);
            State::Queued { ticket }
        };
        self.share(holder, amount, state)
    }

    fn share(&self, holder: &K, amount: usize, state: State) -> Share<K> {
        Share {
            shares: self.clone(),
            holder: holder.clone(),
            amount,
            state,
        }
    }
}

impl<K: Clone + Eq + Hash> Ledger<K> {
    fn held_by(&self, holder: &K) -> usize {
        self.holders.get(holder).map_or(0, |holder| holder.held)
    }

    fn is_waiting(&self, holder: &K) -> bool {
        self.holders
            .get(holder)
            .is_some_and(|holder| !holder.waiters.is_empty())
    }

    fn half(&self) -> usize {
        self.capacity.div_ceil(2)
    }

    fn surplus_of(&self, held: usize) -> usize {
        held.saturating_sub(self.assured)
    }

    fn allows(&self, holder: &K, amount: usize) -> bool {
        let before = self.held_by(holder);
        let after = before.saturating_add(amount);
        let more_surplus = self.surplus_of(after) - self.surplus_of(before);
        let room_for_surplus = self.half() - self.assured - self.surplus;
        let free = self.capacity - self.held;
        after <= self.max_per_holder && amount <= free && more_surplus <= room_for_surplus
    }

    fn try_take(&mut self, holder: &K, amount: usize) -> bool {
        let allowed = self.allows(holder, amount);
        if allowed {
            self.change(holder, |holder| holder.held += amount);
        }
        allowed
    }

    fn enqueue(&mut self, holder: &K, amount: usize, served: oneshot::Sender<()>) -> u64 {
        self.last_ticket += 1;
        let ticket = self.last_ticket;
        self.change(holder, |holder| {
            holder.waiters.push_back(Waiter { ticket, amount, served })
        });
        ticket
    }

    /// Serves those who wait, for as long as the first of them can be served.
    fn serve(&mut self) {
        while let Some((place, key)) = self.queue.first_key_value()
            && self.allows(key, place.would_hold - self.held_by(key))
        {
            self.change(&key.clone(), |holder| {
                if let Some(waiter) = holder.waiters.pop_front() {
                    holder.held += waiter.amount;
                    let _ = waiter.served.send(());
                }
            });
        }
    }

    /// The one place where a holder changes, so that the totals and the queue always agree with the holders.
    fn change(&mut self, key: &K, change: impl FnOnce(&mut Holder)) {
        let mut entry = match self.holders.entry(key.clone()) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry(Holder::default()),
        };
        let holder = entry.get_mut();
        self.held -= holder.held;
        self.surplus -= holder.held.saturating_sub(self.assured);
        if let Some(place) = holder.place() {
            self.queue.remove(&place);
        }

        change(holder);

        self.held += holder.held;
        self.surplus += holder.held.saturating_sub(self.assured);
        if let Some(place) = holder.place() {
            self.queue.insert(place, key.clone());
        }
        if holder.held == 0 && holder.waiters.is_empty() {
            entry.remove();
        }
    }
}

impl Holder {
    fn place(&self) -> Option<Place> {
        self.waiters.front().map(|first| Place {
            would_hold: self.held + first.amount,
            ticket: first.ticket,
        })
    }
}

impl<K> Clone for Shares<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K> fmt::Debug for Shares<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ledger = lock(&self.0);
        f.debug_struct("Shares")
            .field("capacity", &ledger.capacity)
            .field("held", &ledger.held)
            .finish()
    }
}

/// An amount that is held until this is dropped.
#[derive(Debug)]
#[must_use = "dropping a share gives it back"]
pub struct Share<K: Clone + Eq + Hash = TenantId> {
    shares: Shares<K>,
    holder: K,
    amount: usize,
    state: State,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Held,
    /// The share was put in the queue. It may have been served since, without its task having noticed yet.
    Queued {
        ticket: u64,
    },
}

impl<K: Clone + Eq + Hash> Share<K> {
    /// The holder that it was taken for.
    pub fn holder(&self) -> &K {
        &self.holder
    }

    /// Takes `amount` more if the rules allow that right now, and says whether they did.
    #[must_use]
    pub fn try_grow(&mut self, amount: usize) -> bool {
        let taken = lock(&self.shares.0).try_take(&self.holder, amount);
        if taken {
            self.amount += amount;
        }
        taken
    }
}

impl<K: Clone + Eq + Hash> Drop for Share<K> {
    fn drop(&mut self) {
        let mut ledger = lock(&self.shares.0);
        ledger.change(&self.holder, |holder| {
            let place_among_waiters = match self.state {
                State::Held => None,
                State::Queued { ticket } => holder.waiters.iter().position(|waiter| waiter.ticket == ticket),
            };
            if let Some(place) = place_among_waiters {
                holder.waiters.remove(place);
            } else {
                holder.held -= self.amount;
            }
        });
        ledger.serve();
    }
}
