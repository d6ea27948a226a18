//! The head that predicts which time a request speaks of. An embedding cannot compare years, so this small network
//! gives a distribution over months, and the comparison with a cutoff is a sum over that distribution.

use std::io::{self, Read};

use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;

use super::{Matrix, distributions};
use crate::Month;

/// Tokens seen on each side.
const REACH: usize = 6;
const FIRST_CENTURY: u16 = 18;
/// Classes of century (after "no year ends here"), decade, unit and month (after "none stated").
const CLASSES: [usize; 4] = [6, 10, 10, 13];

pub(crate) struct PeriodHead {
    narrow: Matrix,
    window: Matrix,
    read: Matrix,
}

impl PeriodHead {
    pub(crate) fn read(from: &mut impl Read) -> io::Result<Self> {
        Ok(Self { narrow: Matrix::read(from)?, window: Matrix::read(from)?, read: Matrix::read(from)? })
    }

    /// The chance that the latest time in a text falls after `cutoff`, given its word embeddings.
    pub(crate) fn chance_after(&self, words: &[f32], cutoff: Month) -> f32 {
        let mut narrowed = self.narrow.apply(words);
        Gelu {}.map_mut(&mut narrowed);
        let width = self.narrow.outputs();
        let margin = vec![0.0; REACH * width];
        let padded = [&margin[..], &narrowed, &margin].concat();
        let windows: Vec<&[f32]> = padded.windows((2 * REACH + 1) * width).step_by(width).collect();
        let mut hidden = self.window.apply(&windows.concat());
        Gelu {}.map_mut(&mut hidden);
        let mut scores = self.read.apply(&hidden);
        let tokens = scores.chunks_exact_mut(self.read.outputs());
        tokens.map(|scores| mass_after(distributions(scores, CLASSES), cutoff)).fold(0.0, f32::max)
    }
}

/// A year with no month counts as later only when the whole of it is.
fn mass_after([centuries, decades, units, months]: [&[f32]; 4], cutoff: Month) -> f32 {
    let later_month: f32 = months.iter().skip(usize::from(cutoff.month) + 1).sum();
    let mut mass = 0.0;
    for (century, in_century) in (FIRST_CENTURY..).zip(&centuries[1..]) {
        for (decade, in_decade) in (0..).zip(decades) {
            for (unit, in_unit) in (0..).zip(units) {
                let share = match (century * 100 + decade * 10 + unit).cmp(&cutoff.year) {
                    std::cmp::Ordering::Less => 0.0,
                    std::cmp::Ordering::Equal => later_month,
                    std::cmp::Ordering::Greater => 1.0,
                };
                mass += share * in_century * in_decade * in_unit;
            }
        }
    }
    mass
}
