//! Small SVG charts: curves, dots and bars, with confidence intervals and failed points.
//!
//! A chart has no background and its colours are mid-tones, so it reads on light and on dark pages.
//! It uses no system maths and measures no font, so it is the same bytes on every host.
//!
//! ```
//! use nvlsim_plot::{Axis, Chart, Point, Series, Style, Unit};
//!
//! let points = [(1024.0, 0.3), (1048576.0, 90.0)].map(|(x, y)| Point::new(x, y));
//! let mut chart = Chart::new(
//!     "Bus bandwidth (GB/s)",
//!     Axis::new("Size", Unit::Bytes).logarithmic(),
//!     Axis::new("", Unit::Plain),
//! );
//! chart.series.push(Series::new("ring", 0, Style::Curve, points.to_vec()));
//! assert!(chart.svg().0.contains(">1 MiB<"));
//! ```

mod axis;
mod chart;
mod label;
mod series;
mod ticks;

pub use axis::Axis;
pub use chart::{Chart, document};
pub use label::{Unit, number, printable, shorten};
pub use series::{COLOURS, Point, Series, Style};
