//! The YuNet network (Shiqi Yu and others, MIT): a picture in, a face proposed by each confident cell out.
//!
//! tract reads the model, and its own evaluation of the graph is what the tests hold this one to.

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Arch;
use tract_onnx::prelude::{Framework, TractResult};
use tract_onnx::{data_resolver, tensor};

use super::kernels::{Block, GROUP, Mix, Pool, Weights};
use super::layers::{self, Map, Unit};
use super::proposal::Proposal;
use crate::vision::{Bounds, Color, Picture};

/// The pixels between the cells of each output. The input's sides are padded to a multiple of the last.
const STRIDES: [usize; 3] = [8, 16, 32];

pub(super) struct YuNet {
    arch: Arch,
    /// The first convolution, 3x3 with a stride of 2. For grey, the weights of the three colours are summed.
    stem_rgb: Weights,
    stem_grey: Weights,
    /// For each stride, the units that lead to it from the finer one.
    backbone: [Vec<Unit>; 3],
    /// For each stride, the neck, which follows the adding of the coarser neck's features, and the head.
    /// A head gives its four outputs as one block: class, objectness, box (4) and landmarks (10).
    tops: [[Unit; 2]; 3],
}

/// One of the model's convolutions. The weights are output channels x taps.
struct Convolution {
    weights: Vec<f32>,
    bias: Vec<f32>,
}

/// The weights of convolutions of the same input, with their output channels side by side.
fn joined(parts: &[&Convolution]) -> Weights {
    let bias: Vec<f32> = parts.iter().flat_map(|part| &part.bias).copied().collect();
    let weights: Vec<f32> = parts.iter().flat_map(|part| &part.weights).copied().collect();
    let taps = weights.len() / bias.len();
    Weights::new(&bias, taps, |tap, channel| weights[channel * taps + tap])
}

fn convolutions(model: &[u8]) -> TractResult<Vec<Convolution>> {
    let graph = tract_onnx::onnx().proto_model_for_read(&mut &*model)?.graph.unwrap_or_default();
    let values = |name: &String| -> TractResult<Vec<f32>> {
        let proto = graph.initializer.iter().find(|tensor| &tensor.name == name);
        let proto = proto.ok_or_else(|| anyhow::anyhow!("it has no tensor {name}"))?;
        let tensor = tensor::load_tensor(&*data_resolver::default(), proto, None)?;
        Ok(tensor.to_plain_array_view::<f32>()?.iter().copied().collect())
    };
    let nodes = graph.node.iter().filter(|node| node.op_type == "Conv");
    nodes
        .map(|node| Ok(Convolution { weights: values(&node.input[1])?, bias: values(&node.input[2])? }))
        .collect()
}

impl YuNet {
    /// `model` must be the published file, whose convolutions come in a known order.
    pub fn load(model: &[u8], arch: Arch) -> TractResult<Self> {
        let convolutions = convolutions(model)?;
        let (stem, pairs) = (&convolutions[0], convolutions[1..].as_chunks::<2>().0);
        let unit = |index: usize| {
            let [pointwise, depthwise] = pairs[index].each_ref().map(|part| joined(&[part]));
            Unit { pointwise, depthwise, floor: 0.0, pooled: matches!(index, 0 | 4) }
        };
        let head = |level: usize| {
            // The file has class, box, objectness and landmarks, each at every stride.
            let [pointwise, depthwise] =
                [0, 1].map(|half| joined(&[14, 20, 17, 23].map(|at| &pairs[at + level][half])));
            Unit { pointwise, depthwise, floor: f32::NEG_INFINITY, pooled: false }
        };
        // The model takes BGR planes.
        let stem_weight =
            |channel: usize, place: usize, color: usize| stem.weights[channel * 27 + (2 - color) * 9 + place];
        Ok(Self {
            arch,
            stem_rgb: Weights::new(&stem.bias, 27, |tap, channel| stem_weight(channel, tap / 3, tap % 3)),
            stem_grey: Weights::new(&stem.bias, 9, |tap, channel| {
                (0..3).map(|color| stem_weight(channel, tap, color)).sum()
            }),
            backbone: [0..7, 7..9, 9..11].map(|units| units.map(unit).collect()),
            tops: [0, 1, 2].map(|level| [unit(13 - level), head(level)]),
        })
    }

    /// The proposals that score at least `least`, in the picture's pixels. `margin` black pixels are
    /// laid around the picture first.
    pub fn propose(&self, picture: &Picture, margin: usize, least: f32) -> Vec<Proposal> {
        let mut proposals = Vec::new();
        for (map, stride) in self.outputs(picture, margin).iter().zip(STRIDES) {
            for (index, Block([class, object, outline @ ..])) in map.values.iter().enumerate() {
                let score = (1.0 / ((1.0 + (-class).exp()) * (1.0 + (-object).exp()))).sqrt();
                if score >= least {
                    let cell =
                        [index % map.width, index / map.width].map(|at| (at * stride) as f32 - margin as f32);
                    let (pairs, stride) = (outline.as_chunks::<2>().0, stride as f32);
                    let point = |index: usize| [0, 1].map(|axis| cell[axis] + pairs[index][axis] * stride);
                    let (size, landmarks) =
                        (pairs[1].map(|log| log.exp() * stride), [2, 3, 4, 5, 6].map(point));
                    proposals.push(Proposal { centre: point(0), size, landmarks, score });
                }
            }
        }
        proposals
    }

    /// The heads' outputs at each stride, before the sigmoid.
    pub fn outputs(&self, picture: &Picture, margin: usize) -> [Map; 3] {
        let fine = self.stem(picture, margin);
        let middle = self.halve(&fine, &self.backbone[1]);
        let coarse = self.halve(&middle, &self.backbone[2]);
        let coarse = self.apply(&self.tops[2][..1], coarse, None);
        let middle = self.apply(&self.tops[1][..1], middle, Some(&coarse));
        // No finer level needs the finest neck, so its rows go straight into the head.
        let fine = self.apply(&self.tops[0], fine, Some(&middle));
        [fine, self.apply(&self.tops[1][1..], middle, None), self.apply(&self.tops[2][1..], coarse, None)]
    }

    /// From the picture to the features at the finest stride.
    fn stem(&self, picture: &Picture, margin: usize) -> Map {
        let all = Bounds::of(picture.size());
        let channels = picture.color().channels();
        let [width, height] =
            [all.width, all.height].map(|side| (side as usize + 2 * margin).next_multiple_of(STRIDES[2]));
        // Three rows of the padded picture, each after one more black pixel.
        let mut window: [_; 3] =
            std::array::from_fn(|_| vec![0.0; (1 + width.next_multiple_of(2 * GROUP)) * channels]);
        layers::run(self.arch, &self.backbone[0], (width / 2, height / 2), |y, output| {
            window.swap(0, 2);
            for (y, row) in (2 * y..).zip(&mut window[1..]) {
                match y.checked_sub(margin).filter(|&y| y < all.height as usize) {
                    Some(y) => self.arch.dispatch(|| {
                        let values = row[(1 + margin) * channels..].iter_mut();
                        values.zip(picture.row(y, all)).for_each(|(value, &byte)| *value = f32::from(byte));
                    }),
                    None => row.fill(0.0),
                }
            }
            let (rows, floor) = (&window.each_ref().map(Vec::as_slice)[..], 0.0);
            match picture.color() {
                Color::Grey => {
                    self.arch.dispatch(Mix::<3, 2> { weights: &self.stem_grey, rows, floor, output })
                }
                Color::Rgb => {
                    self.arch.dispatch(Mix::<9, 6> { weights: &self.stem_rgb, rows, floor, output })
                }
            }
        })
    }

    /// Pools `map` to half its size, and runs `units` on that.
    fn halve(&self, map: &Map, units: &[Unit]) -> Map {
        layers::run(self.arch, units, (map.width / 2, map.height() / 2), |y, output| {
            let rows = [map.row(2 * y), map.row(2 * y + 1)];
            self.arch.dispatch(Pool { blocks: map.blocks, rows, output });
        })
    }

    /// Runs `units` on `map` plus `coarser` at twice its size.
    fn apply(&self, units: &[Unit], map: Map, coarser: Option<&Map>) -> Map {
        layers::run(self.arch, units, (map.width, map.height()), |y, output| {
            output[..map.width * map.blocks].copy_from_slice(map.row(y));
            let Some(coarser) = coarser else { return };
            for (x, pixel) in output.chunks_exact_mut(map.blocks).take(map.width).enumerate() {
                let added: &[f32] = cast_slice(&coarser.row(y / 2)[x / 2 * map.blocks..]);
                cast_slice_mut::<_, f32>(pixel)
                    .iter_mut()
                    .zip(added)
                    .for_each(|(value, added)| *value += added);
            }
        })
    }
}
