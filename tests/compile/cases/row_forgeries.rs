use cuda_std::prelude::*;
use cuda_std::row::{Row, Values};

#[derive(Clone, Copy)]
pub struct Mine;

impl Values<f32> for Mine {} //~ is not a row of `f32`

#[rowwise]
pub fn changes_the_length(x: Row<f32>) -> f32 {
    x.team; //~ `team`
    0.0
}

pub fn skips_a_tile(mut x: impl Values<f32>) {
    x.advance(todo!()); //~ unsafe
}

#[rowwise]
pub fn calls_a_building_block(x: Row<f32>) -> f32 {
    cuda_std::block::reduce(0.0, f32::max) //~ unsafe
}

mod namesake {
    type Row<T> = [T; 4];

    #[cuda_std::rowwise] //~ mismatched types
    pub fn takes_another_row(x: Row<f32>) -> f32 { x[0] }
}

mod alias {
    type Row<'a, T> = cuda_std::row::Row<'a, <T as cuda_std::number::Element>::Sum>;

    #[cuda_std::rowwise] //~ mismatched types
    pub fn reads_wider_elements(x: Row<u8>) -> u64 { x.get(0) }
}
