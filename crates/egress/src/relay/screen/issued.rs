//! Tokens that servers handed to the jail, as in a signed download link or a registry's session.
//!
//! They look like secrets and are not the user's, so sending them on is no leak.

use std::collections::HashSet;
use std::sync::Mutex;

use coldframe_floor::address::HostName;
use sha2::{Digest, Sha256};

/// At this many the older half is forgotten.
const MAX_REMEMBERED: usize = 1 << 16;

#[derive(Default)]
pub(in crate::relay) struct IssuedTokens {
    /// The recent ones, then the older.
    generations: Mutex<[HashSet<[u8; 32]>; 2]>,
}

impl IssuedTokens {
    /// Lets `token` go to `host`, or with `None` to any host.
    pub(super) fn remember(&self, token: &[u8], host: Option<&HostName>) {
        let [recent, older] = &mut *self.generations.lock().unwrap();
        if recent.len() == MAX_REMEMBERED / 2 {
            *older = std::mem::take(recent);
        }
        recent.insert(key(token, host));
    }

    pub(super) fn is_allowed_to(&self, token: &[u8], host: &HostName) -> bool {
        let keys = [key(token, None), key(token, Some(host))];
        self.generations.lock().unwrap().iter().any(|known| keys.iter().any(|key| known.contains(key)))
    }
}

fn key(token: &[u8], host: Option<&HostName>) -> [u8; 32] {
    let host = host.map_or("", HostName::as_str);
    Sha256::new().chain_update(host).chain_update(" ").chain_update(token).finalize().into()
}
