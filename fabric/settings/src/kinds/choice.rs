//! One of a fixed set of names. Letter case does not matter, and `_` equals `-`.

use serde_json::{Value as Json, json};

use crate::schema::fold;
use crate::{Kind, Refusal, Value, nearest};

/// An enum whose variants have names in a scenario.
pub trait Choice: Clone + PartialEq + Send + Sync + 'static {
    /// Each variant with its canonical name.
    const NAMES: &'static [(&'static str, Self)];
    /// Other names that are accepted, but neither listed nor shown.
    const ALIASES: &'static [(&'static str, Self)] = &[];

    /// The canonical name.
    ///
    /// # Panics
    ///
    /// If [`NAMES`](Self::NAMES) leaves this variant out.
    fn name(&self) -> &'static str {
        name_in(Self::NAMES, self).expect("NAMES lists every variant")
    }
}

/// A variant of an enum that implements [`Choice`].
pub fn choice<T: Choice>() -> impl Kind<Output = T> {
    one_of(T::NAMES, T::ALIASES)
}

/// A [`choice`] for a type of another crate.
///
/// # Panics
///
/// If an alias stands for a value that has no name.
pub fn one_of<T: Clone + PartialEq + Send + Sync + 'static>(
    names: &[(&'static str, T)],
    aliases: &[(&'static str, T)],
) -> impl Kind<Output = T> + use<T> {
    let mut spellings: Vec<_> = names.iter().enumerate().map(|(i, (name, _))| (*name, i)).collect();
    for (alias, value) in aliases {
        let index = names.iter().position(|(_, named)| named == value);
        spellings
            .push((alias, index.unwrap_or_else(|| panic!("`{alias}` is an alias of nothing"))));
    }
    OneOf { names: names.to_vec(), spellings }
}

fn name_in<T: PartialEq>(names: &[(&'static str, T)], value: &T) -> Option<&'static str> {
    names.iter().find(|(_, named)| named == value).map(|(name, _)| *name)
}

struct OneOf<T> {
    names: Vec<(&'static str, T)>,
    /// Names and aliases, each with its index in `names`.
    spellings: Vec<(&'static str, usize)>,
}

impl<T: Clone + PartialEq + Send + Sync + 'static> OneOf<T> {
    fn find(&self, value: &Value) -> Result<&(&'static str, T), Refusal> {
        let Value::Text(text) = value else { return Err(Refusal::wrong_type(self, value)) };
        let folded = fold(text.trim());
        if let Some(&(_, index)) = self.spellings.iter().find(|(name, _)| fold(name) == folded) {
            return Ok(&self.names[index]);
        }
        let mut refusal = Refusal::because(self, value, "is not a known choice");
        // A name that is far from every choice is no slip, and the nearest may mean the opposite.
        let near = nearest(text, self.spellings.iter().map(|(name, _)| *name));
        if let Some(near) =
            near.filter(|near| strsim::normalized_damerau_levenshtein(&folded, &fold(near)) >= 0.5)
        {
            refusal.remedy = format!("the nearest is \"{near}\"; {}", refusal.remedy);
        }
        Err(refusal)
    }
}

impl<T: Clone + PartialEq + Send + Sync + 'static> Kind for OneOf<T> {
    type Output = T;

    fn accepts(&self) -> String {
        let names: Vec<_> = self.names.iter().map(|(name, _)| format!("\"{name}\"")).collect();
        match names.as_slice() {
            [rest @ .., last] if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
            _ => names.concat(),
        }
    }

    fn schema(&self) -> Json {
        json!({ "enum": self.spellings.iter().map(|(name, _)| name).collect::<Vec<_>>() })
    }

    fn read(&self, value: &Value) -> Result<T, Refusal> {
        Ok(self.find(value)?.1.clone())
    }

    fn canonical(&self, value: &Value) -> Result<Value, Refusal> {
        Ok(Value::Text(self.find(value)?.0.into()))
    }
}
