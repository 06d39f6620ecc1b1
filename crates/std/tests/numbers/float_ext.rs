//! `FloatExt`, against values that mpmath computed to 400 digits.

use cuprum_std::FloatExt;

#[track_caller]
fn assert_close(what: &str, single: f32, double: f64, expected: f64) {
    let error = |found: f64| (found / expected - 1.0).abs();
    assert!(error(single.into()) <= f32::EPSILON.into(), "{what} in f32 is {single}");
    assert!(error(double) <= 4.0 * f64::EPSILON, "{what} is {double}, not {expected}");
}

#[test]
#[expect(clippy::approx_constant, reason = "computed values")]
fn functions_have_their_known_values() {
    macro_rules! known {
        ($($name:ident: $cases:expr;)*) => {$(
            for (x, expected) in $cases {
                let what = format!("{}({x})", stringify!($name));
                assert_close(&what, FloatExt::$name(x as f32), FloatExt::$name(x), expected);
            }
        )*};
    }
    known! {
        sinpi: [(0.25, 0.7071067811865476), (-2.75, -0.7071067811865476), (1000000.125, 0.3826834323650898)];
        cospi: [(0.125, 0.9238795325112867), (0.4375, 0.19509032201612828), (-7.25, -0.7071067811865476)];
        error_function: [(0.5, 0.5204998778130465), (-2.0, -0.9953222650189527)];
        complementary_error_function: [(0.5, 0.4795001221869535), (8.0, 1.1224297172982926e-29)];
        inv_complementary_error_function: [(7.888609052210118e-31, 8.163048919217452), (0.125, 1.0847870400692832), (0.75, 0.2253120550121781), (0.9999990463256836, 8.451718573121729e-07), (1.875, -1.0847870400692832)];
        scaled_complementary_error_function: [(-3.5, 417962.4224457703), (0.5, 0.6156903441929259), (9.125, 0.061464215416668064), (27.0, 0.02088160799042094), (1048576.0, 5.380531154131887e-07)];
        norm_cdf: [(-11.5, 6.595771446113675e-31), (-0.5, 0.3085375387259869), (2.0, 0.9772498680518208)];
        inv_norm_cdf: [(9.094947017729282e-13, -7.047700256664409), (0.25, -0.6744897501960817), (0.96875, 1.8627318674216515)];
        log_gamma: [(0.5, 0.5723649429247001), (-0.5, 1.2655121234846454), (100.0, 359.1342053695754)];
        gamma: [(0.5, 1.772453850905516), (-1.5, 2.363271801207355), (20.0, 1.21645100408832e+17)];
        log1p: [(9.313225746154785e-10, 9.313225741817976e-10)];
        rcbrt: [(5.0, 0.5848035476425733)];
        j0: [(1.5, 0.5118276717359181)];
        j1: [(1.5, 0.5579365079100996)];
        y0: [(1.5, 0.38244892379775886)];
        y1: [(1.5, -0.4123086269739113)];
    }
    assert_close("jn", 2.5f32.jn(3), 2.5f64.jn(3), 0.21660039103911352);
    assert_close("yn", 2.5f32.yn(3), 2.5f64.yn(3), -0.756055496753671);
}

#[test]
fn the_ends_of_each_range_are_exact() {
    let bits = |(sin, cos): (f64, f64)| [sin, cos].map(f64::to_bits);
    for (x, expected) in
        [(-0.0, (-0.0, 1.0)), (1.5, (-1.0, 0.0)), (3.0, (0.0, -1.0)), (-1e308, (-0.0, 1.0))]
    {
        assert_eq!(bits(x.sincospi()), bits(expected), "{x}");
    }
    assert!(f64::INFINITY.sinpi().is_nan() && 2.5f64.inv_complementary_error_function().is_nan());
    let quantiles = [0.0f32, 0.5, 1.0].map(f32::inv_norm_cdf);
    assert_eq!(quantiles, [f32::NEG_INFINITY, 0.0, f32::INFINITY]);
    let infinities = [f64::NEG_INFINITY, f64::INFINITY];
    assert_eq!(infinities.map(f64::norm_cdf), [0.0, 1.0]);
    assert_eq!(infinities.map(f64::scaled_complementary_error_function), [f64::INFINITY, 0.0]);
    assert_eq!([f32::NAN, -1.0, 0.25, 7.0].map(f32::saturate), [0.0, 0.0, 0.25, 1.0]);
    assert_eq!((12f32.frexp(), 12f32.unbiased_exp(), 0.75f32.ldexp(4)), ((0.75, 4), 3, 12.0));
}
