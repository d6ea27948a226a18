//! The 8-bit copy of the published model: the vocabulary, the encoder, then a CRC of both.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use super::at;
use crate::Error;
use crate::model::encoder::Encoder;
use crate::model::{Base, record};

/// The format's version is in the name, so that different releases can share a cache.
const NAME: &str = "all-MiniLM-L6-v2.v1.bin";

pub(super) fn load(cache_dir: &Path) -> Result<Option<Base>, Error> {
    let path = cache_dir.join(NAME);
    let Ok(file) = File::open(&path) else { return Ok(None) };
    if let Ok(base) = read(file) {
        return Ok(Some(base));
    }
    fs::remove_file(&path).map_err(at(&path))?;
    Err(Error::DamagedCache(path))
}

pub(super) fn store(cache_dir: &Path, base: &Base) -> io::Result<()> {
    fs::create_dir_all(cache_dir)?;
    let mut to = Summed::new(tempfile::NamedTempFile::new_in(cache_dir)?);
    record::write_length(&mut to, base.vocabulary.len())?;
    to.write_all(base.vocabulary.as_bytes())?;
    base.encoder.write(&mut to)?;
    let Summed { mut file, sum } = to;
    record::write_length(&mut file, sum.finalize() as usize)?;
    file.persist(cache_dir.join(NAME))?;
    Ok(())
}

fn read(file: File) -> io::Result<Base> {
    let mut from = Summed::new(file);
    let length = record::read_length(&mut from)?;
    let vocabulary = String::from_utf8(record::read_bytes(&mut from, length)?).map_err(io::Error::other)?;
    let encoder = Encoder::read(&mut from)?;
    if record::read_length(&mut from.file)? != from.sum.finalize() as usize {
        return Err(io::ErrorKind::InvalidData.into());
    }
    Ok(Base { vocabulary, encoder })
}

struct Summed<F> {
    file: F,
    sum: crc32fast::Hasher,
}

impl<F> Summed<F> {
    fn new(file: F) -> Self {
        Self { file, sum: crc32fast::Hasher::new() }
    }
}

impl<F: Read> Read for Summed<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&count| self.sum.update(&buffer[..count]))
    }
}

impl<F: Write> Write for Summed<F> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.file.write(buffer).inspect(|&count| self.sum.update(&buffer[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
