//! The forward pass of all-MiniLM-L6-v2.

use std::io::{self, Read, Write};

use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{Gelu, Softmax};

use super::{Matrix, record};

pub(crate) const WIDTH: usize = 384;
pub(crate) const LAYERS: usize = 6;
const HEAD_WIDTH: usize = 32;
/// The adapter covers the top layers only.
const ADAPTED_LAYERS: usize = 4;

pub(crate) struct Encoder {
    pub(crate) words: Matrix,
    pub(crate) positions: Matrix,
    /// The embedding of the first segment, which is the only one that a request has.
    pub(crate) segment: Vec<f32>,
    pub(crate) norm: Norm,
    pub(crate) layers: Vec<Layer>,
}

pub(crate) struct Layer {
    /// Query, key and value in one; then the attention's output; then the two halves of the feed-forward block.
    pub(crate) projections: Vec<Matrix>,
    pub(crate) norms: [Norm; 2],
}

pub(crate) struct Norm {
    pub(crate) gains: Vec<f32>,
    pub(crate) biases: Vec<f32>,
}

/// A low-rank correction to each projection of the top layers.
pub(crate) struct Adapter(Vec<Vec<[Matrix; 2]>>);

impl Adapter {
    pub(crate) fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut layer = || (0..4).map(|_| Ok([Matrix::read(from)?, Matrix::read(from)?])).collect();
        (0..ADAPTED_LAYERS).map(|_| layer()).collect::<io::Result<_>>().map(Self)
    }

    fn corrections(&self, layer: usize) -> Option<&[[Matrix; 2]]> {
        Some(&self.0[layer.checked_sub(LAYERS - ADAPTED_LAYERS)?])
    }
}

impl Encoder {
    /// The mean of the tokens' final states.
    pub(crate) fn embed(&self, tokens: &[usize], adapter: Option<&Adapter>) -> Vec<f32> {
        let mut states = Vec::with_capacity(tokens.len() * WIDTH);
        for (position, &token) in tokens.iter().enumerate() {
            let parts = self.words.row(token).zip(self.positions.row(position)).zip(&self.segment);
            states.extend(parts.map(|((word, position), segment)| word + position + segment));
        }
        self.norm.apply(&mut states);
        for (index, layer) in self.layers.iter().enumerate() {
            layer.apply(&mut states, adapter.and_then(|adapter| adapter.corrections(index)));
        }
        let mut mean = vec![0.0; WIDTH];
        for state in states.chunks_exact(WIDTH) {
            add_scaled(&mut mean, state, 1.0 / tokens.len() as f32);
        }
        mean
    }

    pub(crate) fn read(from: &mut impl Read) -> io::Result<Self> {
        Ok(Self {
            words: Matrix::read(from)?,
            positions: Matrix::read(from)?,
            segment: record::read_floats(from, WIDTH)?,
            norm: Norm::read(from)?,
            layers: (0..LAYERS).map(|_| Layer::read(from)).collect::<io::Result<_>>()?,
        })
    }

    pub(crate) fn write(&self, to: &mut impl Write) -> io::Result<()> {
        self.words.write(to)?;
        self.positions.write(to)?;
        record::write_floats(to, &self.segment)?;
        self.norm.write(to)?;
        self.layers.iter().try_for_each(|layer| layer.write(to))
    }
}

impl Layer {
    fn apply(&self, states: &mut [f32], corrections: Option<&[[Matrix; 2]]>) {
        let project = |index: usize, rows: &[f32]| {
            let mut projected = self.projections[index].apply(rows);
            if let Some([down, up]) = corrections.map(|corrections| &corrections[index]) {
                add_scaled(&mut projected, &up.apply(&down.apply(rows)), 1.0);
            }
            projected
        };
        let attended = project(1, &attend(&project(0, states)));
        add_scaled(states, &attended, 1.0);
        self.norms[0].apply(states);

        let mut expanded = project(2, states);
        Gelu {}.map_mut(&mut expanded);
        add_scaled(states, &project(3, &expanded), 1.0);
        self.norms[1].apply(states);
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        let projections = (0..4).map(|_| Matrix::read(from)).collect::<io::Result<_>>()?;
        Ok(Self { projections, norms: [Norm::read(from)?, Norm::read(from)?] })
    }

    fn write(&self, to: &mut impl Write) -> io::Result<()> {
        self.projections.iter().try_for_each(|projection| projection.write(to))?;
        self.norms.iter().try_for_each(|norm| norm.write(to))
    }
}

impl Norm {
    fn apply(&self, states: &mut [f32]) {
        for state in states.chunks_exact_mut(WIDTH) {
            let mean = state.iter().sum::<f32>() / WIDTH as f32;
            let variance = state.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / WIDTH as f32;
            let scale = (variance + 1e-12).sqrt().recip();
            for ((value, gain), bias) in state.iter_mut().zip(&self.gains).zip(&self.biases) {
                *value = (*value - mean) * scale * gain + bias;
            }
        }
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        Ok(Self { gains: record::read_floats(from, WIDTH)?, biases: record::read_floats(from, WIDTH)? })
    }

    fn write(&self, to: &mut impl Write) -> io::Result<()> {
        record::write_floats(to, &self.gains)?;
        record::write_floats(to, &self.biases)
    }
}

/// Self-attention over rows that each hold a token's query, key and value.
fn attend(projected: &[f32]) -> Vec<f32> {
    let tokens = projected.len() / (3 * WIDTH);
    let mut mixed = vec![0.0; tokens * WIDTH];
    let mut weights = vec![0.0; tokens];
    for head in (0..WIDTH).step_by(HEAD_WIDTH) {
        let part = |part: usize| {
            projected.chunks_exact(3 * WIDTH).map(move |row| &row[part * WIDTH + head..][..HEAD_WIDTH])
        };
        // Transposed, so that one query meets all the keys in a loop that vectorises.
        let keys: Vec<f32> =
            (0..HEAD_WIDTH).flat_map(|feature| part(1).map(move |key| key[feature])).collect();
        for (query, output) in part(0).zip(mixed.chunks_exact_mut(WIDTH)) {
            weights.fill(0.0);
            for (feature, keys) in query.iter().zip(keys.chunks_exact(tokens)) {
                add_scaled(&mut weights, keys, feature / (HEAD_WIDTH as f32).sqrt());
            }
            Softmax::new_mut(&mut weights).dispatch();
            let mut sum = [0.0; HEAD_WIDTH];
            for (value, &weight) in part(2).zip(&weights) {
                add_scaled(&mut sum, value, weight);
            }
            output[head..][..HEAD_WIDTH].copy_from_slice(&sum);
        }
    }
    mixed
}

fn add_scaled(sums: &mut [f32], values: &[f32], scale: f32) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value * scale;
    }
}
