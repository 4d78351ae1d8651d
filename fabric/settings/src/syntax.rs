//! Parses TOML, or a flag's argument, into a tree with spans. It knows no parameters.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{Error, Place, Refusal, Value, hint, spacing};

/// Bounds every recursion over a tree.
pub(crate) const MAX_DEPTH: usize = 32;

#[derive(Debug)]
pub(crate) struct Node {
    pub span: Range<usize>,
    pub body: Body,
}

#[derive(Debug)]
pub(crate) enum Body {
    Scalar(Value),
    /// A flag's unquoted argument that reads as a number or a boolean, but may be meant as text.
    Unquoted(Box<(Value, String)>),
    List(Vec<Node>),
    Table(Vec<Pair>),
}

#[derive(Debug)]
pub(crate) struct Pair {
    pub name: String,
    pub name_span: Range<usize>,
    pub node: Node,
}

impl Pair {
    /// From the key to the end of its value, or the header of a table.
    pub fn span(&self) -> Range<usize> {
        self.name_span.start.min(self.node.span.start)..self.name_span.end.max(self.node.span.end)
    }

    /// Reads the value of `key`, placing a refusal at the item at fault.
    pub fn read<T>(
        &self,
        source: &Place,
        key: &str,
        read: impl Fn(&Value) -> Result<T, Refusal>,
    ) -> Result<T, Error> {
        self.node.read(read).map_err(|Refusal { problem, remedy, indices }| {
            let (mut node, mut span, mut key) = (&self.node, self.span(), key.to_owned());
            for &index in indices.iter().rev() {
                let Body::List(items) = &node.body else { break };
                let Some(item) = items.get(index) else { break };
                (node, span, key) = (item, item.span.clone(), format!("{key}[{index}]"));
            }
            Error::new(source.at(span), &key, problem, remedy)
        })
    }
}

impl Node {
    pub fn read<T>(&self, read: impl Fn(&Value) -> Result<T, Refusal>) -> Result<T, Refusal> {
        read(&self.to_value()).or_else(|refusal| match &self.body {
            Body::Unquoted(both) => read(&Value::Text(both.1.clone())).map_err(|_| refusal),
            _ => Err(refusal),
        })
    }

    pub fn to_value(&self) -> Value {
        match &self.body {
            Body::Scalar(value) => value.clone(),
            Body::Unquoted(both) => both.0.clone(),
            Body::List(items) => Value::List(items.iter().map(Self::to_value).collect()),
            Body::Table(pairs) => {
                Value::Table(pairs.iter().map(|p| (p.name.clone(), p.node.to_value())).collect())
            }
        }
    }

    /// The entries, if this is a list of one or more tables.
    pub fn as_entries(&self) -> Option<&[Node]> {
        let Body::List(items) = &self.body else { return None };
        let tables = items.iter().all(|item| matches!(item.body, Body::Table(_)));
        (tables && !items.is_empty()).then_some(items)
    }
}

/// A fault that the TOML grammar allows.
struct Fault(Range<usize>, Refusal);

/// Parses the whole text of `source`.
pub(crate) fn document(source: &Place) -> Result<Vec<Pair>, Error> {
    let table = DeTable::parse(source.text()).map_err(|error| {
        let place = error.span().map_or(source.clone(), |span| source.at(span));
        hint::explain(place, error.message())
    })?;
    pairs(table.into_inner(), 0).map_err(|Fault(span, refusal)| {
        let place = source.at(span);
        let key = hint::key_at(&place);
        Error::new(place, &key, refusal.problem, refusal.remedy)
    })
}

/// Parses a TOML value whose quotes are optional if it is a string.
pub(crate) fn argument(text: &str) -> Result<Node, Refusal> {
    let text = text.trim();
    hint::refuse_smart_quotes(text)?;
    let plain = text.starts_with(['[', '{']).then(|| spacing::plain(text));
    let parsed = DeValue::parse(plain.as_deref().unwrap_or(text))
        .map_err(|error| Refusal::new(hint::problem(error.message()), hint::FOR_ARGUMENT))
        .and_then(|value| node(value, 0).map_err(|Fault(_, refusal)| refusal));
    if text.starts_with(['"', '\'', '[', '{']) {
        return parsed;
    }
    let body = match parsed {
        Ok(node) => Body::Unquoted(Box::new((node.to_value(), text.into()))),
        Err(_) => Body::Scalar(Value::Text(text.into())),
    };
    Ok(Node { span: 0..0, body })
}

fn pairs(table: DeTable<'_>, depth: usize) -> Result<Vec<Pair>, Fault> {
    let pairs = table.into_iter().map(|(name, value)| {
        let node = node(value, depth + 1)?;
        Ok(Pair { name_span: name.span(), name: name.into_inner().into_owned(), node })
    });
    pairs.collect()
}

fn node(value: Spanned<DeValue<'_>>, depth: usize) -> Result<Node, Fault> {
    let span = value.span();
    let fault = |problem, remedy| Fault(span.clone(), Refusal::new(problem, remedy));
    let too_large = || fault("the number is too large", "write a smaller one");
    if depth > MAX_DEPTH {
        return Err(fault(hint::TOO_DEEP, "remove the extra tables or brackets"));
    }
    let body = match value.into_inner() {
        DeValue::Boolean(flag) => Body::Scalar(Value::Flag(flag)),
        DeValue::String(text) => Body::Scalar(Value::Text(text.into_owned())),
        DeValue::Integer(digits) => {
            let integer = i128::from_str_radix(digits.as_str(), digits.radix());
            Body::Scalar(Value::Integer(integer.map_err(|_| too_large())?))
        }
        DeValue::Float(digits) => {
            let fits = |float: &f64| !float.is_infinite() || digits.as_str().ends_with("inf");
            let float = digits.as_str().parse().ok().filter(fits);
            Body::Scalar(Value::Float(float.ok_or_else(too_large)?))
        }
        DeValue::Datetime(_) => {
            return Err(fault("no setting is a date or a time of day", "put text in quotes"));
        }
        DeValue::Array(items) => {
            let items = items.into_iter().map(|item| node(item, depth + 1));
            Body::List(items.collect::<Result<_, _>>()?)
        }
        DeValue::Table(table) => Body::Table(pairs(table, depth)?),
    };
    Ok(Node { span, body })
}
