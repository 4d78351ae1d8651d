//! The shape of a decoder-only transformer, and the public models that are built in.

/// A transformer's shape. Norms and biases are too small to count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Model {
    /// Each has attention and a feed-forward network.
    pub layers: u64,
    /// The elements of a token's activation.
    pub hidden: u64,
    /// The inner size of a dense feed-forward network.
    pub feed_forward: u64,
    /// Whether a feed-forward network has three matrices, as SwiGLU has, or two.
    pub gated: bool,
    /// The query heads.
    pub heads: u64,
    /// The key-value heads.
    pub kv_heads: u64,
    /// The elements of a head.
    pub head_size: u64,
    /// With latent attention, the elements that keys and values are compressed to. Otherwise 0.
    pub kv_latent: u64,
    /// With latent attention, the elements that queries are compressed to, if they are.
    pub query_latent: u64,
    /// With latent attention, the elements that queries and keys have for their position.
    pub rope_size: u64,
    /// The tokens that it knows. With none, there is no embedding and no output layer.
    pub vocabulary: u64,
    /// The routed experts of a layer. With none, the model is dense.
    pub experts: u64,
    /// The experts that a token is routed to.
    pub top_k: u64,
    /// The inner size of an expert.
    pub expert_size: u64,
    /// The experts that every token passes through.
    pub shared_experts: u64,
    /// The first layers, which have no experts.
    pub dense_layers: u64,
}

const LLAMA: Model = Model {
    layers: 32,
    hidden: 4096,
    feed_forward: 14336,
    gated: true,
    heads: 32,
    kv_heads: 8,
    head_size: 128,
    kv_latent: 0,
    query_latent: 0,
    rope_size: 0,
    vocabulary: 128_256,
    experts: 0,
    top_k: 0,
    expert_size: 0,
    shared_experts: 0,
    dense_layers: 0,
};

const QWEN: Model = Model { kv_heads: 4, vocabulary: 151_936, experts: 128, top_k: 8, ..LLAMA };

impl Model {
    /// The most layers, heads and experts, and elements in a head.
    pub const MAX_COUNT: u64 = 1 << 12;
    /// The largest of the other sizes.
    pub const MAX_SIZE: u64 = 1 << 20;
    /// The most experts that a token is routed to, and the most shared ones.
    pub const MAX_TOP_K: u64 = 64;

    /// Public models, with the shapes of their published configurations.
    #[rustfmt::skip]
    pub const NAMED: &[(&str, Self)] = &[
        ("llama-3-8b", LLAMA),
        ("llama-3-70b", Self { layers: 80, hidden: 8192, feed_forward: 28672, heads: 64, ..LLAMA }),
        ("llama-3.1-405b", Self { layers: 126, hidden: 16384, feed_forward: 53248, heads: 128, ..LLAMA }),
        ("mixtral-8x7b", Self { vocabulary: 32000, experts: 8, top_k: 2, expert_size: 14336, ..LLAMA }),
        ("qwen3-30b-a3b", Self { layers: 48, hidden: 2048, feed_forward: 6144, expert_size: 768, ..QWEN }),
        ("qwen3-235b-a22b", Self { layers: 94, feed_forward: 12288, heads: 64, expert_size: 1536, ..QWEN }),
        ("deepseek-v3", Self {
            layers: 61, hidden: 7168, feed_forward: 18432, heads: 128, kv_heads: 128, kv_latent: 512,
            query_latent: 1536, rope_size: 64, vocabulary: 129_280, experts: 256, top_k: 8,
            expert_size: 2048, shared_experts: 1, dense_layers: 3, ..LLAMA
        }),
    ];

    /// The layers that have experts.
    pub fn expert_layers(&self) -> u64 {
        if self.experts == 0 { 0 } else { self.layers.saturating_sub(self.dense_layers) }
    }

    /// All its parameters.
    pub fn parameters(&self) -> f64 {
        let sparse = self.hidden * self.experts
            + (self.experts + self.shared_experts) * self.network(self.expert_size, 1);
        let dense_layers = self.layers - self.expert_layers();
        (2 * self.embedding(1)) as f64
            + self.layers as f64 * self.attention(1) as f64
            + dense_layers as f64 * self.network(self.feed_forward, 1) as f64
            + self.expert_layers() as f64 * sparse as f64
    }

    /// The parameters of the embedding, or of the output layer, on one of `tensor` GPUs.
    pub(super) fn embedding(&self, tensor: u64) -> u64 {
        self.hidden * self.vocabulary.div_ceil(tensor)
    }

    /// The parameters of a feed-forward network of inner size `size`, on one of `tensor` GPUs.
    pub(super) fn network(&self, size: u64, tensor: u64) -> u64 {
        (2 + u64::from(self.gated)) * self.hidden * size.div_ceil(tensor)
    }

    /// The parameters of a layer's attention on one of `tensor` GPUs.
    pub(super) fn attention(&self, tensor: u64) -> u64 {
        let heads = self.heads.div_ceil(tensor);
        let output = heads * self.head_size * self.hidden;
        let cached = self.hidden * self.cached(tensor);
        if self.kv_latent == 0 {
            return 2 * output + cached;
        }
        let query = heads * (self.head_size + self.rope_size);
        let query = match self.query_latent {
            0 => self.hidden * query,
            latent => latent * (self.hidden + query),
        };
        query + cached + 2 * self.kv_latent * heads * self.head_size + output
    }

    /// The elements that a layer keeps for each token, on one of `tensor` GPUs.
    pub(super) fn cached(&self, tensor: u64) -> u64 {
        match self.kv_latent {
            0 => 2 * self.kv_heads.div_ceil(tensor) * self.head_size,
            latent => latent + self.rope_size,
        }
    }

    /// The operations of one head for one query and one key: the score, and the value's share.
    pub(super) fn flops_per_score(&self, is_decoding: bool) -> u64 {
        // Decoding attends to the latent vectors themselves.
        let size = if is_decoding && self.kv_latent > 0 { self.kv_latent } else { self.head_size };
        2 * (2 * size + self.rope_size)
    }
}
