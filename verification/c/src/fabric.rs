//! A whole fabric, in which the caller is one of the GPUs.

use std::ffi::{CString, c_char};

use nvlsim_fabric::{Error, OpenFabric, Scenario};
use nvlsim_link_layer::FlitLinkParams;
use serde_json::json;

use crate::handle::{self, Object, with};
use crate::link::LinkObject;
use crate::names::find;
use crate::pointer::{array, out, out_array, out_string, string};
use crate::protocol::{self, ProtocolObject, one_flit};
use crate::status::Status::NVLSIM_PEER_ERROR;
use crate::status::{Result, Status, bad_argument, bad_file, c_string, call};
use crate::transaction::narrow;

/// A scenario's fabric with one GPU left open. The others run its workload, if it has one.
pub struct FabricObject {
    fabric: OpenFabric,
    /// The last report that was asked for.
    json: CString,
}

impl Object for FabricObject {
    const KIND: &str = "fabric";
}

fn open(scenario: std::result::Result<Scenario, Error>, gpu: u32) -> Result<*mut FabricObject> {
    let fabric = OpenFabric::new(&scenario.map_err(bad_file)?, narrow("gpu", gpu)?);
    Ok(handle::new(FabricObject { fabric: fabric.map_err(bad_file)?, json: CString::default() }))
}

/// The flit that `link` last brought, if the open GPU has such a link.
fn flit_on(fabric: &OpenFabric, link: u32) -> Result<&[u8]> {
    fabric.flit(link as usize).ok_or_else(|| {
        let links = fabric.links();
        bad_argument(format_args!("`link` is {link}, and the GPU has {links}, counted from 0"))
    })
}

fn parameter(params: &FlitLinkParams, name: &str) -> Result<u64> {
    let named = [
        ("vcs", params.vcs as u64),
        ("buffer_flits", params.buffer_flits.into()),
        ("far_buffer_flits", params.far_buffer_flits.into()),
        ("shared_flits", params.shared_flits.into()),
        ("far_shared_flits", params.far_shared_flits.into()),
        ("credit_flits", params.credit_flits.into()),
        ("replay_flits", params.replay_flits.into()),
        ("replay_timeout_cycles", params.replay_timeout_cycles),
    ];
    find("link parameter", name, &named).copied()
}

/// The fabric of a scenario file, with the caller in the place of `gpu`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_from_file(
    path: *const c_char,
    gpu: u32,
    fabric: *mut *mut FabricObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (fabric, path) = unsafe { (out("fabric", fabric)?, string("path", path)?) };
        open(Scenario::from_file(path), gpu).map(|made| fabric.set(made))
    })
}

/// The same, for the text of a scenario.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_from_text(
    text: *const c_char,
    gpu: u32,
    fabric: *mut *mut FabricObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (fabric, text) = unsafe { (out("fabric", fabric)?, string("text", text)?) };
        open(Scenario::from_text("scenario", &text), gpu).map(|made| fabric.set(made))
    })
}

/// A new handle for the wire format of its links.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_protocol(
    fabric: *const FabricObject,
    protocol: *mut *mut ProtocolObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let protocol = unsafe { out("protocol", protocol)? };
        protocol.set(with(fabric, |it| Ok(protocol::new_handle(it.fabric.protocol())))?);
        Ok(())
    })
}

/// How many links the open GPU has. They count from 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_links(
    fabric: *const FabricObject,
    links: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let links = unsafe { out("links", links)? };
        links.set(with(fabric, |it| Ok(it.fabric.links() as u32))?);
        Ok(())
    })
}

/// `leads` is 1 if a request for `gpu` may leave by `link`, and otherwise 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_leads_to(
    fabric: *const FabricObject,
    link: u32,
    gpu: u32,
    leads: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let leads = unsafe { out("leads", leads)? };
        with(fabric, |FabricObject { fabric, .. }| {
            flit_on(fabric, link)?;
            leads.set(fabric.links_to(narrow("gpu", gpu)?).contains(&(link as u16)).into());
            Ok(())
        })
    })
}

/// What the open GPU's link ends must match: an argument of nvlsim_link_new() or of
/// nvlsim_link_set_credits(), such as "far_buffer_flits".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_link_parameter(
    fabric: *const FabricObject,
    name: *const c_char,
    value: *mut u64,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (value, name) = unsafe { (out("value", value)?, string("name", name)?) };
        value.set(with(fabric, |it| parameter(&it.fabric.link_params(), &name))?);
        Ok(())
    })
}

/// A link end that matches, for a caller with no link layer of its own. The caller wires it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_new_link(
    fabric: *const FabricObject,
    link: *mut *mut LinkObject,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let link = unsafe { out("link", link)? };
        let made =
            with(fabric, |it| LinkObject::new(it.fabric.protocol(), it.fabric.link_params()));
        link.set(handle::new(made?));
        Ok(())
    })
}

/// Gives the flit that the open GPU sends on `link` in the next step. Otherwise it sends none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_drive(
    fabric: *mut FabricObject,
    link: u32,
    flit: *const u8,
    flit_bytes: u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let flit = unsafe { array("flit", flit, flit_bytes)? };
        with(fabric, |it| it.fabric.drive(link as usize, &flit).map_err(bad_argument))
    })
}

/// Runs one flit cycle. If the open GPU has broken the protocol, or the fabric has failed, this and
/// every later step gives NVLSIM_PEER_ERROR, and the fabric stands still.
#[unsafe(no_mangle)]
pub extern "C" fn nvlsim_fabric_step(fabric: *mut FabricObject) -> Status {
    call(|| with(fabric, |it| it.fabric.step().map_err(|why| NVLSIM_PEER_ERROR.because(why))))
}

/// The flit that the open GPU got on `link` in the last step, or an idle before the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_flit(
    fabric: *const FabricObject,
    link: u32,
    flit: *mut u8,
    flit_bytes: u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let flit = unsafe { out_array("flit", flit, flit_bytes)? };
        with(fabric, |FabricObject { fabric, .. }| {
            one_flit(fabric.protocol(), "flit_bytes", flit_bytes)?;
            flit_on(fabric, link).map(|bytes| flit.set(bytes))
        })
    })
}

/// `done` is 1 once the other GPUs have finished their workload, no packet is left, and the open
/// GPU has answered every request and returned every credit. Otherwise it is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_is_done(
    fabric: *const FabricObject,
    done: *mut u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let done = unsafe { out("done", done)? };
        done.set(with(fabric, |it| Ok(it.fabric.is_done()))?.into());
        Ok(())
    })
}

/// Reads another GPU's memory, in no time and with no packet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_peek(
    fabric: *const FabricObject,
    gpu: u32,
    address: u64,
    data: *mut u8,
    data_bytes: u32,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let data = unsafe { out_array("data", data, data_bytes)? };
        if address.checked_add(data_bytes.into()).is_none() {
            return Err(bad_argument(format_args!(
                "{data_bytes} bytes at {address:#x} pass the end of memory"
            )));
        }
        with(fabric, |it| {
            let memory = it.fabric.memory(narrow("gpu", gpu)?).ok_or_else(|| {
                bad_argument(format_args!("gpu{gpu} is the open GPU, or is not in the fabric"))
            })?;
            data.set(&memory.load(address, data.len()));
            Ok(())
        })
    })
}

/// A counter of the report, such as "sw0.port3.rx.packets". It takes as long as the report.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_counter(
    fabric: *const FabricObject,
    name: *const c_char,
    value: *mut u64,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let (value, name) = unsafe { (out("value", value)?, string("name", name)?) };
        let counters = with(fabric, |it| Ok(it.fabric.report().counters))?;
        find("counter", &name, &counters).map(|&count| value.set(count))
    })
}

/// The run so far, in the form of `nvlsim run --json`. The text lasts until the next report.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvlsim_fabric_report(
    fabric: *mut FabricObject,
    json: *mut *const c_char,
) -> Status {
    call(|| {
        // SAFETY: the crate's contract.
        let json = unsafe { out_string("json", json)? };
        with(fabric, |it| {
            let (version, run) = (env!("CARGO_PKG_VERSION"), it.fabric.report());
            it.json = c_string(json!({ "format": 1, "version": version, "runs": [run] }));
            json.set(it.json.as_ptr());
            Ok(())
        })
    })
}
