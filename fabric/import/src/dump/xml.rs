//! NCCL's topology XML: `<gpu>`s inside a tree of `<pci>`s, each with `<nvlink>`s to bus addresses.
//! It is read as a stream of tags, and no entity is ever expanded.

use std::collections::{BTreeMap, BTreeSet};

use quick_xml::events::{BytesStart, Event};

use super::{Found, add, too_many_gpus};
use crate::pcie::{Kind, Speed, Tree};
use crate::text::quoted;
use crate::{Error, MAX_GPUS, MAX_LINKS};

const MAX_DEPTH: usize = 64;
/// The PCI classes that NCCL gives a link's target.
const SWITCH_CLASS: u32 = 0x06_8000;
const CPU_CLASS: u32 = 0x06_8001;
const WHOLE: &str = "give the whole file that NCCL_TOPO_DUMP_FILE names";

/// Of the PCIe tree.
const MAX_PARTS: usize = 8 * MAX_GPUS;

/// The GPUs, in the order of their numbers.
pub(crate) type Xml = Vec<Device>;

#[derive(Default, PartialEq, Eq)]
pub(crate) struct System {
    pub(crate) gpus: Xml,
    /// None if the GPUs are on several hosts, or one is in no `<cpu>`.
    pub(crate) tree: Option<Tree>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Device {
    pub(crate) number: u16,
    pub(crate) sm: Option<u32>,
    /// Its PCI device number.
    pub(crate) model: Option<u32>,
    pub(crate) links: BTreeMap<Target, u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    /// By its place in the [`Xml`]. Hand-written files name the GPU itself.
    Gpu(usize),
    /// By its bus address.
    Switch(String),
    /// A CPU, or a GPU that was not part of the job.
    Outside,
}

/// A `<gpu>` as it is written.
#[derive(Default)]
struct Tag {
    place: Place,
    dev: Option<u32>,
    rank: Option<u32>,
    sm: Option<u32>,
    /// Each target's address, class and count.
    links: Vec<(String, Option<u32>, u32)>,
}

/// What an element has from those around it.
#[derive(Clone, Default)]
struct Place {
    host: String,
    address: String,
    model: Option<u32>,
    gpu: Option<usize>,
    /// In the PCIe tree.
    part: Option<usize>,
}

/// Every `<system>` in `text`.
pub(super) fn find(text: &str) -> Result<Vec<Found<System>>, Error> {
    let lines_in = |text: &[u8]| text.iter().filter(|&&byte| byte == b'\n').count();
    if let Some(at) = text.find("<!ENTITY") {
        let line = 1 + lines_in(&text.as_bytes()[..at]);
        return Err(Error::at(line, "declares an entity, which NCCL's XML never does", WHOLE));
    }
    let (mut dumps, mut line, mut counted, mut end) = (Vec::new(), 1, 0, 0);
    for (at, name) in text.match_indices("<system") {
        let is_whole = |c: char| c == '>' || c.is_whitespace();
        if at < end || !text[at + name.len()..].starts_with(is_whole) {
            continue;
        }
        line += lines_in(&text.as_bytes()[counted..at]);
        counted = at;
        let mut reader = quick_xml::Reader::from_str(&text[at..]);
        let mut tree = Tree::default();
        let tags = read(&mut reader, &mut tree);
        end = at + reader.buffer_position() as usize;
        let last_line = || line + lines_in(text.as_bytes()[at..end.min(text.len())].trim_ascii());
        let tags = tags.map_err(|problem| Error::at(last_line(), problem, WHOLE))?;
        add(&mut dumps, Found { line, dump: resolve(line, tags, tree)? })?;
    }
    Ok(dumps)
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Result<Option<String>, String> {
    // The check for repeated names takes quadratic time.
    for found in tag.attributes().with_checks(false) {
        let found = found.map_err(|_| "has an attribute that is not name=\"value\"")?;
        if found.key.into_inner() == name {
            return match found.value.trim() {
                value if value.len() > 64 => Err(format!("its `{name}` is too long")),
                value => Ok(Some(value.to_ascii_lowercase()).filter(|it| !it.is_empty())),
            };
        }
    }
    Ok(None)
}

/// A negative number, which NCCL writes for what it does not know, is none.
fn number(tag: &BytesStart<'_>, name: &str) -> Result<Option<u32>, String> {
    let Some(value) = attribute(tag, name)?.filter(|it| it != "-1") else { return Ok(None) };
    let (digits, radix) = value.strip_prefix("0x").map_or((&*value, 10), |digits| (digits, 16));
    let number = u32::from_str_radix(digits, radix);
    number.map(Some).map_err(|_| format!("its `{name}` is {}, and not a number", quoted(&value)))
}

/// Reads to the end of the first element.
fn read(reader: &mut quick_xml::Reader<&[u8]>, tree: &mut Tree) -> Result<Vec<Tag>, String> {
    let (mut gpus, mut open) = (Vec::new(), Vec::<Place>::new());
    loop {
        let event = reader.read_event();
        match event.map_err(|error| format!("is not XML: {}", quoted(&error.to_string())))? {
            Event::Start(_) if open.len() == MAX_DEPTH => {
                return Err(format!("is nested deeper than the limit of {MAX_DEPTH} elements"));
            }
            Event::Start(tag) => open.push(enter(&tag, open.last(), &mut gpus, tree)?),
            Event::Empty(tag) => _ = enter(&tag, open.last(), &mut gpus, tree)?,
            Event::End(_) => _ = open.pop(),
            Event::Eof => return Err("the XML ends before its </system>".to_owned()),
            _ => {}
        }
        if open.is_empty() || gpus.len() > MAX_GPUS {
            return Ok(gpus);
        }
    }
}

fn enter(
    tag: &BytesStart<'_>,
    around: Option<&Place>,
    gpus: &mut Vec<Tag>,
    tree: &mut Tree,
) -> Result<Place, String> {
    let mut place = around.cloned().unwrap_or_default();
    if tree.parts.len() > MAX_PARTS {
        return Err(format!("goes beyond the limit of {MAX_PARTS} PCIe parts"));
    }
    match tag.name().into_inner() {
        "cpu" => {
            place.host = attribute(tag, "host_hash")?.unwrap_or_default();
            let socket = tree.add(Kind::Socket, None);
            place.part = Some(tree.add(Kind::RootComplex, Some(socket)));
        }
        "pci" => {
            place.address = attribute(tag, "busid")?.unwrap_or_default();
            place.model = number(tag, "device")?;
            // It is a switch until a device turns up in it.
            place.part = place
                .part
                .filter(|&it| tree.parts[it].kind.forwards())
                .map(|parent| tree.add(Kind::Switch, Some(parent)));
            if let Some(part) = place.part {
                tree.parts[part].speed = speed(tag)?;
            }
        }
        // One right in its `<cpu>` is an interface for sockets, on no known bus.
        "nic" => _ = claim(tree, place.part, Kind::Nic),
        "gpu" => {
            place.gpu = Some(gpus.len());
            place.part = claim(tree, place.part, Kind::Gpu(0));
            let [dev, rank, sm] = [number(tag, "dev")?, number(tag, "rank")?, number(tag, "sm")?];
            gpus.push(Tag { place: place.clone(), dev, rank, sm, links: Vec::new() });
        }
        "nvlink" => {
            let links = &mut gpus[place.gpu.ok_or("this <nvlink> is in no <gpu>")?].links;
            let target = attribute(tag, "target")?.ok_or("this <nvlink> has no `target`")?;
            let count = number(tag, "count")?.ok_or("this <nvlink> has no `count`")?;
            if links.iter().map(|link| link.2).fold(count, u32::saturating_add) > MAX_LINKS.into() {
                return Err(format!("goes beyond the limit of {MAX_LINKS} links on a GPU"));
            }
            links.extend((count > 0).then_some((target, number(tag, "tclass")?, count)));
        }
        _ => {}
    }
    Ok(place)
}

/// Makes a device of the `<pci>` that has just been entered.
fn claim(tree: &mut Tree, part: Option<usize>, kind: Kind) -> Option<usize> {
    let part =
        part.filter(|&it| it + 1 == tree.parts.len() && tree.parts[it].kind == Kind::Switch)?;
    tree.parts[part].kind = kind;
    Some(part)
}

/// From such as `link_speed="16.0 GT/s PCIe" link_width="16"`. Virtual machines leave them empty.
fn speed(tag: &BytesStart<'_>) -> Result<Option<Speed>, String> {
    let rate = attribute(tag, "link_speed")?.unwrap_or_default();
    let rate = rate.split(|c: char| !c.is_ascii_digit()).next();
    let generation = ["2", "5", "8", "16", "32", "64"].iter().position(|&it| Some(it) == rate);
    let lanes = attribute(tag, "link_width")?.and_then(|it| it.parse().ok());
    let lanes = lanes.filter(|&it: &u32| it > 0);
    Ok(generation.zip(lanes).map(|(place, lanes)| Speed { generation: place as u32 + 1, lanes }))
}

/// Numbers the GPUs, and finds what each link leads to.
fn resolve(line: usize, mut tags: Vec<Tag>, mut tree: Tree) -> Result<System, Error> {
    if tags.len() > MAX_GPUS {
        return Err(too_many_gpus(line));
    }
    if tags.is_empty() {
        let problem =
            "the XML has no <gpu>, and so no NVLinks, as in most files for NCCL_TOPO_FILE";
        return Err(Error::at(line, problem, "run NCCL with NCCL_TOPO_DUMP_FILE=topo.xml"));
    }
    // Device numbers repeat in a dump of several hosts, where ranks do not.
    let keys: [fn(&Tag) -> Option<u32>; 2] = [|tag| tag.dev, |tag| tag.rank];
    let is_unique = |key: &fn(&Tag) -> Option<u32>| {
        let numbers = tags.iter().filter_map(key).filter(|&it| (it as usize) < MAX_GPUS);
        numbers.collect::<BTreeSet<_>>().len() == tags.len()
    };
    let key = keys.into_iter().find(is_unique).unwrap_or(|_| None);
    tags.sort_by_key(key);
    let mut places = BTreeMap::new();
    for (index, Tag { place, .. }) in tags.iter().enumerate() {
        if places.insert((&place.host, &place.address), index).is_some() {
            let problem = format!("two GPUs have the bus address {}", quoted(&place.address));
            return Err(Error::at(line, problem, "put each <gpu> in a <pci> with its own `busid`"));
        }
    }
    let device = |(index, tag): (usize, &Tag)| {
        let mut links = BTreeMap::new();
        for (address, class, count) in &tag.links {
            let target = match (places.get(&(&tag.place.host, address)), *class) {
                (_, Some(SWITCH_CLASS)) => Target::Switch(address.clone()),
                (_, Some(CPU_CLASS)) => Target::Outside,
                (Some(&peer), _) => Target::Gpu(peer),
                (None, None) if is_hidden(address) => Target::Switch(address.clone()),
                (None, _) => Target::Outside,
            };
            *links.entry(target).or_default() += count;
        }
        let number = key(tag).map_or(index as u16, |number| number as u16);
        Device { number, sm: tag.sm, model: tag.place.model, links }
    };
    let mut is_whole = true;
    for (index, Tag { place, .. }) in tags.iter().enumerate() {
        match place.part.filter(|_| place.host == tags[0].place.host) {
            Some(part) => tree.parts[part].kind = Kind::Gpu(index),
            None => is_whole = false,
        }
    }
    Ok(System {
        gpus: tags.iter().enumerate().map(device).collect(),
        tree: is_whole.then_some(tree),
    })
}

/// Whether this is the address that stands for every switch that the host cannot see.
pub(crate) fn is_hidden(address: &str) -> bool {
    address.starts_with("ffff")
}
