//! What streams and scripts both must satisfy: real GPUs, enough channels, instructions that exist.

use nvlsim_link_layer::AtomicOp;
use nvlsim_rtl_model::Element;
use nvlsim_settings::{Error, Scope};
use nvlsim_traffic::Operation;

use crate::config::Hardware;
use crate::keys::workload::atomic_ops;

/// Refuses GPUs, named by `key`, that the system lacks.
pub(super) fn check_gpus(
    scope: &impl Scope,
    key: &str,
    gpus: &[u16],
    hardware: &Hardware,
) -> Result<(), Error> {
    let count = hardware.topology.gpus;
    match gpus.iter().find(|&&gpu| gpu >= count) {
        None => Ok(()),
        Some(gpu) => Err(scope.error(
            &[key],
            format!("there is no gpu{gpu}"),
            format!("the system has gpu0 to gpu{}", count - 1),
        )),
    }
}

/// Refuses a set of channels that the system lacks. `cause` is the key that asks for responses.
pub(super) fn check_channels(
    scope: &impl Scope,
    set: u8,
    cause: Option<&str>,
    hardware: &Hardware,
) -> Result<(), Error> {
    match (set, cause) {
        (1, _) if hardware.free_vcs() < 4 => Err(scope.error(
            &["workload.vc_set", "switch.vcs"],
            format!("set 1 is channels 2 and 3, and GPUs may use only {}", hardware.free_vcs()),
            "use set 0, or 4 channels and routes that leave the second set free",
        )),
        (_, Some(cause)) if hardware.free_vcs() < 2 => Err(scope.error(
            &[cause, "switch.vcs"],
            "requests and responses could deadlock on one virtual channel",
            "set `switch.vcs` to 2 or more",
        )),
        _ => Ok(()),
    }
}

/// Refuses a pair of format and operation that PTX has no instruction for.
pub(super) fn check_instruction(
    scope: &impl Scope,
    keys: &[&str],
    operation: Operation,
    (element, op): (Element, AtomicOp),
) -> Result<(), Error> {
    if !operation.command().computes() || operation.offers(element, op) {
        return Ok(());
    }
    let ops = atomic_ops();
    let name = ops.iter().find(|&&(_, known)| known == op).map_or("", |&(name, _)| name);
    let elements = Element::ALL.iter().filter(|&&element| operation.offers(element, op));
    let remedy = match elements.map(|element| element.name()).collect::<Vec<_>>()[..] {
        [] => format!("only an atomic has `{name}`"),
        ref names => format!("it has `{name}` for: {}", names.join(", ")),
    };
    let problem = format!("PTX's {} has no `{name}` of {}", operation.name(), element.name());
    Err(scope.error(keys, problem, remedy))
}
