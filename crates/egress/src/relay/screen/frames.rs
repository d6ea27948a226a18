//! WebSocket messages (RFC 6455), each read whole: a client's bytes are masked, and a secret may span frames.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use crate::relay::stop::Stop;

const MAX_MESSAGE: u64 = 32 << 20;
const FINAL: u8 = 0x80;
const EXTENSIONS: u8 = 0x70;
const CONTROL: u8 = 0x08;
const MASKED: u8 = 0x80;

struct Frame {
    /// The first byte: [`FINAL`] and the opcode.
    kind: u8,
    mask: Option<[u8; 4]>,
    /// Without the mask.
    payload: Vec<u8>,
}

/// Sends each message on as one frame, with the payload that `filter` gives.
pub(super) async fn carry(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    filter: impl Fn(Vec<u8>) -> Result<Vec<u8>, Stop>,
) -> Result<(), Stop> {
    let mut from = BufReader::new(from);
    let mut begun: Option<Frame> = None;
    while let Some(mut frame) = read(&mut from, begun.as_ref().map_or(0, |it| it.payload.len())).await? {
        // A control frame may come between the parts of a message.
        if frame.kind & CONTROL == 0 {
            if let Some(mut message) = begun.take() {
                message.kind |= frame.kind & FINAL;
                message.payload.append(&mut frame.payload);
                frame = message;
            }
            if frame.kind & FINAL == 0 {
                begun = Some(frame);
                continue;
            }
        }
        frame.payload = filter(frame.payload)?;
        to.write_all(&frame.encode()).await?;
        to.flush().await?;
    }
    Ok(to.shutdown().await?)
}

/// The next frame, given the length of the message so far.
async fn read(from: &mut (impl AsyncRead + Unpin), so_far: usize) -> io::Result<Option<Frame>> {
    let kind = match from.read_u8().await {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        read => read?,
    };
    let second = from.read_u8().await?;
    let length = match second & !MASKED {
        126 => from.read_u16().await?.into(),
        127 => from.read_u64().await?,
        short => short.into(),
    };
    if kind & EXTENSIONS != 0 || length > MAX_MESSAGE - so_far as u64 {
        return Err(io::Error::other("a WebSocket message is compressed or too long"));
    }
    let mask = if second & MASKED == 0 { None } else { Some(from.read_u32().await?.to_be_bytes()) };
    let mut frame = Frame { kind, mask, payload: Vec::new() };
    if from.take(length).read_to_end(&mut frame.payload).await? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    frame.toggle_mask();
    Ok(Some(frame))
}

impl Frame {
    fn toggle_mask(&mut self) {
        if let Some(mask) = self.mask {
            self.payload.iter_mut().zip(mask.iter().cycle()).for_each(|(byte, key)| *byte ^= key);
        }
    }

    fn encode(mut self) -> Vec<u8> {
        let (short, long) = match self.payload.len() {
            length @ 0..126 => (length as u8, Vec::new()),
            length @ 126..0x10000 => (126, (length as u16).to_be_bytes().into()),
            length => (127, (length as u64).to_be_bytes().into()),
        };
        self.toggle_mask();
        match &self.mask {
            Some(mask) => [&[self.kind, short | MASKED][..], &long, mask, &self.payload].concat(),
            None => [&[self.kind, short][..], &long, &self.payload].concat(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures_util::FutureExt;
    use proptest::prelude::*;

    use super::*;
    use crate::relay::seeded;

    /// The messages that the filter saw, and the bytes that were sent on.
    fn carried(wire: &[u8]) -> (Vec<Vec<u8>>, Vec<u8>) {
        let (seen, mut sent) = (RefCell::new(Vec::new()), Vec::new());
        let filter = |message: Vec<u8>| {
            seen.borrow_mut().push(message.clone());
            Ok(message)
        };
        let _ = carry(wire, &mut sent, filter).now_or_never().unwrap();
        (seen.take(), sent)
    }

    #[test]
    fn the_standards_example_is_unmasked() {
        let wire = [0x81, 0x85, 0x37, 0xfa, 0x21, 0x3d, 0x7f, 0x9f, 0x4d, 0x51, 0x58];
        assert_eq!(carried(&wire), (vec![b"Hello".to_vec()], wire.to_vec()));
    }

    #[test]
    fn a_compressed_or_endless_frame_is_not_sent() {
        assert_eq!(carried(&[0xc1, 1, b'x']), (vec![], vec![]));
        assert_eq!(carried(&[&[0x82, 127][..], &[0xff; 64]].concat()), (vec![], vec![]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

        #[test]
        fn parts_are_joined_around_a_ping(
            length in prop::sample::select(vec![0, 1, 125, 126, 0xffff, 0x10000]),
            cut: prop::sample::Index,
            mask: Option<[u8; 4]>,
        ) {
            let message: Vec<u8> = (0..=250).cycle().take(length).collect();
            let (first, second) = message.split_at(cut.index(length + 1));
            let frame = |kind, payload: &[u8]| Frame { kind, mask, payload: payload.into() }.encode();
            let (seen, sent) = carried(&[frame(0x02, first), frame(0x89, b"ping"), frame(0x80, second)].concat());
            prop_assert_eq!(sent, [frame(0x89, b"ping"), frame(0x82, &message)].concat());
            prop_assert_eq!(seen, [b"ping".to_vec(), message]);
        }

        #[test]
        fn nothing_is_sent_that_the_filter_did_not_see(wire in prop::collection::vec(
            prop::sample::select(vec![0, 1, 2, 0x80, 0x81, 0x82, 0x89, 126]), 0..60,
        )) {
            let (seen, sent) = carried(&wire);
            prop_assert_eq!(carried(&sent), (seen, sent));
        }
    }
}
