//! Getting the published model: from the hub or a folder once, and from an 8-bit copy in the cache after that.

mod cache;
mod convert;
mod hub;

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use hub::Hub;
use sha2::{Digest, Sha256};

use crate::model::Base;
use crate::{Download, Error};

/// One file of the published model. The adapter was trained on exactly these bytes.
struct Pinned {
    name: &'static str,
    bytes: u64,
    sha256: &'static str,
}

const WEIGHTS: Pinned = Pinned {
    name: "model.safetensors",
    bytes: 90_868_376,
    sha256: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
};
const VOCABULARY: Pinned = Pinned {
    name: "vocab.txt",
    bytes: 231_508,
    sha256: "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
};

pub(crate) fn from_hub(
    hub: &Hub,
    cache_dir: &Path,
    progress: &mut dyn FnMut(Download),
) -> Result<Base, Error> {
    if let Some(base) = cache::load(cache_dir)? {
        return Ok(base);
    }
    let base = match hub.snapshot().and_then(|snapshot| read_folder(&snapshot).ok()) {
        Some(base) => base,
        None => {
            let [vocabulary, weights] = hub.download([&VOCABULARY, &WEIGHTS], cache_dir, progress)?;
            convert::base(vocabulary, weights).map_err(at(cache_dir))?
        }
    };
    cache::store(cache_dir, &base).map_err(at(cache_dir))?;
    Ok(base)
}

pub(crate) fn from_folder(folder: &Path, cache_dir: &Path) -> Result<Base, Error> {
    let checked = cache_dir.join(format!("checked-{}", fingerprint(folder)?));
    if checked.exists()
        && let Some(base) = cache::load(cache_dir)?
    {
        return Ok(base);
    }
    let base = read_folder(folder)?;
    // With the folder at hand, a cache that cannot be written only makes the next start slower.
    let _ = cache::store(cache_dir, &base).and_then(|()| File::create(checked));
    Ok(base)
}

/// Changes whenever one of the folder's files does, which saves hashing them at every start.
fn fingerprint(folder: &Path) -> Result<String, Error> {
    let mut hash = Sha256::new();
    for path in [WEIGHTS, VOCABULARY].map(|file| folder.join(file.name)) {
        let file = fs::metadata(&path).map_err(at(&path))?;
        hash.update(format!("{:?}", (file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec())));
    }
    Ok(hex::encode(&hash.finalize()[..8]))
}

fn read_folder(folder: &Path) -> Result<Base, Error> {
    let open = |pinned: &Pinned| {
        let path = folder.join(pinned.name);
        let file = File::open(&path).map_err(at(&path))?;
        let genuine = pinned.matches(&file, |_| Ok(())).map_err(at(&path))?;
        if genuine { Ok(file) } else { Err(Error::Checksum(path.display().to_string())) }
    };
    convert::base(open(&VOCABULARY)?, open(&WEIGHTS)?).map_err(at(folder))
}

impl Pinned {
    /// Whether `source` holds this file. Each piece that is read goes to `each`.
    fn matches(&self, source: impl Read, mut each: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<bool> {
        let (mut source, mut hash, mut buffer) =
            (source.take(self.bytes + 1), Sha256::new(), vec![0; 1 << 16]);
        while let count @ 1.. = source.read(&mut buffer)? {
            hash.update(&buffer[..count]);
            each(&buffer[..count])?;
        }
        Ok(hex::encode(hash.finalize()) == self.sha256)
    }
}

fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { path: path.into(), cause }
}
