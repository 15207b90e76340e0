//! One client of a hub, on any transport: what it is sent next, and what its messages do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use twox_hash::XxHash3_128;

use super::download::Download;
use super::hub::Hub;
use super::link::Turn;
use super::protocol::{Request, ToPage, picture_message};
use super::strips::{Encoded, Encoder, Texels};
use crate::error::Result;
use crate::parallel;
use crate::viewer::Event;

/// A picture that has not changed for this long is sent sharp.
const STILL_AFTER: Duration = Duration::from_millis(150);
const ROWS_BETWEEN_GLANCES: usize = 64;
/// A socket that gives no answer for this long is closed.
pub(super) const SOCKET_PATIENCE: Duration = Duration::from_secs(30);
/// A notebook passes on no answers while a cell runs. After the first wait, it gets a picture as often as the second.
const NOTEBOOK_PATIENCE: Duration = Duration::from_secs(1);
const UNANSWERED_INTERVAL: Duration = Duration::from_millis(100);
/// Nor can a running cell say when its view has appeared, so a silent one starts afresh after each of these seconds.
const FRESH_STARTS: [u64; 5] = [2, 4, 8, 16, 32];
/// The longest that a session sleeps before it looks at the clock.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);

/// A message for a page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// JSON.
    Text(String),
    /// A picture, or a part of one.
    Binary(Vec<u8>),
}

/// What the page has been sent.
#[derive(Default)]
struct Progress {
    encoder: Encoder,
    /// The number of the last frame that was looked at, and a hash of its size and texels.
    frame: u64,
    hash: Option<u128>,
    /// A hash of some of its rows, which tells at once that most moving pictures have changed.
    glance: u128,
    /// When the picture counts as still, and its first row that is not yet sharp.
    to_sharpen: Option<(Instant, usize)>,
    /// How many of `FRESH_STARTS` have passed.
    fresh_starts: usize,
    has_said_goodbye: bool,
}

/// A page that watches a viewer. One thread passes on what [`Session::next_message`] gives, and any other what the page
/// answers. [`PAGE_SCRIPT`](crate::viewer::PAGE_SCRIPT) is the page's side.
pub struct Session {
    hub: Arc<Hub>,
    id: u64,
    is_notebook: bool,
    opened_at: Instant,
    progress: Mutex<Progress>,
}

/// What a session does next.
enum Step {
    Send(Message),
    Encode { frame: Arc<Download>, budget: usize },
    Stop,
}

impl Progress {
    /// A new picture, or else some sharp rows of a still one, if either is due.
    fn encode(&mut self, frame: &Download, budget: usize) -> Option<Encoded> {
        let read = frame.read(|all| {
            let picture = Texels { all, width: frame.size.0 as usize };
            let hash_of = |seed, texels: &[[u8; 4]]| XxHash3_128::oneshot_with_seed(seed, texels.as_flattened());
            let whole_hash = || hash_of(frame.size.0.into(), all);
            let rows = all.chunks(picture.width).step_by(ROWS_BETWEEN_GLANCES);
            let glance = rows.fold(0, |hash: u128, row| hash_of(hash as u64, row));
            let (encoded, hash) = match std::mem::replace(&mut self.glance, glance) == glance {
                false => parallel::join(|| Some(self.encoder.moving(picture, budget)), whole_hash),
                true => {
                    let hash = whole_hash();
                    ((self.hash != Some(hash)).then(|| self.encoder.moving(picture, budget)), hash)
                }
            };
            self.hash = Some(hash);
            if encoded.is_some() {
                self.to_sharpen = Some((Instant::now() + STILL_AFTER, 0));
                return encoded;
            }
            let (still_at, top) = self.to_sharpen.filter(|&(still_at, _)| still_at <= Instant::now())?;
            let (encoded, end) = self.encoder.sharp(picture, top, budget);
            self.to_sharpen = (end < picture.height()).then_some((still_at, end));
            Some(encoded)
        });
        if read.is_none() {
            self.to_sharpen = None;
        }
        read.flatten()
    }
}

impl Session {
    pub(crate) fn open(hub: &Arc<Hub>, is_notebook: bool) -> Result<Self> {
        let id = hub.state.lock().add_client()?;
        Ok(Self { hub: hub.clone(), id, is_notebook, opened_at: Instant::now(), progress: Mutex::default() })
    }

    /// Takes a message from the page.
    pub fn receive(&self, text: &str) -> Result<()> {
        let request = Request::parse(text)?;
        let state = &mut *self.hub.state.lock();
        let Some(client) = state.clients.get_mut(&self.id) else { return Ok(()) };
        match request {
            Request::Size(size) => {
                client.size = Some(size);
                state.size = client.size;
            }
            Request::Input(event) => {
                if matches!(event, Event::Button(_, true)) {
                    state.size = client.size.or(state.size);
                }
                client.add_event(event);
                return Ok(());
            }
            Request::Shown(number) => client.link.answer(Instant::now(), number),
            Request::Watching(is_watching) => {
                client.is_watching = is_watching;
                client.is_blank |= is_watching;
            }
        }
        self.hub.changed.notify_all();
        Ok(())
    }

    /// Waits until the page should be sent something. `None` once the viewer or the session has ended.
    pub fn next_message(&self) -> Option<Message> {
        let progress = &mut *self.progress.lock();
        loop {
            let (frame, budget) = match self.next_step(progress) {
                Step::Send(message) => return Some(message),
                Step::Encode { frame, budget } => (frame, budget),
                Step::Stop => {
                    // After a farewell, a socket's page ends the session, which shows that all has reached it.
                    if self.is_notebook || !progress.has_said_goodbye {
                        self.close();
                    }
                    return None;
                }
            };
            if let Some(encoded) = progress.encode(&frame, budget) {
                let number =
                    self.hub.state.lock().clients.get_mut(&self.id)?.link.send(Instant::now(), encoded.bytes());
                return Some(Message::Binary(picture_message(number, Some((frame.size, &encoded)))));
            }
        }
    }

    fn next_step(&self, progress: &mut Progress) -> Step {
        let mut guard = self.hub.state.lock();
        loop {
            let state = &mut *guard;
            let now = Instant::now();
            let Some(client) = state.clients.get_mut(&self.id).filter(|_| !progress.has_said_goodbye) else {
                return Step::Stop;
            };
            let age = (now - self.opened_at).as_secs();
            if FRESH_STARTS.get(progress.fresh_starts).is_some_and(|&seconds| age >= seconds) {
                progress.fresh_starts += 1;
                client.is_blank |= client.link.is_silent;
            }
            if std::mem::take(&mut client.is_blank) {
                progress.frame = 0;
                progress.hash = None;
                return Step::Send(Message::Text(ToPage::Hello { title: &self.hub.title }.to_text()));
            }
            let link = &mut client.link;
            let waited = link.waiting_since().map(|since| now - since);
            let patience = match (self.is_notebook, link.is_silent) {
                (false, _) => SOCKET_PATIENCE,
                (true, false) => NOTEBOOK_PATIENCE,
                (true, true) => UNANSWERED_INTERVAL,
            };
            if waited.is_some_and(|waited| waited >= patience) {
                if !self.is_notebook {
                    return Step::Stop;
                }
                link.give_up(now);
            }

            let frame = state.newest.as_ref().filter(|_| client.is_watching);
            let is_new = frame.is_some() && progress.frame != state.frames;
            let wanted_at =
                if is_new { Some(now) } else { frame.and(progress.to_sharpen).map(|(still_at, _)| still_at) };
            let due_at = match link.turn(now) {
                // The last frame is sent whatever the state of the link.
                _ if state.has_ended => is_new.then_some(now),
                Turn::Probe => return Step::Send(Message::Binary(picture_message(link.send(now, 0), None))),
                Turn::Picture(_) if link.is_silent && link.waiting_since().is_some() => None,
                Turn::Picture(free_at) => wanted_at.map(|wanted_at| wanted_at.max(free_at.unwrap_or(now))),
                Turn::Wait => None,
            };
            if let Some(frame) = frame.filter(|_| due_at.is_some_and(|due_at| due_at <= now)) {
                progress.frame = state.frames;
                return Step::Encode { frame: frame.clone(), budget: link.budget() };
            }
            if state.has_ended {
                progress.has_said_goodbye = true;
                return Step::Send(Message::Text(ToPage::Ended.to_text()));
            }
            self.hub.changed.wait_until(&mut guard, due_at.into_iter().fold(now + LONGEST_SLEEP, Instant::min));
        }
    }

    /// Ends it, as dropping it does.
    pub fn close(&self) {
        self.hub.state.lock().remove_client(self.id);
        self.hub.changed.notify_all();
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}
