//! Compiles the kernels for the GPU.

fn main() {
    cuda_builder::CudaBuilder::new("src/kernels.rs").build().unwrap();
}
