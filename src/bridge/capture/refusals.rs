//! Remembering which captures had to be lent, so that a steady frame makes no attempt.

use std::collections::HashMap;

use crate::Reason;

/// How many calls are lent with no attempt after a first failure. What stood in the way may have been a first frame's
/// own set-up.
const FIRST_PAUSE: u32 = 16;
const LONGEST_PAUSE: u32 = 4096;
/// Far more than a program has places that capture.
const MOST_KEYS: usize = 4096;

struct Refusal {
    reason: Reason,
    pause: u32,
    calls_left: u32,
}

/// The captures whose last attempts failed, by their keys.
#[derive(Default)]
pub(super) struct Refusals(HashMap<u64, Refusal>);

impl Refusals {
    /// Counts a call, and gives the reason if it is to be lent with no attempt.
    pub fn skip(&mut self, key: u64) -> Option<Reason> {
        let refusal = self.0.get_mut(&key)?;
        refusal.calls_left = refusal.calls_left.checked_sub(1)?;
        Some(refusal.reason.clone())
    }

    pub fn note_failure(&mut self, key: u64, reason: Reason) {
        let pause = self.0.get(&key).map_or(FIRST_PAUSE, |last| (4 * last.pause).min(LONGEST_PAUSE));
        if self.0.len() >= MOST_KEYS {
            self.clear();
        }
        self.0.insert(key, Refusal { reason, pause, calls_left: pause });
    }

    pub fn note_success(&mut self, key: u64) {
        self.0.remove(&key);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[test]
fn attempts_become_rare_while_they_fail_and_a_success_starts_afresh() {
    let mut refusals = Refusals::default();
    let attempts_in = |refusals: &mut Refusals, calls| {
        let is_attempted = |_: &u32| {
            let is_attempted = refusals.skip(1).is_none();
            if is_attempted {
                refusals.note_failure(1, Reason::NoPtx);
            }
            assert_eq!(refusals.skip(2), None);
            is_attempted
        };
        Vec::from_iter((0..calls).filter(is_attempted))
    };
    assert_eq!(attempts_in(&mut refusals, 10_000), [0, 17, 82, 339, 1364, 5461, 9558]);
    refusals.note_success(1);
    assert_eq!(attempts_in(&mut refusals, 20), [0, 17]);
}
