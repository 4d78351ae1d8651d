//! Layered TOML settings in which every value remembers where it came from.
//!
//! A parameter is declared once by [`section!`], with its [kind](kinds), range, default and
//! meaning. A [`Layer`] is one parsed preset, file or flag. [`Settings`] checks each layer as it is
//! pushed, and resolves a key to its value in the highest layer that sets it. This crate knows no
//! networking and declares no keys of its own.
//!
//! ```
//! use nvlsim_rtl_model::Time;
//! use nvlsim_settings::kinds::*;
//! use nvlsim_settings::{Delay, Expectation, Layer, Level, Parameter, Settings, section};
//!
//! section! {
//!     /// The keys above the first table.
//!     pub struct Top in "" {
//!         /// The machine to model.
//!         system: String = text(), required;
//!     }
//!
//!     /// Applies to every link.
//!     pub struct Link in "link" {
//!         /// Lanes in each direction.
//!         lanes: u32 = count(1..=8), default "2";
//!         /// One way.
//!         latency: Delay = delay(Time::ZERO..=Time::from_us(1000)), default "100ns";
//!         /// Left out: four round trips.
//!         replay_timeout: Option<Delay> = delay(..), optional;
//!     }
//!
//!     pub struct LinkOverride in "link.override" {
//!         /// The link that differs.
//!         target: String = text(), required;
//!     }
//!
//!     pub struct Fault in "fault" {
//!         /// When it strikes.
//!         at: Time = time(..), default "0ns";
//!     }
//! }
//!
//! let mut parameters = [Top::parameters(), Link::parameters()].concat();
//! parameters.extend([
//!     Parameter::overlay("link.override", "Exceptions.", LinkOverride::parameters(), "link"),
//!     Parameter::list("fault", "What breaks.", Fault::parameters()),
//!     Parameter::expectations("expect", "What the results must be."),
//! ]);
//! assert!(nvlsim_settings::reference(&parameters).contains("| `lanes` |"));
//! let mut settings = Settings::new(parameters);
//!
//! let scenario = Layer::text(Level::Scenario, "scenario.toml", r#"system = "small"
//! link.override = [{ target = "gpu0", lanes = 1 }]
//! fault = [{ at = "20 us" }]
//! expect.busbw_gbs = { min = 300 }
//! "#)?;
//! let system = scenario.peek("system", text())?.expect("the scenario names its system");
//! settings.push(&Layer::preset(&system.value, "link.lanes = 4  # published")?)?;
//! settings.push(&scenario)?;
//! settings.push(&Layer::set("link.latency=4cycles")?)?;
//!
//! let link = Link::read(&settings)?;
//! assert_eq!((link.lanes, link.latency), (4, Delay::Cycles(4)));
//! for entry in settings.entries("link.override") {
//!     assert_eq!(LinkOverride::read(&entry)?.target, "gpu0");
//!     assert_eq!(Link::read(&entry)?, Link { lanes: 1, ..link.clone() });
//! }
//! assert_eq!(Fault::read(&settings.entries("fault")[0])?.at, Time::from_us(20));
//! let expected = &settings.expectations("expect")[0];
//! assert_eq!(expected.value, Expectation::Range { min: Some(300.0), max: None });
//!
//! let error = settings.error(&["link.lanes", "link.latency"], "too short", "lengthen it");
//! assert_eq!(
//!     error.to_string(),
//!     "--set link.latency=4cycles: link.latency: too short\nhelp: lengthen it"
//! );
//! assert_eq!(settings.unused("link", "this run has no links").len(), 2);
//! assert!(settings.show(|_| true).contains("# small: published"));
//! assert_eq!(settings.to_json(|_| true)["fault"][0]["at"], "20us");
//! # Ok::<(), nvlsim_settings::Error>(())
//! ```

mod check;
mod csv;
mod entry;
mod error;
mod excerpt;
mod expectation;
mod file;
mod hint;
mod json;
mod json_schema;
pub mod kinds;
mod layer;
mod nearest;
mod parameter;
mod place;
mod reference;
mod schema;
mod section;
mod settings;
mod show;
mod spacing;
mod syntax;
mod value;

pub use entry::Entry;
pub use error::{Error, Refusal, Warning};
pub use expectation::Expectation;
pub use json_schema::json_schema;
pub use kinds::{Choice, Delay, Kind, Literal, Ratio, parse_duration};
pub use layer::Layer;
pub use nearest::nearest;
pub use parameter::{Parameter, Whole};
pub use place::{Level, Place, Placed};
pub use reference::reference;
#[doc(hidden)]
pub use section::Field;
pub use section::{Scope, Section};
pub use settings::Settings;
pub use value::Value;
