//! The points of a study, as the page takes them.

/// Points, and the keys that vary between them.
#[derive(Clone, Default)]
pub(in crate::cli) struct Table {
    pub(in crate::cli) keys: Vec<String>,
    pub(in crate::cli) rows: Vec<Row>,
    /// The metrics to plot first.
    pub(in crate::cli) headline: Vec<String>,
}

/// One point, with all its seeds together.
#[derive(Clone, Default)]
pub(in crate::cli) struct Row {
    /// One for each key, as typed.
    pub(in crate::cli) values: Vec<String>,
    /// Anything but `ok` marks the point as failed.
    pub(in crate::cli) status: String,
    pub(in crate::cli) bottleneck: String,
    pub(in crate::cli) metrics: Vec<(String, Estimate)>,
}

/// A metric's mean over the seeds, and half the width of its 95% confidence interval.
#[derive(Clone, Copy, Default)]
pub(in crate::cli) struct Estimate {
    pub(in crate::cli) mean: f64,
    pub(in crate::cli) half_width: Option<f64>,
}
