//! The entries of git's index, read with no look at the repository's settings.

const LONGEST_PATH: usize = 4096;
/// Times, inode, mode, owner and size, which come before each entry's object ID.
const STATUS: usize = 40;

pub struct Entry<'a> {
    pub path: Vec<u8>,
    pub id: &'a [u8],
}

/// Ends early at a damaged entry.
pub struct Entries<'a> {
    rest: &'a [u8],
    left: u32,
    id_length: usize,
    /// Version 4 writes each path as a change to the one before; the others pad each entry to eight bytes.
    previous: Option<Vec<u8>>,
}

impl<'a> Entries<'a> {
    /// The index does not say how long its IDs are. Each entry repeats its path's length, which agrees for only one
    /// `id_length`.
    pub fn new(index: &'a [u8], id_length: usize) -> Option<Self> {
        let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
        let (count, rest) = rest.split_first_chunk()?;
        let previous = (u32::from_be_bytes(*version) == 4).then(Vec::new);
        Some(Self { rest, left: u32::from_be_bytes(*count), id_length, previous })
    }

    /// What follows the entries, once all of them have been read.
    pub fn extensions(&self) -> Option<&'a [u8]> {
        (self.left == 0).then_some(self.rest)
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    fn next(&mut self) -> Option<Entry<'a>> {
        let (bytes, left) = (self.rest, self.left.checked_sub(1)?);
        let (id, after_id) = bytes.get(STATUS..)?.split_at_checked(self.id_length)?;
        let flags = u16::from_be_bytes(*after_id.first_chunk()?);
        let mut at = STATUS + id.len() + if flags & 0x4000 == 0 { 2 } else { 4 };
        let mut path = Vec::new();
        if let Some(previous) = &self.previous {
            let (dropped, length) = varint(bytes.get(at..)?)?;
            path.extend(&previous[..previous.len().checked_sub(dropped)?]);
            at += length;
        }
        let end = at + memchr::memchr(0, bytes.get(at..)?)?;
        path.extend(&bytes[at..end]);
        if path.len() > LONGEST_PATH || path.len().min(0xfff) != usize::from(flags & 0xfff) {
            return None;
        }
        let next = if self.previous.is_some() { end + 1 } else { (end + 1).next_multiple_of(8) };
        (self.rest, self.left) = (bytes.get(next..)?, left);
        self.previous.iter_mut().for_each(|previous| previous.clone_from(&path));
        Some(Entry { path, id })
    }
}

fn varint(bytes: &[u8]) -> Option<(usize, usize)> {
    match *bytes {
        [only @ ..0x80, ..] => Some((only.into(), 1)),
        [high, low @ ..0x80, ..] => Some(((usize::from(high & 0x7f) + 1) << 7 | usize::from(low), 2)),
        _ => None,
    }
}
