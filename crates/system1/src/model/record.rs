//! The little-endian fields of the weight files.

use std::io::{self, Read, Write};

/// Above any field of this model, so that a damaged length cannot exhaust memory.
const MAX_FIELD_BYTES: usize = 16 << 20;

pub(crate) fn read_bytes(from: &mut impl Read, count: usize) -> io::Result<Vec<u8>> {
    if count > MAX_FIELD_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = vec![0; count];
    from.read_exact(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn read_length(from: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; 4];
    from.read_exact(&mut bytes)?;
    Ok(u32::from_le_bytes(bytes) as usize)
}

pub(crate) fn read_floats(from: &mut impl Read, count: usize) -> io::Result<Vec<f32>> {
    Ok(read_bytes(from, 4 * count)?.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
}

pub(crate) fn write_length(to: &mut impl Write, length: usize) -> io::Result<()> {
    to.write_all(&u32::try_from(length).map_err(io::Error::other)?.to_le_bytes())
}

pub(crate) fn write_floats(to: &mut impl Write, values: &[f32]) -> io::Result<()> {
    to.write_all(&values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}
