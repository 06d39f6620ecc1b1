//! GPT-2's forward pass, from tokens to logits.

use cuprum::{Array, Result, s};

use super::mlp::Linear;
use super::normalize::LayerNorm;

pub struct Gpt2 {
    pub heads: usize,
    pub token_embedding: Array<f32>,
    pub position_embedding: Array<f32>,
    /// Added to the attention scores: −∞ where a token would see a later one, and otherwise 0.
    pub causal_mask: Array<f32>,
    pub layers: Vec<Layer>,
    pub final_norm: LayerNorm,
}

pub struct Layer {
    pub attention_norm: LayerNorm,
    /// Makes the queries, the keys and the values, side by side.
    pub qkv: Linear,
    pub attention_out: Linear,
    pub mlp_norm: LayerNorm,
    pub expand: Linear,
    pub contract: Linear,
}

fn gelu(x: Array<f32>) -> Result<Array<f32>> {
    let inner = (&x * &x * &x * 0.044_715 + &x) * 0.797_884_6;
    Ok(x * 0.5 * (inner.tanh()? + 1.0))
}

impl Gpt2 {
    pub fn logits(&self, tokens: &Array<u32>) -> Result<Array<f32>> {
        let mut x = self.token_embedding.take(tokens, 0)? + &self.position_embedding;
        for layer in &self.layers {
            let qkv = layer.qkv.apply(&layer.attention_norm.apply(&x)?)?;
            x += layer.attention_out.apply(&self.attend(qkv)?)?;
            let hidden = gelu(layer.expand.apply(&layer.mlp_norm.apply(&x)?)?)?;
            x += layer.contract.apply(&hidden)?;
        }
        self.final_norm.apply(&x)?.matmul(&self.token_embedding.t())
    }

    fn attend(&self, qkv: Array<f32>) -> Result<Array<f32>> {
        let (tokens, width) = (qkv.shape()[0], qkv.shape()[1] / 3);
        let depth = width / self.heads;
        let by_head = qkv.reshape([tokens, 3, self.heads, depth])?.permute([1, 2, 0, 3])?;
        let part = |index: usize| by_head.slice(s![index, .., .., ..]);
        let (queries, keys, values) = (part(0)?, part(1)?, part(2)?);
        let scores = queries.matmul(&keys.permute([0, 2, 1])?)?;
        let weights = (scores * (depth as f32).sqrt().recip() + &self.causal_mask).softmax(2)?;
        weights.matmul(&values)?.permute([1, 0, 2])?.reshape([tokens, width])
    }
}
