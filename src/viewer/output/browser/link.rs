//! Pacing one client by its answers, so that no queue builds up on the way to it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// How long a picture may take to pass the link's narrowest part.
const PICTURE_TIME: f64 = 0.033;
/// The bytes a second that are assumed until they have been measured.
const FIRST_RATE: f64 = 2e6;
/// A busy client answers late whatever a picture's size, so below this the frame rate falls and not the quality.
const LEAST_BUDGET: usize = 6000;
const MOST_IN_FLIGHT: usize = 8;
/// The round trip is measured this often on an empty link. That also shows whether the client is still there.
const PROBE_EVERY: Duration = Duration::from_secs(5);

struct Sent {
    number: u32,
    at: Instant,
    bytes: usize,
}

/// What is known of the way to a client.
pub(super) struct Link {
    /// The messages that it has not yet answered, oldest first.
    in_flight: VecDeque<Sent>,
    last_number: u32,
    /// Bytes a second, with the client's own decoding counted in.
    rate: Option<f64>,
    round_trip: Duration,
    answered_at: Option<Instant>,
    probed_at: Option<Instant>,
    /// When the last message will have left the narrowest part.
    free_at: Option<Instant>,
    /// Whether answers have been given up on, and none has come since.
    pub is_silent: bool,
}

/// What may be sent next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Turn {
    /// An empty message.
    Probe,
    /// A picture, from this time on.
    Picture(Option<Instant>),
    /// Nothing, until an answer comes.
    Wait,
}

impl Link {
    pub fn new() -> Self {
        Self {
            in_flight: VecDeque::new(),
            last_number: 0,
            rate: None,
            round_trip: Duration::ZERO,
            answered_at: None,
            probed_at: None,
            free_at: None,
            is_silent: false,
        }
    }

    fn rate(&self) -> f64 {
        self.rate.unwrap_or(FIRST_RATE)
    }

    /// The size that a picture should stay within.
    pub fn budget(&self) -> usize {
        ((self.rate() * PICTURE_TIME) as usize).max(LEAST_BUDGET)
    }

    /// When the oldest message that has no answer was sent.
    pub fn waiting_since(&self) -> Option<Instant> {
        self.in_flight.front().map(|sent| sent.at)
    }

    pub fn turn(&self, now: Instant) -> Turn {
        if self.probed_at.is_none_or(|probed_at| now - probed_at >= PROBE_EVERY) {
            return if self.in_flight.is_empty() { Turn::Probe } else { Turn::Wait };
        }
        // The link holds this much with nothing waiting in a queue.
        let room = self.rate() * self.round_trip.as_secs_f64();
        let bytes: usize = self.in_flight.iter().map(|sent| sent.bytes).sum();
        let is_probing = self.in_flight.front().is_some_and(|sent| sent.bytes == 0);
        match is_probing || bytes as f64 > room || self.in_flight.len() >= MOST_IN_FLIGHT {
            true => Turn::Wait,
            false => Turn::Picture(self.free_at.filter(|_| !self.in_flight.is_empty())),
        }
    }

    /// Notes a message, and gives the number that its answer will have. One of no bytes is a probe.
    pub fn send(&mut self, now: Instant, bytes: usize) -> u32 {
        if bytes == 0 {
            self.probed_at = Some(now);
        }
        self.last_number = self.last_number.wrapping_add(1);
        self.free_at = Some(now + Duration::from_secs_f64((bytes as f64 / self.rate()).min(1.0)));
        self.in_flight.push_back(Sent { number: self.last_number, at: now, bytes });
        self.last_number
    }

    /// Takes an answer, which stands for all earlier ones too. One to nothing that is in flight measures nothing.
    pub fn answer(&mut self, now: Instant, number: u32) {
        self.is_silent = false;
        let Some(position) = self.in_flight.iter().position(|sent| sent.number == number) else { return };
        let Sent { at, bytes, .. } = self.in_flight.drain(..=position).next_back().expect("it was found");
        let earlier_answer = self.answered_at.replace(now);
        self.round_trip = if bytes == 0 { now - at } else { self.round_trip.min(now - at) };
        if bytes == 0 {
            return;
        }
        let start = earlier_answer.into_iter().fold(at + self.round_trip, Instant::max);
        let seconds = now.saturating_duration_since(start).as_secs_f64().max(1e-4);
        let measured = bytes as f64 / seconds;
        // The time of a small picture is mostly noise, so it counts against the link only if it is long.
        if measured > self.rate() || bytes >= self.budget() / 4 || seconds > PICTURE_TIME {
            // Answers that arrive together make the link look fast, so the rate rises slowly.
            self.rate = Some(self.rate.map_or(measured, |rate| (rate * measured).sqrt().min(1.25 * rate)));
        }
    }

    /// Stops waiting for the answers that are due, and learns nothing from that.
    pub fn give_up(&mut self, now: Instant) {
        self.in_flight.clear();
        self.is_silent = true;
        self.probed_at = Some(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends pictures of the budget's size for a simulated minute, through a link with a queue of no limit. Gives the
    /// time from sending to showing of each, by the second in which it was sent.
    fn delays(one_way: Duration, rate_at: impl Fn(u64) -> f64) -> Vec<(u64, Duration)> {
        let mut rng = fastrand::Rng::with_seed(15);
        let start = Instant::now();
        let mut link = Link::new();
        let mut free_at = start;
        let mut answers = VecDeque::new();
        let mut delays = Vec::new();
        for millisecond in 0..60_000 {
            let now = start + Duration::from_millis(millisecond);
            while let Some((_, number)) = answers.pop_front_if(|(at, _)| *at <= now) {
                link.answer(now, number);
            }
            let bytes = match link.turn(now) {
                Turn::Probe => 0,
                Turn::Picture(from) if from.is_none_or(|from| from <= now) => link.budget().min(400_000),
                _ => continue,
            };
            free_at = free_at.max(now) + Duration::from_secs_f64(bytes as f64 / rate_at(millisecond / 1000));
            let shown = free_at + one_way + Duration::from_millis(rng.u64(..4));
            answers.push_back((shown + one_way, link.send(now, bytes)));
            delays.push((millisecond / 1000, shown - now));
        }
        delays
    }

    #[test]
    fn no_queue_builds_up_and_the_link_stays_in_use() {
        for (one_way, rate) in [(25, 1.25e6), (50, 1.25e6), (0, 1e8), (100, 5e4), (10, 1e7)] {
            let one_way = Duration::from_millis(one_way);
            let settled = Vec::from_iter(delays(one_way, |_| rate).into_iter().filter(|&(second, _)| second >= 5));
            let worst = settled.iter().map(|&(_, delay)| delay).max().unwrap();
            let picture_time = PICTURE_TIME.max(LEAST_BUDGET as f64 / rate);
            assert!(worst < one_way + Duration::from_secs_f64(1.8 * picture_time), "{one_way:?} {rate}: {worst:?}");
            assert!(settled.len() as f64 > 0.5 * 55.0 / picture_time, "{one_way:?} {rate}: {} pictures", settled.len());
        }
    }

    #[test]
    fn it_follows_a_link_that_slows_and_recovers() {
        let delays = delays(Duration::from_millis(25), |second| if (20..40).contains(&second) { 2e5 } else { 5e6 });
        let mut settled = delays.iter().filter(|&&(second, _)| second % 20 >= 5);
        assert!(settled.all(|&(_, delay)| delay < Duration::from_millis(90)));
    }

    #[test]
    fn a_client_that_does_not_answer_gets_nothing_more() {
        let now = Instant::now();
        let mut link = Link::new();
        let probe = link.send(now, 0);
        link.answer(now, probe + 1);
        assert_eq!(link.turn(now), Turn::Wait);
        link.answer(now, probe);
        assert_eq!(link.turn(now), Turn::Picture(None));
        link.send(now, 1000);
        assert_eq!([now, now + 2 * PROBE_EVERY].map(|later| link.turn(later)), [Turn::Wait; 2]);
    }
}
