//! The vector kernels against plain loops, and the network against tract's evaluation of the model.

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Arch;
use tract_onnx::prelude::*;

use super::kernels::Weights;
use super::layers::{self, Unit};
use super::model_file;
use super::yunet::YuNet;
use crate::vision::Color;
use crate::vision::tests::noise;

/// Every instruction set that this CPU can run the kernels on.
fn arches() -> Vec<Arch> {
    #[cfg(target_arch = "x86_64")]
    let avx2 = pulp::x86::V3::try_new().map(Arch::V3);
    #[cfg(not(target_arch = "x86_64"))]
    let avx2 = None;
    [Arch::Scalar, Arch::new()].into_iter().chain(avx2).collect()
}

#[test]
fn a_unit_equals_the_plain_loops_on_every_instruction_set() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut values = |count: usize| -> Vec<f32> { (0..count).map(|_| random.f32() - 0.5).collect() };
    for (inputs, outputs, width, pooled) in
        [(16, 16, 10, true), (16, 32, 1, false), (32, 64, 18, true), (64, 16, 8, false)]
    {
        let height = 4;
        let (input, mix, blur, bias) =
            (values(width * height * inputs), values(inputs * outputs), values(9 * outputs), values(outputs));
        let mixed = |x: usize, y: usize, channel: usize| {
            let terms = (0..inputs)
                .map(|from| input[(y * width + x) * inputs + from] * mix[from * outputs + channel]);
            bias[channel] + terms.sum::<f32>()
        };
        let blurred = |x: usize, y: usize, channel: usize| {
            let taps = (0..9).map(|tap| (tap, (x + tap % 3).wrapping_sub(1), (y + tap / 3).wrapping_sub(1)));
            let terms = taps
                .filter(|&(_, x, y)| x < width && y < height)
                .map(|(tap, x, y)| mixed(x, y, channel) * blur[tap * outputs + channel]);
            (bias[channel] + terms.sum::<f32>()).max(0.0)
        };
        let weights = |all: &[f32]| {
            Weights::new(&bias, all.len() / outputs, |tap, channel| all[tap * outputs + channel])
        };
        let units = [Unit { pointwise: weights(&mix), depthwise: weights(&blur), floor: 0.0, pooled }];
        let pool = if pooled { 2 } else { 1 };

        for arch in arches() {
            let map = layers::run(arch, &units, (width, height), |y, row| {
                cast_slice_mut(row)[..width * inputs]
                    .copy_from_slice(&input[y * width * inputs..][..width * inputs]);
            });
            assert_eq!((map.width, map.height()), (width / pool, height / pool));
            for (index, value) in cast_slice::<_, f32>(&map.values).iter().enumerate() {
                let (x, y) = (index / outputs % map.width * pool, index / outputs / map.width * pool);
                let cells =
                    (0..pool * pool).map(|cell| blurred(x + cell % pool, y + cell / pool, index % outputs));
                assert!(
                    (value - cells.fold(0.0, f32::max)).abs() < 1e-4,
                    "{arch:?}, {inputs} to {outputs} channels"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs EIGENFACED_TEST_DATA"]
fn the_network_equals_tracts_evaluation_of_the_model() -> TractResult<()> {
    let data = std::path::PathBuf::from(std::env::var("EIGENFACED_TEST_DATA")?);
    let model = model_file::load(Some(&data.join("models/face_detection_yunet_2023mar.onnx")))?;
    let (width, height, margin) = (160, 96, 8);
    let plan = (tract_onnx::onnx().with_ignore_output_shapes(true).with_ignore_value_info(true))
        .model_for_read(&mut &model[..])?
        .with_input_fact(0, f32::fact([1, 3, height, width]).into())?
        .into_optimized()?
        .into_runnable()?;

    for color in [Color::Grey, Color::Rgb] {
        let picture = noise(131, 75, color);
        let rgb = picture.to_color(Color::Rgb);
        let input = tract_ndarray::Array4::from_shape_fn((1, 3, height, width), |(_, channel, y, x)| {
            let (x, y) = (x.wrapping_sub(margin), y.wrapping_sub(margin));
            if x < 131 && y < 75 { f32::from(rgb.pixels()[(y * 131 + x) * 3 + 2 - channel]) } else { 0.0 }
        });
        let expected = plan.run(tvec![Tensor::from(input).into()])?;
        for arch in arches() {
            let maps = YuNet::load(&model, arch)?.outputs(&picture, margin);
            for (index, expected) in expected.iter().enumerate() {
                let channels = [0..1, 1..2, 2..6, 6..16][index / 3].clone();
                let ours: Vec<f32> = maps[index % 3]
                    .values
                    .iter()
                    .flat_map(|cell| &cell.0[channels.clone()])
                    .copied()
                    .collect();
                assert_eq!(ours.len(), expected.len());
                for (ours, expected) in ours.into_iter().zip(expected.to_plain_array_view::<f32>()?) {
                    let ours = if index < 6 { 1.0 / (1.0 + (-ours).exp()) } else { ours };
                    assert!(
                        (ours - expected).abs() < 1e-3,
                        "{arch:?}, output {index}: {ours} for {expected}"
                    );
                }
            }
        }
    }
    Ok(())
}
