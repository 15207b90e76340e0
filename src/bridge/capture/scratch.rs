//! Temporary memory for captured code, kept from frame to frame.

use crate::error::{Result, error};

/// The size of the smallest block.
const LEAST_BYTES: u64 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The code has not had it in this call.
    Idle,
    Taken,
    /// The code has had it and given it back. Queued work may still use it.
    Returned,
}

pub(super) struct Block<M> {
    pub memory: M,
    address: u64,
    size: u64,
    state: State,
    /// Whether a command buffer of the user's, which may be submitted again at any time, has used it.
    is_pinned: bool,
}

/// Blocks of memory of type `M`, each of which holds one allocation at a time.
pub(super) struct Pool<M> {
    blocks: Vec<Block<M>>,
}

impl<M> Default for Pool<M> {
    fn default() -> Self {
        Self { blocks: Vec::new() }
    }
}

/// Leaves up to a quarter more room, so that a slowly growing need makes few blocks.
fn block_size(bytes: u64) -> u64 {
    let step = (1 << bytes.max(1).ilog2() >> 2).max(LEAST_BYTES);
    bytes.max(1).checked_next_multiple_of(step).unwrap_or(u64::MAX)
}

impl<M> Pool<M> {
    /// Starts a call of the code, with every block free.
    pub fn begin(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.state = State::Idle);
    }

    /// The address of this many bytes. `make` gives a new block of a size, with its address.
    pub fn take(&mut self, bytes: u64, make: impl FnOnce(u64) -> Result<(M, u64)>) -> Result<u64> {
        let fitting = self.blocks.iter_mut().filter(|block| block.state != State::Taken && block.size >= bytes);
        if let Some(block) = fitting.min_by_key(|block| block.size) {
            block.state = State::Taken;
            return Ok(block.address);
        }
        let size = block_size(bytes);
        let (memory, address) = make(size)?;
        // The new block takes the place of the largest that has been outgrown.
        let idle = self.blocks.iter().enumerate().filter(|(_, block)| block.state == State::Idle && !block.is_pinned);
        if let Some((outgrown, _)) = idle.max_by_key(|(_, block)| block.size) {
            self.blocks.swap_remove(outgrown);
        }
        self.blocks.push(Block { memory, address, size, state: State::Taken, is_pinned: false });
        Ok(address)
    }

    pub fn give_back(&mut self, address: u64) -> Result<()> {
        let taken = self.blocks.iter_mut().find(|block| block.address == address && block.state == State::Taken);
        let block = taken.ok_or_else(|| {
            error!(InvalidValue, "{address:#x} is not scratch memory of this capture";
                "free each allocation once, by the address that it was given, in the call that made it")
        })?;
        block.state = State::Returned;
        Ok(())
    }

    /// The blocks that the code has had in this call.
    pub fn used(&self) -> impl Iterator<Item = &M> {
        self.blocks.iter().filter(|block| block.state != State::Idle).map(|block| &block.memory)
    }

    /// Keeps the blocks of this call for as long as the pool.
    pub fn pin_used(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.is_pinned |= block.state != State::Idle);
    }

    /// Drops all the blocks that are not pinned.
    pub fn trim(&mut self) {
        self.blocks.retain(|block| block.is_pinned);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each block is its own size, and lies after all earlier ones.
    #[derive(Default)]
    struct Rig {
        pool: Pool<u64>,
        end: u64,
        made: usize,
    }

    impl Rig {
        fn take(&mut self, bytes: u64) -> u64 {
            let make = |size| {
                self.made += 1;
                self.end += size;
                Ok((size, self.end - size))
            };
            self.pool.take(bytes, make).unwrap()
        }

        fn held(&self) -> u64 {
            self.pool.blocks.iter().map(|block| block.size).sum()
        }
    }

    #[test]
    fn live_allocations_never_overlap_and_a_steady_frame_makes_nothing() {
        let mut rig = Rig::default();
        let mut made_by_frame = Vec::new();
        for _ in 0..5 {
            let mut rng = fastrand::Rng::with_seed(8);
            let mut live: Vec<(u64, u64)> = Vec::new();
            rig.pool.begin();
            for _ in 0..200 {
                let bytes = rng.u64(0..100_000);
                let start = rig.take(bytes);
                assert!(live.iter().all(|&(other, size)| start + bytes <= other || other + size <= start));
                live.push((start, bytes));
                if rng.bool() {
                    rig.pool.give_back(live.swap_remove(rng.usize(..live.len())).0).unwrap();
                }
            }
            made_by_frame.push(rig.made);
        }
        assert_eq!(made_by_frame[1], made_by_frame[4]);
    }

    #[test]
    fn a_loop_and_a_growing_need_hold_little_more_than_the_largest_allocation() {
        let mut rig = Rig::default();
        for bytes in (1..=1000).map(|frame| frame * 10_000) {
            rig.pool.begin();
            for _ in 0..3 {
                let address = rig.take(bytes);
                rig.pool.give_back(address).unwrap();
                rig.pool.give_back(address).unwrap_err();
            }
            assert!(rig.held() <= bytes + bytes / 4);
        }
        assert!(rig.made < 50, "{}", rig.made);
    }

    #[test]
    fn a_pinned_block_outlasts_growth_and_trimming() {
        let mut rig = Rig::default();
        let pinned = rig.take(1000);
        rig.pool.pin_used();
        rig.pool.begin();
        rig.take(9000);
        rig.pool.trim();
        assert_eq!((rig.held(), rig.take(1000)), (1024, pinned));
    }
}
