//! Where the slots of the latest-frame exchange are.
//!
//! Neither side ever waits on the GPU for the other: each takes a slot only once the host has seen the other's work
//! on it complete. The consumer holds at most two slots, the one that it shows and one on its way back. Of four, the
//! producer is left with two, so it can always overwrite one while the GPU completes the other. With three, it can do
//! that once the consumer's second is back.

use std::collections::VecDeque;

use crate::error::Result;

/// The slots `S` that neither side is holding. A fence `F` tells when the renderer has finished with one.
pub(super) struct Slots<S, F> {
    pub free: Vec<S>,
    /// Oldest first. The GPU may still be filling them.
    pub published: VecDeque<S>,
    /// The slot that was shown before the present one.
    pub returning: Option<(S, F)>,
}

impl<S, F> Slots<S, F> {
    pub fn new(free: Vec<S>) -> Self {
        Self { published: VecDeque::with_capacity(free.len()), free, returning: None }
    }

    /// Frees the slot that the renderer has finished with, and every frame older than the newest complete one.
    /// Says whether the oldest frame left is complete.
    pub fn recycle(
        &mut self,
        is_filled: impl Fn(&S) -> Result<bool>,
        is_drawn: impl Fn(&F) -> Result<bool>,
    ) -> Result<bool> {
        if let Some((_, fence)) = &self.returning
            && is_drawn(fence)?
        {
            self.free.extend(self.returning.take().map(|(slot, _)| slot));
        }
        for newest in (0..self.published.len()).rev() {
            if is_filled(&self.published[newest])? {
                self.free.extend(self.published.drain(..newest));
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A slot for the producer: a free one, or else that of its newest frame. Only of two slots can there be none.
    pub fn take_to_fill(&mut self) -> Option<S> {
        self.free.pop().or_else(|| self.published.pop_back())
    }

    /// The oldest frame, which must be complete, unless the consumer already holds two.
    pub fn take_to_show(&mut self) -> Option<S> {
        if self.returning.is_none() { self.published.pop_front() } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The two sides, and the GPU behind each. A slot is the number of the frame in it, and a fence that of a draw.
    struct Model {
        slots: Slots<u64, u64>,
        shown: Option<u64>,
        published: u64,
        filled: u64,
        submitted: u64,
        drawn: u64,
    }

    impl Model {
        fn recycle(&mut self) -> bool {
            self.slots.recycle(|&frame| Ok(frame <= self.filled), |&draw| Ok(draw <= self.drawn)).unwrap()
        }

        fn publish(&mut self) {
            self.recycle();
            self.slots.take_to_fill().unwrap();
            self.published += 1;
            self.slots.published.push_back(self.published);
        }

        fn show(&mut self) {
            let is_complete = self.recycle();
            let Some(frame) = is_complete.then(|| self.slots.take_to_show()).flatten() else { return };
            assert!(frame <= self.filled && Some(frame) > self.shown);
            self.submitted += 1;
            self.slots.returning = self.shown.replace(frame).map(|old| (old, self.submitted));
        }
    }

    #[test]
    fn frames_are_shown_complete_and_in_order_and_the_last_one_in_the_end() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let count = rng.usize(3..=4);
            let slots = Slots::new(vec![0; count]);
            let mut model = Model { slots, shown: None, published: 0, filled: 0, submitted: 0, drawn: 0 };
            model.publish();
            for _ in 0..100 {
                let returning = model.slots.returning;
                match rng.u8(..4) {
                    0 => model.publish(),
                    1 => model.show(),
                    2 => model.filled = rng.u64(model.filled..=model.published),
                    _ => model.drawn = model.submitted,
                }
                let is_in_use = returning.is_some_and(|(_, draw)| draw > model.drawn);
                assert!(!is_in_use || model.slots.returning == returning, "a slot was freed while it was drawn");
                let Slots { free, published, returning } = &model.slots;
                let held = returning.iter().count() + model.shown.iter().count();
                assert_eq!(free.len() + published.len() + held, count);
            }
            model.filled = model.published;
            model.drawn = model.submitted;
            model.show();
            assert_eq!(model.shown, Some(model.published));
        }
    }
}
