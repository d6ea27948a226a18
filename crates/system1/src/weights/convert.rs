//! From the published safetensors file to 8-bit weights, a row at a time so that memory stays low.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use serde::Deserialize;

use crate::model::encoder::{Encoder, LAYERS, Layer, Norm, WIDTH};
use crate::model::{Base, Matrix, record};

/// Both files have passed their checksums.
pub(super) fn base(mut vocabulary: File, weights: File) -> io::Result<Base> {
    vocabulary.rewind()?;
    let mut tensors = Tensors::open(weights)?;
    let encoder = Encoder {
        words: tensors.table("embeddings.word_embeddings")?,
        positions: tensors.table("embeddings.position_embeddings")?,
        segment: tensors.floats("embeddings.token_type_embeddings.weight", WIDTH)?,
        norm: tensors.norm("embeddings")?,
        layers: (0..LAYERS).map(|index| tensors.layer(index)).collect::<io::Result<_>>()?,
    };
    Ok(Base { vocabulary: io::read_to_string(vocabulary)?, encoder })
}

struct Tensors {
    file: BufReader<File>,
    header: serde_json::Value,
    data_start: u64,
}

#[derive(Deserialize)]
struct Tensor {
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

impl Tensors {
    fn open(mut file: File) -> io::Result<Self> {
        file.rewind()?;
        let mut file = BufReader::with_capacity(1 << 16, file);
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let header = serde_json::from_reader(file.by_ref().take(length))?;
        Ok(Self { file, header, data_start: 8 + length })
    }

    fn layer(&mut self, index: usize) -> io::Result<Layer> {
        let name = |part: &str| format!("encoder.layer.{index}.{part}");
        let attention = ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}")));
        let mut projections = vec![self.linear(&attention)?];
        for part in ["attention.output.dense", "intermediate.dense", "output.dense"] {
            projections.push(self.linear(&[name(part)])?);
        }
        Ok(Layer { projections, norms: [self.norm(&name("attention.output"))?, self.norm(&name("output"))?] })
    }

    fn norm(&mut self, name: &str) -> io::Result<Norm> {
        Ok(Norm {
            gains: self.floats(&format!("{name}.LayerNorm.weight"), WIDTH)?,
            biases: self.floats(&format!("{name}.LayerNorm.bias"), WIDTH)?,
        })
    }

    fn table(&mut self, name: &str) -> io::Result<Matrix> {
        let rows = self.seek(&format!("{name}.weight"))?[0];
        let mut table = Matrix::empty(WIDTH, rows);
        for _ in 0..rows {
            table.push(&record::read_floats(&mut self.file, WIDTH)?, 0.0);
        }
        Ok(table)
    }

    /// One matrix with the outputs of several layers that have the same shape.
    fn linear(&mut self, names: &[String]) -> io::Result<Matrix> {
        let shape = self.seek(&format!("{}.weight", names[0]))?;
        let (outputs, inputs) = (shape[0], shape[1]);
        let mut matrix = Matrix::empty(inputs, outputs * names.len());
        for name in names {
            let biases = self.floats(&format!("{name}.bias"), outputs)?;
            self.seek(&format!("{name}.weight"))?;
            for bias in biases {
                matrix.push(&record::read_floats(&mut self.file, inputs)?, bias);
            }
        }
        Ok(matrix)
    }

    fn floats(&mut self, name: &str, count: usize) -> io::Result<Vec<f32>> {
        self.seek(name)?;
        record::read_floats(&mut self.file, count)
    }

    /// Moves to a tensor's values, and gives its shape.
    fn seek(&mut self, name: &str) -> io::Result<Vec<usize>> {
        let tensor = Tensor::deserialize(&self.header[name])?;
        self.file.seek(SeekFrom::Start(self.data_start + tensor.data_offsets[0]))?;
        Ok(tensor.shape)
    }
}
