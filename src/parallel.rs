//! Work on the host that is spread over several threads.

use std::sync::LazyLock;

use parking_lot::Mutex;

/// How many threads the host runs at once.
pub(crate) static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Works through jobs on this many threads, the caller's included.
pub(crate) fn for_each<T>(jobs: impl Iterator<Item = T> + Send, threads: usize, work: impl Fn(T) + Sync) {
    let jobs = Mutex::new(jobs);
    let work_through = || std::iter::from_fn(|| jobs.lock().next()).for_each(&work);
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // The others take the jobs of a thread that cannot start.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work_through);
        }
        work_through();
    });
}

/// Runs `other` on another thread while this one runs `own`.
pub(crate) fn join<A, B: Send>(own: impl FnOnce() -> A, other: impl Fn() -> B + Sync) -> (A, B) {
    std::thread::scope(|scope| {
        let started = std::thread::Builder::new().spawn_scoped(scope, &other);
        let own = own();
        match started {
            Ok(thread) => (own, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            Err(_) => (own, other()),
        }
    })
}
