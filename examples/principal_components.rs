//! The principal components of a table, and a least-squares fit of its last column to the others:
//! `cargo run --example principal-components [TABLE.npy]`.
//!
//! The table is `f64`, with a sample in each row. Without a file, it is made up.

use std::error::Error;

use cuprum::{Array, Result, Rng, linalg, s};

const SAMPLES: usize = 20_000;
const FEATURES: usize = 40;
const CAUSES: usize = 3;

/// Features that are mixtures of a few causes, plus noise, and a last column that depends on them.
fn made_up_table() -> Result<Array<f64>> {
    let mut rng = Rng::new(1)?;
    let mixtures =
        rng.normal::<f64>([SAMPLES, CAUSES])?.matmul(&rng.normal([CAUSES, FEATURES])?)?;
    let features = mixtures + rng.normal::<f64>([SAMPLES, FEATURES])? * 0.1;
    let target = features.matmul(&rng.normal([FEATURES, 1])?)? + rng.normal::<f64>([SAMPLES, 1])?;
    Array::concatenate(&[features, target + 5.0], 1)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1);
    let table = path.as_ref().map_or_else(made_up_table, Array::<f64>::load_npy)?;
    let &[samples @ (2..), columns @ (2..)] = table.shape() else {
        return Err(
            format!("a table needs two rows and two columns, not {:?}", table.shape()).into()
        );
    };
    let means = table.mean_axis(0)?;
    let centred = &table - &means;
    let (features, target) = (centred.slice(s![.., ..-1])?, centred.slice(s![.., -1])?);
    println!("{samples} samples of {} features on {}", columns - 1, table.device());

    // The rows of `directions` are the components, and `u * spreads` the samples' scores.
    let (_u, spreads, directions) = linalg::svd(&features)?;
    let variances = &spreads * &spreads;
    let shares = (variances.cumsum()? / variances.sum()?).to_vec()?;
    let needed = shares.iter().take_while(|&&share| share < 0.99).count() + 1;
    println!("{needed} components hold 99% of the variance. The first is");
    println!("{:.3}", directions.slice(s![0, ..])?);

    let weights = linalg::lstsq(&features, &target)?;
    let intercept = means.slice(s![-1])? - means.slice(s![..-1])?.dot(&weights)?;
    let unexplained = (features.matmul(&weights)? - &target).norm()? / target.norm()?;
    let (intercept, fit) = (intercept.item()?, 1.0 - unexplained.item()?.powi(2));
    println!(
        "The fit has R² = {fit:.4}, the intercept {intercept:.3} and the weights\n{weights:.3}"
    );

    let is_recovered = needed == CAUSES && (intercept - 5.0).abs() < 0.05;
    if path.is_some() || is_recovered { Ok(()) } else { Err("the made-up model was missed".into()) }
}
