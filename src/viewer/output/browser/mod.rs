//! Frames in a browser. The page is a thin remote window: it shows pictures, and sends input.

mod download;
mod http;
mod hub;
mod link;
mod protocol;
mod server;
mod session;
mod socket;
mod strips;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::download::Download;
pub(crate) use self::hub::Hub;
pub(crate) use self::server::Server;
pub use self::session::{Message, Session};
use crate::error::Result;
use crate::vulkan::{Bridge, Image};

/// The page's script, as a module that anywidget can take too.
pub const PAGE_SCRIPT: &str = include_str!("page.js");

/// A little under a sixtieth of a second, so that a loop at that rate loses no frame.
const LEAST_INTERVAL: Duration = Duration::from_millis(12);
/// One is being copied, one is the newest, and the others are being encoded.
const MOST_DOWNLOADS: usize = 4;

/// A viewer's end of a hub. It copies frames to the host, and waits for none.
pub(crate) struct Browser {
    pub hub: Arc<Hub>,
    downloads: Vec<Arc<Download>>,
    /// Whether the screen has a frame that the hub has not been given.
    is_behind: bool,
    offered_at: Option<Instant>,
}

impl Browser {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, downloads: Vec::new(), is_behind: false, offered_at: None }
    }

    /// Takes note of a new frame on the screen, and passes it on if that is due.
    pub fn add_frame(&mut self, gpu: &mut Bridge, screen: &Image) -> Result<()> {
        self.is_behind = true;
        self.catch_up(gpu, screen)
    }

    /// Takes note that the screen is out of date, so that the next client does not start with it.
    pub fn forget_frame(&mut self) {
        self.is_behind = false;
        self.hub.withdraw();
    }

    /// Passes on a frame that came too soon after the last, or while nobody was watching.
    pub fn catch_up(&mut self, gpu: &mut Bridge, screen: &Image) -> Result<()> {
        let is_due = self.offered_at.is_none_or(|offered_at| offered_at.elapsed() >= LEAST_INTERVAL);
        if is_due { self.offer(gpu, screen) } else { Ok(()) }
    }

    /// Passes on the screen's frame now, unless the hub has it or nobody is watching.
    pub fn offer(&mut self, gpu: &mut Bridge, screen: &Image) -> Result<()> {
        if !self.is_behind {
            return Ok(());
        }
        if !self.hub.is_watched() {
            self.hub.withdraw();
            return Ok(());
        }
        let size = (screen.desc().width, screen.desc().height);
        let is_free = |download: &Arc<Download>| Arc::strong_count(download) == 1 && download.is_complete();
        self.downloads.retain(|download| download.size == size || !is_free(download));
        let download = match self.downloads.iter().find(|download| download.size == size && is_free(download)) {
            Some(free) => free.clone(),
            None if self.downloads.len() < MOST_DOWNLOADS => {
                self.downloads.push_mut(Download::new(gpu, size)?.into()).clone()
            }
            None => return Ok(()),
        };
        download.start(gpu, screen)?;
        self.hub.publish(download);
        self.is_behind = false;
        self.offered_at = Some(Instant::now());
        Ok(())
    }
}

impl Drop for Browser {
    /// The bridge's objects are dropped here, and not on a client's thread.
    fn drop(&mut self) {
        self.downloads.iter().for_each(|download| download.release());
    }
}
