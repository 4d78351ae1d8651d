//! `[[fault]]`: events on links, and deliberate damage behind the link layer.

use std::collections::BTreeSet;

use nvlsim_link_layer::{Aim, LinkEvent, LinkEventKind};
use nvlsim_rtl_model::Time;
use nvlsim_settings::{Entry, Error, Settings};
use nvlsim_traffic::{Damage, Tamper};

use super::Hardware;
use crate::keys::fault::{FaultKeys, FaultKind, Flit};
use crate::topology::Node;

/// Adds the link events to `hardware`, and returns the tampers, each with its GPU.
pub(super) fn read(
    settings: &Settings,
    hardware: &mut Hardware,
) -> Result<Vec<(u16, Tamper)>, Error> {
    let mut tampers = Vec::new();
    for entry in settings.entries("fault") {
        let fault = FaultKeys::read(&entry)?;
        let used: &[&str] = match fault.kind {
            FaultKind::Down | FaultKind::Up => &["at"],
            FaultKind::Stuck => &["at", "lane"],
            FaultKind::Flip if fault.flit == Flit::Slot => &["at", "flit", "bits"],
            FaultKind::Flip => &["at", "flit", "packet", "bits"],
            FaultKind::Tamper(_) => &["packet"],
        };
        let changed = [
            ("at", fault.at != Time::ZERO),
            ("lane", fault.lane != 0),
            ("flit", fault.flit != Flit::Packet),
            ("packet", fault.packet != 0),
            ("bits", fault.bits != [0]),
        ];
        if let Some((key, _)) =
            changed.into_iter().find(|&(key, is_changed)| is_changed && !used.contains(&key))
        {
            let key = format!("fault.{key}");
            return Err(entry.error(
                &[&key],
                "does not apply to this kind of fault",
                format!("it takes: {}", used.join(", ")),
            ));
        }
        match fault.kind {
            FaultKind::Tamper(damage) => tampers.push(tamper(&entry, &fault, damage, hardware)?),
            _ => add_events(&entry, &fault, hardware)?,
        }
    }
    hardware.links.iter_mut().for_each(|link| link.params.events.sort_by_key(|event| event.at));
    Ok(tampers)
}

/// Refuses a tamper in a run that is not checked.
pub(super) fn refuse_tampers(settings: &Settings) -> Result<(), Error> {
    for entry in settings.entries("fault") {
        if let FaultKind::Tamper(_) = FaultKeys::read(&entry)?.kind {
            let problem =
                "damages a packet so that the checker reports it, but this run is not checked";
            return Err(entry.error(&["fault.kind"], problem, "set `workload.check = true`"));
        }
    }
    Ok(())
}

fn tamper(
    entry: &Entry<'_>,
    fault: &FaultKeys,
    damage: Damage,
    hardware: &Hardware,
) -> Result<(u16, Tamper), Error> {
    let Some(Node::Gpu(gpu)) = hardware.topology.find_node(&fault.target) else {
        let remedy = format!("name one of gpu0 to gpu{}", hardware.topology.gpus - 1);
        return Err(entry.error(
            &["fault.target"],
            format!("{:?} is not a GPU", fault.target),
            remedy,
        ));
    };
    Ok((gpu, Tamper::new(damage, fault.packet)))
}

fn add_events(entry: &Entry<'_>, fault: &FaultKeys, hardware: &mut Hardware) -> Result<(), Error> {
    let kind = match fault.kind {
        FaultKind::Down => LinkEventKind::Down,
        FaultKind::Up => LinkEventKind::Up,
        FaultKind::Stuck => LinkEventKind::Stuck { lane: fault.lane },
        _ if fault.bits.iter().collect::<BTreeSet<_>>().len() < fault.bits.len() => {
            return Err(entry.error(
                &["fault.bits"],
                "names a bit twice, which would flip it back",
                "name each once",
            ));
        }
        _ if fault.bits.is_empty() => {
            return Err(entry.error(&["fault.bits"], "names no bit", "give some, such as [0]"));
        }
        _ => {
            let aim = match fault.flit {
                Flit::Packet => Aim::Packet(fault.packet),
                Flit::Status => Aim::Status(fault.packet),
                Flit::ReplayRequest => Aim::ReplayRequest(fault.packet),
                Flit::ReplayStart => Aim::ReplayStart(fault.packet),
                Flit::Slot => Aim::Slot,
            };
            LinkEventKind::Flip { aim, bits: fault.bits.clone() }
        }
    };
    let sockets = hardware.topology.find_sockets(&fault.target);
    for socket in
        sockets.map_err(|(problem, remedy)| entry.error(&["fault.target"], problem, remedy))?
    {
        let link = &mut hardware.links[socket.link].params;
        if u32::from(fault.lane) >= link.phy.lanes {
            return Err(entry.error(
                &["fault.lane"],
                format!("the link has {} lanes", link.phy.lanes),
                "lanes count from 0",
            ));
        }
        // A flip at the very start waits for the link to have started.
        let at = if fault.kind == FaultKind::Flip && fault.flit == Flit::Slot {
            fault.at.max(Time::INSTANT)
        } else {
            fault.at
        };
        link.events.push(LinkEvent::new(at, socket.side, kind.clone()));
    }
    Ok(())
}
