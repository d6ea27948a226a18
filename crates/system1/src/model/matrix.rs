//! A linear map with 8-bit weights. They are widened a strip at a time and the sums are in `f32`, which costs a
//! quarter of the memory of `f32` weights and almost none of the speed.

use std::io::{self, Read, Write};

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

use super::record;

/// Outputs whose weights are interleaved: two of the widest vectors.
const PANEL: usize = 32;
/// Input rows multiplied at once. With two vectors each, their sums fill twelve of sixteen registers.
const TILE: usize = 6;

pub(crate) struct Matrix {
    inputs: usize,
    scales: Vec<f32>,
    biases: Vec<f32>,
    /// Signed bytes, indexed by panel, then input, then output within the panel.
    weights: Vec<u8>,
}

impl Matrix {
    pub(crate) fn empty(inputs: usize, capacity: usize) -> Self {
        let weights = Vec::with_capacity(capacity.next_multiple_of(PANEL) * inputs);
        Self { inputs, scales: Vec::new(), biases: Vec::new(), weights }
    }

    /// Adds an output.
    pub(crate) fn push(&mut self, weights: &[f32], bias: f32) {
        let output = self.outputs();
        self.weights.resize((output + 1).next_multiple_of(PANEL) * self.inputs, 0);
        let scale = (weights.iter().fold(0.0, |most, weight| weight.abs().max(most)) / 127.0).max(1e-12);
        let start = self.start_of(output);
        for (step, weight) in self.weights[start..].iter_mut().step_by(PANEL).zip(weights) {
            *step = ((weight / scale).round_ties_even() as i8).cast_unsigned();
        }
        self.scales.push(scale);
        self.biases.push(bias);
    }

    pub(crate) fn read(from: &mut impl Read) -> io::Result<Self> {
        let (outputs, inputs) = (record::read_length(from)?, record::read_length(from)?);
        Ok(Self {
            inputs,
            scales: record::read_floats(from, outputs)?,
            biases: record::read_floats(from, outputs)?,
            weights: record::read_bytes(from, outputs.next_multiple_of(PANEL) * inputs)?,
        })
    }

    pub(crate) fn write(&self, to: &mut impl Write) -> io::Result<()> {
        record::write_length(to, self.outputs())?;
        record::write_length(to, self.inputs)?;
        record::write_floats(to, &self.scales)?;
        record::write_floats(to, &self.biases)?;
        to.write_all(&self.weights)
    }

    pub(crate) fn outputs(&self) -> usize {
        self.scales.len()
    }

    /// One output's weights, which in a table of embeddings is one entry.
    pub(crate) fn row(&self, output: usize) -> impl Iterator<Item = f32> {
        let steps = self.weights[self.start_of(output)..].iter().step_by(PANEL).take(self.inputs);
        steps.map(move |step| f32::from(step.cast_signed()) * self.scales[output])
    }

    /// Maps each row of `rows`.
    pub(crate) fn apply(&self, rows: &[f32]) -> Vec<f32> {
        Product { matrix: self, rows }.dispatch()
    }

    fn start_of(&self, output: usize) -> usize {
        output / PANEL * PANEL * self.inputs + output % PANEL
    }
}

struct Product<'a> {
    matrix: &'a Matrix,
    rows: &'a [f32],
}

impl SimdOp for Product<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) -> Vec<f32> {
        let Self { matrix, rows } = self;
        let (inputs, outputs, width) = (matrix.inputs, matrix.outputs(), 2 * isa.f32().len());
        let mut result = vec![0.0; rows.len() / inputs * outputs];
        // A load that straddles two cache lines costs double.
        let mut buffer = vec![0.0_f32; inputs * width + PANEL];
        let aligned = buffer.as_ptr().align_offset(64);
        let strip = &mut buffer[aligned..][..inputs * width];
        for first in (0..outputs).step_by(width) {
            widen(&matrix.weights[matrix.start_of(first)..], strip, width);
            let columns = first..outputs.min(first + width);
            let (scales, biases) = (&matrix.scales[columns.clone()], &matrix.biases[columns.clone()]);
            for (tile, results) in rows.chunks(TILE * inputs).zip(result.chunks_mut(TILE * outputs)) {
                let sums = multiply(isa, tile, strip, inputs);
                for (sums, row) in sums.iter().zip(results.chunks_exact_mut(outputs)) {
                    for (((value, sum), scale), bias) in
                        row[columns.clone()].iter_mut().zip(sums).zip(scales).zip(biases)
                    {
                        *value = sum * scale + bias;
                    }
                }
            }
        }
        result
    }
}

#[inline(always)]
fn widen(steps: &[u8], strip: &mut [f32], width: usize) {
    for (wide, narrow) in strip.chunks_exact_mut(width).zip(steps.chunks(PANEL)) {
        // Eight at a time and by value, which is the form that the compiler vectorises.
        for (weights, &steps) in
            wide.as_chunks_mut::<8>().0.iter_mut().zip(narrow[..width].as_chunks::<8>().0)
        {
            for (weight, step) in weights.iter_mut().zip(steps) {
                *weight = f32::from(step.cast_signed());
            }
        }
    }
}

/// Up to [`TILE`] rows times a strip two vectors wide. A short tile repeats its last row.
#[inline(always)]
fn multiply<I: Isa>(isa: I, tile: &[f32], strip: &[f32], inputs: usize) -> [[f32; PANEL]; TILE] {
    let ops = isa.f32();
    let mut rows = [&tile[..inputs]; TILE];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &tile[(index * inputs).min(tile.len() - inputs)..][..inputs];
    }
    let mut sums = [[ops.zero(); 2]; TILE];
    for (input, weights) in (0..inputs).zip(strip.chunks_exact(2 * ops.len())) {
        let (low, high) = (ops.load(weights), ops.load(&weights[ops.len()..]));
        for (row, sum) in rows.iter().zip(&mut sums) {
            let value = ops.splat(row[input]);
            *sum = [ops.mul_add(value, low, sum[0]), ops.mul_add(value, high, sum[1])];
        }
    }
    let mut stored = [[0.0; PANEL]; TILE];
    for (row, [low, high]) in stored.iter_mut().zip(sums) {
        ops.store(low, row);
        ops.store(high, &mut row[ops.len()..]);
    }
    stored
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_stored_matrix_of_any_shape_multiplies_like_the_plain_sum(
            (inputs, outputs, count) in (1..20_usize, 1..70_usize, 1..15_usize),
            values in prop::collection::vec(-1.0..1.0_f32, 2000),
        ) {
            let (weights, rows) = (&values[..inputs * outputs], &values[1500..][..inputs * count]);
            let mut matrix = Matrix::empty(inputs, outputs);
            weights.chunks(inputs).for_each(|row| matrix.push(row, row[0]));
            let mut stored = Vec::new();
            matrix.write(&mut stored).unwrap();
            let result = Matrix::read(&mut &stored[..]).unwrap().apply(rows);

            let expected = rows.chunks(inputs).flat_map(|row| {
                weights.chunks(inputs).map(move |w| w[0] + w.iter().zip(row).map(|(w, x)| w * x).sum::<f32>())
            });
            prop_assert_eq!(result.len(), count * outputs);
            for (got, expected) in result.iter().zip(expected) {
                prop_assert!((got - expected).abs() <= inputs as f32 / 250.0, "{got} for {expected}");
            }
        }
    }
}
