//! Incast: many sources send everything to a few GPUs, which send nothing.

use super::hot_spot::hot_gpus;
use super::{Misfit, PatternSite, Uniform};

/// Without `hot`, the target is the first destination.
///
/// # Errors
///
/// If `hot` is empty or holds a GPU that is not a destination.
pub fn incast(site: &PatternSite, hot: Option<&[u16]>) -> Result<Uniform, Misfit> {
    let hot = hot_gpus(site, hot)?;
    Ok(Uniform::among(site, if hot.contains(&site.gpu()) { &[] } else { hot }))
}
