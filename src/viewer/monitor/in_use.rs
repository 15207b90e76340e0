//! Keeping the arrays of other libraries alive until the GPU has read them.

use std::collections::VecDeque;

use super::array::Span;
use crate::cuda::Event;
use crate::error::Result;

/// A loop that is further ahead of the GPU than this is made to wait, or each of its arrays would need new memory.
const MOST_ARRAYS: usize = 64;
const MOST_BYTES: usize = 1 << 30;

struct Entry {
    /// The end of the last work that reads the array.
    read: Event,
    /// The feed that reads it. The frames of one feed are in order with each other.
    feed: u64,
    /// The addresses of the frame's arrays.
    spans: Vec<Span>,
    _owner: Box<dyn Send>,
}

/// The owners of arrays, oldest first.
#[derive(Default)]
pub(super) struct ArraysInUse(VecDeque<Entry>);

impl ArraysInUse {
    pub fn add(&mut self, read: Event, feed: u64, spans: Vec<Span>, owner: Box<dyn Send>) {
        // The new owner keeps the same memory, for longer.
        self.0.pop_back_if(|last| last.spans == spans && last.feed == feed);
        self.0.push_back(Entry { read, feed, spans, _owner: owner });
    }

    /// Drops the owners of the arrays that have been read, and waits for the oldest while there are too many.
    pub fn release(&mut self) -> Result<()> {
        while let Some(oldest) = self.0.front() {
            let bytes: usize = self.0.iter().flat_map(|entry| &entry.spans).map(Span::len).sum();
            if self.0.len() > MOST_ARRAYS || self.0.len() > 2 && bytes > MOST_BYTES {
                oldest.read.wait()?;
            } else if !oldest.read.is_passed()? {
                break;
            }
            self.0.pop_front();
        }
        Ok(())
    }
}

impl Drop for ArraysInUse {
    /// Waits for each array to be read. One that may still be in use is leaked.
    fn drop(&mut self) {
        while let Some(oldest) = self.0.front() {
            if oldest.read.wait().is_err() {
                return std::mem::forget(std::mem::take(&mut self.0));
            }
            self.0.pop_front();
        }
    }
}
