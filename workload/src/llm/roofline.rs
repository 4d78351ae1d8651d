//! The time of a kernel: that of its arithmetic or that of its memory traffic, whichever is longer.

use nvlsim_rtl_model::Element;

/// What a GPU achieves.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Roofline {
    /// Operations a second on matrices of 16-bit elements. Wider ones take longer in proportion.
    pub flops: f64,
    /// The same for 8-bit elements.
    pub fp8_flops: f64,
    /// Bytes a second to and from its memory.
    pub bandwidth: f64,
}

impl Roofline {
    /// A GPU that is no faster with 8-bit elements.
    pub fn new(flops: f64, bandwidth: f64) -> Self {
        Self { flops, fp8_flops: flops, bandwidth }
    }

    /// The seconds that `flops` operations on `element` take, if they move `bytes`.
    pub(super) fn seconds(&self, flops: f64, element: Element, bytes: f64) -> f64 {
        let rate = match element.bytes() {
            1 => self.fp8_flops,
            width => self.flops * 2.0 / width as f64,
        };
        (flops / rate).max(bytes / self.bandwidth)
    }
}
