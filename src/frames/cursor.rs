//! Whose turn it is in a ring.

use crate::bridge::RingTurn;
use crate::error::{Result, ensure};

const MOST_SLOTS: usize = 64;

/// Counts a ring's fills and draws.
pub(super) struct Cursor {
    slots: u64,
    filled: u64,
    drawn: u64,
}

impl Cursor {
    pub fn new(slots: usize) -> Result<Self> {
        ensure!((1..=MOST_SLOTS).contains(&slots), InvalidSize, "a ring cannot have {slots} slots";
            "give it 1 to {MOST_SLOTS}");
        Ok(Self { slots: slots as u64, filled: 0, drawn: 0 })
    }

    /// How many frames are filled and not yet drawn.
    pub fn pending(&self) -> usize {
        (self.filled - self.drawn) as usize
    }

    fn turn(&self, frame: u64) -> RingTurn {
        RingTurn { slot: ((frame - 1) % self.slots) as usize, frame, previous_frame: frame.saturating_sub(self.slots) }
    }

    /// Takes the next turn at filling. If `fill` fails, the turn comes again.
    pub fn fill<T>(&mut self, fill: impl FnOnce(RingTurn) -> Result<T>) -> Result<T> {
        ensure!(self.filled - self.drawn < self.slots, OutOfTurn,
            "all {} slots of the ring are filled", self.slots; "draw one first");
        let value = fill(self.turn(self.filled + 1))?;
        self.filled += 1;
        Ok(value)
    }

    /// Takes the next turn at drawing. If `draw` fails, the turn comes again.
    pub fn draw<T>(&mut self, draw: impl FnOnce(RingTurn) -> Result<T>) -> Result<T> {
        ensure!(self.pending() > 0, OutOfTurn, "no slot of the ring is filled"; "fill one first");
        let value = draw(self.turn(self.drawn + 1))?;
        self.drawn += 1;
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::error;

    #[test]
    fn every_frame_is_drawn_once_in_order_and_before_its_slot_is_filled_again() {
        let mut rng = fastrand::Rng::with_seed(6);
        for count in [1, 2, 3, 64] {
            let mut cursor = Cursor::new(count).unwrap();
            let mut slots = vec![0; count];
            let mut last_drawn = 0;
            for _ in 0..3000 {
                let pending = cursor.pending();
                let fails = rng.u8(..5) == 0;
                let work = || if fails { Err(error!(Other, "the work failed"; "")) } else { Ok(()) };
                if rng.bool() {
                    let filled = cursor.fill(|turn| {
                        assert_eq!(slots[turn.slot], turn.previous_frame);
                        assert!(turn.previous_frame <= last_drawn);
                        work().map(|()| slots[turn.slot] = turn.frame)
                    });
                    assert_eq!(filled.is_ok(), pending < count && !fails);
                } else {
                    let drawn = cursor.draw(|turn| {
                        assert_eq!([slots[turn.slot], turn.frame], [last_drawn + 1; 2]);
                        work().map(|()| last_drawn = turn.frame)
                    });
                    assert_eq!(drawn.is_ok(), pending > 0 && !fails);
                }
            }
            assert!(last_drawn > 500);
        }
        assert!(Cursor::new(0).is_err() && Cursor::new(65).is_err());
    }
}
