//! Keys as text, by the names that browsers give them.

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use winit::keyboard::{Key, NamedKey};

/// The key with a name such as `Space` or `ArrowLeft`, or else the one that types this text.
pub fn key_named(name: &str) -> Key {
    let named = NamedKey::deserialize(StrDeserializer::<Error>::new(if name == " " { "Space" } else { name }));
    named.map_or_else(|_| Key::Character(name.into()), Key::Named)
}

/// What [`key_named`] takes for a key, unless that is dead or unknown.
pub fn name_of_key(key: &Key) -> Option<String> {
    match key {
        Key::Named(name) => Some(format!("{name:?}")),
        key => key.to_text().map(String::from),
    }
}
