//! Compiles and runs the Rust examples of the pages under docs/, as doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    arrays: "../docs/arrays.md",
    files: "../docs/files.md",
    matmul: "../docs/matmul.md",
    linalg: "../docs/linalg.md",
    decompositions: "../docs/decompositions.md",
    fft: "../docs/fft.md",
    fusion: "../docs/fusion.md",
    sorting: "../docs/sorting.md",
    random: "../docs/random.md",
    streams: "../docs/streams.md",
    distributed: "../docs/distributed.md",
    buffers: "../docs/buffers.md",
    kernels: "../docs/kernels.md",
    cooperation: "../docs/cooperation.md",
    rust_cuda: "../docs/rust-cuda.md",
}
