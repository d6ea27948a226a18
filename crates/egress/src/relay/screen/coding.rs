//! Reads compressed bodies, within bounds.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use hyper::StatusCode;
use hyper::header::{self, HeaderMap};
use ruzstd::decoding::StreamingDecoder;
use tokio::sync::Semaphore;

use crate::relay::stop::Stop;

/// A compressed body is held whole, since a secret in it has no place in the bytes that are sent.
pub(super) const MAX_PACKED: usize = 32 << 20;
const MAX_UNPACKED: u64 = 1 << 30;
const MAX_WINDOW: u64 = 128 << 20;

/// Bounds the memory that large held bodies take together.
pub(super) static ROOM: Semaphore = Semaphore::const_new(4);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Coding {
    Gzip,
    Deflate,
    Zstd,
}

impl Coding {
    /// The coding that the headers declare. One that the relay cannot read is an error.
    pub(super) fn declared(headers: &HeaderMap) -> Result<Option<Self>, Stop> {
        let values = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING].map(|name| headers.get_all(name));
        let listed = values.iter().flatten().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
        let mut names: Vec<_> = listed.map(|name| name.trim_ascii().to_ascii_lowercase()).collect();
        // S3's clients call their framing a coding, and some others declare a character set.
        names.retain(|name| !matches!(&name[..], b"" | b"identity" | b"chunked" | b"aws-chunked" | b"utf-8"));
        match &names.join(&b", "[..])[..] {
            b"" => Ok(None),
            b"gzip" | b"x-gzip" => Ok(Some(Self::Gzip)),
            b"deflate" => Ok(Some(Self::Deflate)),
            b"zstd" => Ok(Some(Self::Zstd)),
            other => {
                let coding = String::from_utf8_lossy(other);
                let why =
                    format!("the relay screens gzip, deflate and zstd bodies, and this one is {coding:?}");
                Err(Stop::Rejected(StatusCode::UNSUPPORTED_MEDIA_TYPE, why))
            }
        }
    }

    /// The coding of a compressed file that starts with `bytes`.
    pub(super) fn of_file(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Gives all that `packed` stands for to `sink`, a piece at a time.
    pub(super) fn unpack(
        self,
        mut packed: &[u8],
        mut sink: impl FnMut(&[u8]) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let damaged = |error: io::Error| {
            Stop::Rejected(StatusCode::BAD_REQUEST, format!("the compressed body is damaged: {error}"))
        };
        let mut total = 0;
        // A body may be several streams in a row.
        while !packed.is_empty() {
            let mut reader = BufReader::with_capacity(64 << 10, self.decoder(&mut packed).map_err(damaged)?);
            while let piece @ [_, ..] = reader.fill_buf().map_err(damaged)? {
                let length = piece.len();
                total += length as u64;
                if total > MAX_UNPACKED {
                    return Err(too_large());
                }
                sink(piece)?;
                reader.consume(length);
            }
        }
        Ok(())
    }

    fn decoder<'a>(self, packed: &'a mut &[u8]) -> io::Result<Box<dyn Read + 'a>> {
        // "deflate" means zlib, but some programs leave its header out.
        let zlib =
            matches!(**packed, [a, b, ..] if a & 0x0f == 8 && u16::from_be_bytes([a, b]).is_multiple_of(31));
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(packed)),
            Self::Deflate if zlib => Box::new(ZlibDecoder::new(packed)),
            Self::Deflate => Box::new(DeflateDecoder::new(packed)),
            Self::Zstd => Box::new(
                StreamingDecoder::new_with_max_window_size(packed, MAX_WINDOW).map_err(io::Error::other)?,
            ),
        })
    }
}

pub(super) fn too_large() -> Stop {
    let why = "the relay screens a compressed body of up to 32 MiB that unpacks to at most 1 GiB; \
               send this one uncompressed, or to an opaque host";
    Stop::Rejected(StatusCode::PAYLOAD_TOO_LARGE, why.into())
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
    use proptest::prelude::*;
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;
    use crate::relay::seeded;

    fn packings(data: &[u8]) -> [(Coding, Vec<u8>); 4] {
        let all = |encoder: &mut dyn Read| {
            let mut packed = Vec::new();
            encoder.read_to_end(&mut packed).unwrap();
            packed
        };
        [
            (Coding::Gzip, all(&mut GzEncoder::new(data, Compression::fast()))),
            (Coding::Deflate, all(&mut ZlibEncoder::new(data, Compression::fast()))),
            (Coding::Deflate, all(&mut DeflateEncoder::new(data, Compression::fast()))),
            (Coding::Zstd, compress_to_vec(data, CompressionLevel::Fastest)),
        ]
    }

    fn unpacked(coding: Coding, packed: &[u8]) -> Option<Vec<u8>> {
        let mut all = Vec::new();
        let result = coding.unpack(packed, |piece| {
            all.extend(piece);
            Ok(())
        });
        result.ok().map(|()| all)
    }

    #[test]
    fn an_unknown_or_doubled_coding_is_rejected() {
        let declared = |value: &str| {
            Coding::declared(&[(header::CONTENT_ENCODING, value.parse().unwrap())].into_iter().collect()).ok()
        };
        assert_eq!(declared("GZIP , identity"), Some(Some(Coding::Gzip)));
        assert_eq!(declared("identity"), Some(None));
        assert_eq!(declared("br"), None);
        assert_eq!(declared("gzip, gzip"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

        #[test]
        fn every_stream_in_a_row_is_read(data: Vec<u8>) {
            for (coding, packed) in packings(&data) {
                prop_assert_eq!(unpacked(coding, &packed.repeat(2)), Some(data.repeat(2)));
            }
        }

        #[test]
        fn a_cut_stream_never_yields_other_bytes(data: Vec<u8>, cut: prop::sample::Index) {
            for (coding, packed) in packings(&data) {
                let start = unpacked(coding, &packed[..cut.index(packed.len())]);
                prop_assert!(start.is_none_or(|start| data.starts_with(&start)));
            }
        }
    }
}
