//! What a viewer and its clients share. The viewer never waits for a client here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::download::Download;
use super::link::Link;
use super::protocol::PageSize;
use crate::error::{Result, ensure};
use crate::viewer::Event;

const MOST_CLIENTS: usize = 8;
/// The most events that one client has waiting for a frame. Later ones are dropped.
const MOST_EVENTS: usize = 256;
/// The most buttons and keys that one client holds down.
const MOST_HELD: usize = 32;
/// How long the end of the program waits for clients to be told.
const FAREWELL: Duration = Duration::from_secs(1);

pub(super) struct Client {
    pub link: Link,
    pub is_watching: bool,
    /// Whether it has lost its picture, and must be greeted and sent a whole one.
    pub is_blank: bool,
    pub size: Option<PageSize>,
    events: Vec<Event>,
    /// The events that release what it holds down.
    releases: Vec<Event>,
}

#[derive(Default)]
pub(super) struct State {
    pub clients: BTreeMap<u64, Client>,
    last_client: u64,
    /// The newest frame, and how many there have been.
    pub newest: Option<Arc<Download>>,
    pub frames: u64,
    /// The size of the page that was last resized or clicked in.
    pub size: Option<PageSize>,
    /// The last events of clients that have left.
    parting_events: Vec<Event>,
    pub has_ended: bool,
}

pub(crate) struct Hub {
    pub(super) title: String,
    pub(super) state: Mutex<State>,
    pub(super) changed: Condvar,
}

impl Client {
    pub fn add_event(&mut self, event: Event) {
        if let (Event::Cursor(Some(_)), [.., Event::Cursor(Some(_)), last @ Event::Cursor(Some(_))]) =
            (&event, &mut self.events[..])
        {
            *last = event;
            return;
        }
        let (release, is_down) = match &event {
            Event::Button(button, is_down) => (Some(Event::Button(*button, false)), *is_down),
            Event::Key(key, is_down) => (Some(Event::Key(key.clone(), false)), *is_down),
            _ => (None, false),
        };
        let held = self.releases.iter().position(|known| Some(known) == release.as_ref());
        match held {
            // A release is never dropped, or its button would stay down.
            Some(held) if !is_down => _ = self.releases.swap_remove(held),
            _ if self.events.len() >= MOST_EVENTS => return,
            None if is_down && self.releases.len() >= MOST_HELD => return,
            None if is_down => self.releases.extend(release),
            _ => {}
        }
        self.events.push(event);
    }
}

impl State {
    pub fn add_client(&mut self) -> Result<u64> {
        ensure!(!self.has_ended, OutOfTurn, "the viewer has been closed"; "make a new one");
        // A notebook's tab can close without a word, so a cell that is silent gives up its place.
        let silent = self.clients.iter().find_map(|(&id, client)| client.link.is_silent.then_some(id));
        if let Some(id) = silent.filter(|_| self.clients.len() >= MOST_CLIENTS) {
            self.remove_client(id);
        }
        ensure!(self.clients.len() < MOST_CLIENTS, OutOfTurn, "the viewer already has {MOST_CLIENTS} clients"; "close one");
        self.last_client += 1;
        let client = Client {
            link: Link::new(),
            is_watching: true,
            is_blank: true,
            size: None,
            events: Vec::new(),
            releases: Vec::new(),
        };
        self.clients.insert(self.last_client, client);
        Ok(self.last_client)
    }

    /// Releases all that a client held down, and gives the picture to the size of another.
    pub fn remove_client(&mut self, id: u64) {
        let Some(client) = self.clients.remove(&id) else { return };
        self.parting_events.extend(client.events.into_iter().chain(client.releases));
        let excess = self.parting_events.len().saturating_sub(MOST_CLIENTS * MOST_EVENTS);
        self.parting_events.drain(..excess);
        if client.size == self.size {
            self.size = self.clients.values().rev().find_map(|other| other.size).or(self.size);
        }
    }
}

impl Hub {
    pub fn new(title: &str) -> Arc<Self> {
        Arc::new(Self { title: title.into(), state: Mutex::default(), changed: Condvar::new() })
    }

    pub fn is_watched(&self) -> bool {
        self.state.lock().clients.values().any(|client| client.is_watching)
    }

    pub(super) fn publish(&self, frame: Arc<Download>) {
        let state = &mut *self.state.lock();
        state.newest = Some(frame);
        state.frames += 1;
        self.changed.notify_all();
    }

    /// Takes back a frame that is no longer the newest, so that the next client does not start with it.
    pub(super) fn withdraw(&self) {
        self.state.lock().newest = None;
    }

    /// The size that the picture should have, and the input since the last call.
    pub fn take_input(&self) -> (Option<PageSize>, Vec<Event>) {
        let state = &mut *self.state.lock();
        let mut events = std::mem::take(&mut state.parting_events);
        state.clients.values_mut().for_each(|client| events.append(&mut client.events));
        (state.size, events)
    }

    /// Has each client told that the program has ended, and waits a moment for that.
    pub fn end(&self) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.has_ended, true) {
            self.changed.notify_all();
            self.changed.wait_while_until(&mut state, |state| !state.clients.is_empty(), Instant::now() + FAREWELL);
        }
    }
}

#[test]
fn a_flood_of_events_stays_bounded_and_leaves_nothing_held_down() {
    use crate::viewer::{MouseButton, key_named};

    let hub = Hub::new("");
    let id = hub.state.lock().add_client().unwrap();
    let add = |event| hub.state.lock().clients.get_mut(&id).unwrap().add_event(event);
    add(Event::Button(MouseButton::Left, true));
    (0..10_000).for_each(|x| add(Event::Cursor(Some([x as f32, 0.0]))));
    assert_eq!(hub.take_input().1[1..], [Event::Cursor(Some([0.0; 2])), Event::Cursor(Some([9999.0, 0.0]))]);

    (0..10_000).for_each(|key| add(Event::Key(key_named(&key.to_string()), true)));
    (0..10_000).for_each(|_| add(Event::Wheel(1.0)));
    add(Event::Button(MouseButton::Left, false));
    hub.state.lock().remove_client(id);
    let events = hub.take_input().1;
    let keys = |down| events.iter().filter(|event| matches!(event, Event::Key(_, is_down) if *is_down == down)).count();
    assert!(events.len() <= MOST_EVENTS + MOST_HELD && events.contains(&Event::Button(MouseButton::Left, false)));
    assert_eq!([keys(true), keys(false)], [MOST_HELD - 1; 2]);
}
