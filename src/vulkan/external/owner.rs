//! What the bridge knows of another library that owns a resource with it.

/// The other library's side of a resource.
pub(crate) trait ExternalOwner: Send + Sync {
    /// Called while commands are recorded that must find an image in its resting layout.
    fn before_use(&self) {}

    /// Whether that library can write to it, which it may do ahead of the bridge's commands in one submission.
    fn takes_writes(&self) -> bool {
        true
    }
}
