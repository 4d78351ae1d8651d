//! The macro that declares a struct and its parameters together, and what it expands to.

use std::sync::Arc;

use crate::parameter::{AnyKind, Presence, Shape};
use crate::schema::join;
use crate::{Error, Kind, Parameter, Placed, Refusal, Value};

/// Declares one or more structs whose fields are the keys of a table.
///
/// `in ""` is the top level, and `in "switch.reduction"` nests. Several structs may share a table,
/// but not a key. Each field gives a [kind](crate::kinds) and then one of:
///
/// - `default "TEXT"`, spelt as for `--set`;
/// - `optional`, for a field of type `Option`;
/// - `required`.
///
/// The struct is `Clone`, `Debug` and `PartialEq`, with public fields and two functions:
/// `parameters() -> Vec<Parameter>` and `read(&impl Scope) -> Result<Self, Error>`.
/// The [crate's documentation](crate) has an example.
#[macro_export]
macro_rules! section {
    ($(
        $(#[doc = $about:literal])*
        $visibility:vis struct $name:ident in $table:literal {$(
            $(#[doc = $meaning:literal])*
            $field:ident: $type:ty = $kind:expr, $presence:ident $($default:literal)?;
        )+}
    )+) => {$(
        $(#[doc = $about])*
        #[derive(Clone, Debug, PartialEq)]
        $visibility struct $name {$(
            $(#[doc = $meaning])*
            pub $field: $type,
        )+}

        #[allow(dead_code)]
        impl $name {
            /// The keys of this section, in the order declared.
            pub fn parameters() -> ::std::vec::Vec<$crate::Parameter> {
                let about: &[&str] = &[$($about),*];
                ::std::vec![$(
                    <$crate::Field<$type>>::$presence($kind $(, $default)?)
                        .declare($table, stringify!($field), about, &[$($meaning),*])
                ),+]
            }

            /// Reads the section from the settings, or from an entry of a list.
            pub fn read(scope: &impl $crate::Scope) -> ::std::result::Result<Self, $crate::Error> {
                ::std::result::Result::Ok(Self {$(
                    $field: <$crate::Field<$type>>::$presence($kind $(, $default)?)
                        .read(scope, $table, stringify!($field))?,
                )+})
            }
        }

        impl $crate::Section for $name {
            fn parameters() -> ::std::vec::Vec<$crate::Parameter> {
                Self::parameters()
            }

            fn read(scope: &impl $crate::Scope) -> ::std::result::Result<Self, $crate::Error> {
                Self::read(scope)
            }
        }
    )+};
}

/// A struct that [`section!`] declared, a pair of them, or `()` for no keys.
pub trait Section: Sized {
    /// Its keys, in the order declared.
    fn parameters() -> Vec<Parameter>;

    /// Reads it from the settings, or from an entry of a list.
    fn read(scope: &impl Scope) -> Result<Self, Error>;
}

impl Section for () {
    fn parameters() -> Vec<Parameter> {
        Vec::new()
    }

    fn read(_: &impl Scope) -> Result<Self, Error> {
        Ok(())
    }
}

impl<A: Section, B: Section> Section for (A, B) {
    fn parameters() -> Vec<Parameter> {
        [A::parameters(), B::parameters()].concat()
    }

    fn read(scope: &impl Scope) -> Result<Self, Error> {
        Ok((A::read(scope)?, B::read(scope)?))
    }
}

/// What a section is read from: [`Settings`](crate::Settings) or an [`Entry`](crate::Entry).
pub trait Scope {
    /// The resolved value of `key`, in canonical spelling.
    fn get(&self, key: &str) -> Option<&Placed<Value>>;

    /// An error that blames whichever of `keys` was set in the highest layer, the first on a tie.
    fn error(&self, keys: &[&str], problem: impl Into<String>, remedy: impl Into<String>) -> Error;
}

type Reader<T> = Box<dyn Fn(Option<&Value>) -> Option<Result<T, Refusal>>>;

/// One field of a section. Its constructors are named after the words in the macro.
#[doc(hidden)]
pub struct Field<T> {
    kind: Arc<dyn AnyKind>,
    presence: Presence,
    /// Gives `None` if the field needs a value and has none.
    reader: Reader<T>,
}

impl<T> Field<T> {
    pub fn required<K: Kind<Output = T>>(kind: K) -> Self {
        let kind = Arc::new(kind);
        let own = kind.clone();
        let reader = Box::new(move |value: Option<&Value>| value.map(|value| own.read(value)));
        Self { kind, presence: Presence::Required, reader }
    }

    pub fn default<K: Kind<Output = T>>(kind: K, text: &'static str) -> Self {
        Self { presence: Presence::Default(text), ..Self::required(kind) }
    }

    pub fn declare(self, table: &str, name: &str, about: &[&str], meaning: &[&str]) -> Parameter {
        Parameter {
            key: key(table, name),
            meaning: one_line(meaning),
            section: one_line(about),
            shape: Shape::Single { kind: self.kind, presence: self.presence },
        }
    }

    pub fn read(self, scope: &impl Scope, table: &str, name: &str) -> Result<T, Error> {
        let key = key(table, name);
        let read = (self.reader)(scope.get(&key).map(|found| &found.value));
        read.unwrap_or_else(|| Err(missing(&self.kind.accepts())))
            .map_err(|refusal| scope.error(&[&key], refusal.problem, refusal.remedy))
    }
}

impl<T: 'static> Field<Option<T>> {
    pub fn optional<K: Kind<Output = T>>(kind: K) -> Self {
        let Field { kind, reader, .. } = Field::required(kind);
        let reader = Box::new(move |value: Option<&Value>| Some(reader(value).transpose()));
        Self { kind, presence: Presence::Optional, reader }
    }
}

pub(crate) fn missing(accepts: &str) -> Refusal {
    Refusal::new("is required but not set", format!("set it to {accepts}"))
}

fn key(table: &str, field: &str) -> String {
    join(table, field.trim_start_matches("r#"))
}

fn one_line(lines: &[&str]) -> String {
    lines.iter().flat_map(|line| line.split_whitespace()).collect::<Vec<_>>().join(" ")
}
