//! Every kind of mistake gets its status and a message, and changes nothing.

use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};

use crate::blocks::*;
use crate::decoder::*;
use crate::encoder::*;
use crate::fabric::*;
use crate::handle::{nvlsim_free, with};
use crate::link::*;
use crate::protocol::{self, *};
use crate::scoreboard::events::nvlsim_scoreboard_transaction;
use crate::scoreboard::*;
use crate::status::Status::{self, *};
use crate::status::{call, nvlsim_last_error, nvlsim_status_name};
use crate::transaction::RawTransaction;
use crate::{CommandCode, ItemCode};

const PIPE: &CStr = c"device = 'link'
    port = [{ name = 'a', direction = 'in', carries = 'transactions' },
            { name = 'b', direction = 'out', carries = 'transactions' }]";

fn text(pointer: *const c_char) -> String {
    // SAFETY: the library's strings end in a zero.
    unsafe { CStr::from_ptr(pointer) }.to_str().unwrap().to_owned()
}

#[track_caller]
fn refused(status: Status, expected: Status, words: &str) {
    let message = text(nvlsim_last_error());
    assert!(status == expected && message.contains(words), "{status:?}: {message}");
}

#[track_caller]
fn ok(status: Status) {
    assert_eq!(status, NVLSIM_OK, "{}", text(nvlsim_last_error()));
}

#[track_caller]
fn made<T>(make: impl FnOnce(*mut *mut T) -> Status) -> *mut T {
    let mut handle = null_mut();
    ok(make(&raw mut handle));
    handle
}

fn ours() -> *mut ProtocolObject {
    protocol::new_handle(&Default::default())
}

fn write(length: u32) -> RawTransaction {
    RawTransaction { command: CommandCode::NVLSIM_WRITE as u32, length, ..Default::default() }
}

#[test]
fn a_panic_becomes_a_status_and_spoils_only_its_handle() {
    let (spoilt, other) = (ours(), ours());
    refused(call(|| with(spoilt, |_| panic!("lost {}", 3))), NVLSIM_INTERNAL_ERROR, "lost 3");
    refused(call(|| with(spoilt, |_| Ok(()))), NVLSIM_INTERNAL_ERROR, "met a bug earlier");
    ok(call(|| with(other, |_| Ok(()))));
    ok(nvlsim_free(spoilt.cast()));
}

#[test]
fn a_handle_may_be_null_freed_or_of_another_kind() {
    let protocol = ours();
    refused(nvlsim_link_reset(null_mut()), NVLSIM_NULL_ARGUMENT, "link handle is null");
    refused(nvlsim_link_reset(protocol.cast()), NVLSIM_BAD_HANDLE, "another kind: protocol");
    ok(nvlsim_free(protocol.cast()));
    refused(nvlsim_link_reset(protocol.cast()), NVLSIM_BAD_HANDLE, "was freed");
    refused(nvlsim_free(protocol.cast()), NVLSIM_BAD_HANDLE, "freed already");
    ok(nvlsim_free(null_mut()));
    let names = [NVLSIM_BAD_HANDLE as i32, -1].map(|status| text(nvlsim_status_name(status)));
    assert_eq!(names, ["bad-handle", "unknown"]);
}

#[test]
fn pointers_and_lengths_are_checked_and_results_are_cleared() {
    let (protocol, flit, mut crc, mut handle) = (ours(), [0; 16], 1, ours());
    let flit = flit.as_ptr();
    // SAFETY: each pointer is null, or to a local; no length that gets used exceeds its array.
    unsafe {
        let status = nvlsim_protocol_checksum(protocol, null(), 1, &mut crc);
        refused(status, NVLSIM_NULL_ARGUMENT, "`data` is null");
        assert_eq!(crc, 0);
        ok(nvlsim_protocol_checksum(protocol, null(), 0, &mut crc));
        refused(nvlsim_protocol_default(null_mut()), NVLSIM_NULL_ARGUMENT, "`protocol` is null");
        let status = nvlsim_protocol_crc(protocol, flit, 16, flit, 8, &mut crc);
        refused(status, NVLSIM_BAD_ARGUMENT, "a flit has 16 bytes");
        let status = nvlsim_protocol_crc(protocol, flit, 15, flit, 16, &mut crc);
        refused(status, NVLSIM_BAD_ARGUMENT, "whole flits");
        refused(nvlsim_rs_encode(null_mut(), 514), NVLSIM_BAD_ARGUMENT, "give 544");
        let status = nvlsim_reduce(1, 1, 0, null(), 2, u32::MAX, null_mut());
        refused(status, NVLSIM_BAD_ARGUMENT, "cannot be reduced");
        let status = nvlsim_protocol_from_file(c"\xff".as_ptr(), &mut handle);
        refused(status, NVLSIM_BAD_ARGUMENT, "UTF-8");
        let status = nvlsim_protocol_from_file(c"absent.toml".as_ptr(), &mut handle);
        refused(status, NVLSIM_BAD_FILE, "absent.toml");
    }
    assert!(handle.is_null());
}

#[test]
fn a_transaction_that_cannot_be_sent_names_its_field() {
    // SAFETY: each pointer is to a local that is as long as is said.
    unsafe {
        let encoder = made(|out| nvlsim_encoder_new(ours(), out));
        for (transaction, words) in [
            (RawTransaction::default(), "no command code"),
            (RawTransaction { reserved: 1, ..write(16) }, "`reserved`"),
            (RawTransaction { vc: 256, ..write(16) }, "`vc` is 256"),
            (RawTransaction { tag: 1024, ..write(16) }, "tag: 1024"),
            (RawTransaction { element: 13, ..write(16) }, "no element code"),
            (write(32), "`data_bytes` is 16"),
        ] {
            let status = nvlsim_encoder_packet(encoder, &transaction, [0; 16].as_ptr(), 16);
            refused(status, NVLSIM_BAD_ARGUMENT, words);
        }
        refused(nvlsim_encoder_set_status(encoder, 1024, 0, 0), NVLSIM_BAD_ARGUMENT, "`ack`");
        refused(nvlsim_encoder_set_status(encoder, 0, 8, 0), NVLSIM_BAD_ARGUMENT, "`credit_vc`");
        let status = nvlsim_encoder_control(encoder, ItemCode::NVLSIM_PACKET as u32, 0);
        refused(status, NVLSIM_BAD_ARGUMENT, "`item`");
        let mut found = 1;
        ok(nvlsim_encoder_pop(encoder, [0; 16].as_mut_ptr(), 16, &mut found));
        assert_eq!(found, 0);
    }
}

#[test]
fn a_packet_waits_for_an_array_that_holds_it() {
    let (mut flit, mut data, mut received, mut count) = ([0; 16], [0; 400], write(0), 0);
    let flit = flit.as_mut_ptr();
    // SAFETY: each pointer is to a local that is as long as is said.
    unsafe {
        let link = made(|out| nvlsim_link_new(ours(), 1, 64, 64, 64, 100, out));
        ok(nvlsim_link_send(link, &write(400), [7; 400].as_ptr(), 400, &mut count));
        // The link is looped back to itself.
        (0..40).for_each(|cycle| ok(nvlsim_link_step(link, flit, 16 * cycle.min(1), flit, 16)));
        let status = nvlsim_link_receive(link, &mut received, data.as_mut_ptr(), 256, &mut count);
        refused(status, NVLSIM_BAD_ARGUMENT, "400 bytes of data");
        ok(nvlsim_link_receive(link, &mut received, data.as_mut_ptr(), 400, &mut count));
        refused(nvlsim_link_release(link, 0, 27), NVLSIM_BAD_ARGUMENT, "27");
        refused(nvlsim_link_release(link, 1, 26), NVLSIM_BAD_ARGUMENT, "1");
        ok(nvlsim_link_release(link, 0, 26));
    }
    assert_eq!((received, data, count), (write(400), [7; 400], 26));
}

#[test]
fn a_peer_that_breaks_the_protocol_is_named_once() {
    let (mut flit, mut found) = ([0; 16], 0);
    // SAFETY: each pointer is to a local that is as long as is said.
    unsafe {
        let encoder = made(|out| nvlsim_encoder_new(ours(), out));
        let link = made(|out| nvlsim_link_new(ours(), 1, 64, 64, 64, 100, out));
        ok(nvlsim_encoder_set_status(encoder, 5, 0, 0));
        ok(nvlsim_encoder_control(encoder, ItemCode::NVLSIM_IDLE as u32, 0));
        ok(nvlsim_encoder_pop(encoder, flit.as_mut_ptr(), 16, &mut found));
        let step = || nvlsim_link_step(link, flit.as_ptr(), 16, [0; 16].as_mut_ptr(), 16);
        refused(step(), NVLSIM_PEER_ERROR, "acknowledges 5");
        ok(step());
    }
}

#[test]
fn a_fabric_refuses_what_it_lacks_and_stops_at_a_forged_source() {
    let scenario = c"system = 'dgx-h100'".as_ptr();
    let (mut flit, mut number) = ([0; 16], 0);
    let flit = flit.as_mut_ptr();
    // SAFETY: each pointer is to a literal, or to a local that is as long as is said.
    unsafe {
        refused(nvlsim_fabric_from_text(scenario, 8, &mut null_mut()), NVLSIM_BAD_FILE, "8");
        let fabric = made(|out| nvlsim_fabric_from_text(scenario, 1, out));
        refused(nvlsim_fabric_flit(fabric, 18, flit, 16), NVLSIM_BAD_ARGUMENT, "has 18");
        refused(nvlsim_fabric_drive(fabric, 0, flit, 8), NVLSIM_BAD_ARGUMENT, "16 bytes");
        refused(nvlsim_fabric_peek(fabric, 1, 0, flit, 16), NVLSIM_BAD_ARGUMENT, "open GPU");
        refused(nvlsim_fabric_peek(fabric, 0, u64::MAX, flit, 16), NVLSIM_BAD_ARGUMENT, "end of");
        ok(nvlsim_fabric_peek(fabric, 0, u64::MAX - 16, flit, 16));
        ok(nvlsim_fabric_leads_to(fabric, 0, 4000, &mut number));
        assert_eq!(number, 0);

        let link = made(|out| nvlsim_fabric_new_link(fabric, out));
        ok(nvlsim_link_send(link, &write(16), flit, 16, &mut number));
        for _ in 0..8 {
            ok(nvlsim_link_step(link, null(), 0, flit, 16));
            ok(nvlsim_fabric_drive(fabric, 0, flit, 16));
            nvlsim_fabric_step(fabric);
        }
        refused(nvlsim_fabric_step(fabric), NVLSIM_PEER_ERROR, "source must be 1");
    }
}

#[test]
fn calls_out_of_turn_are_refused() {
    let (mut words, mut number) = (null(), 1);
    // SAFETY: each pointer is to a local or a literal.
    unsafe {
        let decoder = made(|out| nvlsim_decoder_new(ours(), out));
        refused(nvlsim_decoder_reason(decoder, &mut words), NVLSIM_BAD_STATE, "NVLSIM_MALFORMED");
        assert_eq!(text(words), "");

        let scoreboard = made(|out| nvlsim_scoreboard_from_text(PIPE.as_ptr(), out));
        let status = nvlsim_scoreboard_port(scoreboard, c"c".as_ptr(), &mut number);
        refused(status, NVLSIM_BAD_ARGUMENT, "choose from a, b");
        refused(nvlsim_scoreboard_summary(scoreboard, &mut words), NVLSIM_BAD_STATE, "no verdict");
        let status = nvlsim_scoreboard_finding(scoreboard, c"rule".as_ptr(), &mut words);
        refused(status, NVLSIM_BAD_STATE, "found none");
        ok(nvlsim_scoreboard_finish(scoreboard, 0, &mut number));
        assert_eq!(number, 0, "nothing was compared");
        refused(nvlsim_scoreboard_reset(scoreboard, 1), NVLSIM_BAD_STATE, "has finished");
    }
}

#[test]
fn a_scoreboard_refuses_enables_that_would_hide_data() {
    // SAFETY: each pointer is to a literal, or to a local that is as long as is said.
    unsafe {
        let scoreboard = made(|out| nvlsim_scoreboard_from_text(PIPE.as_ptr(), out));
        let observe = |length| {
            let store = RawTransaction { enables: [0xff; 16], ..write(length) };
            nvlsim_scoreboard_transaction(scoreboard, 0, 0, &store, [7; 256].as_ptr(), 256)
        };
        let (mut words, mut found) = (null(), 0);
        for (length, findings) in [(128, 0), (129, 1)] {
            ok(observe(length));
            ok(nvlsim_scoreboard_next_finding(scoreboard, &mut found));
            assert_eq!(found, findings);
        }
        ok(nvlsim_scoreboard_finding(scoreboard, c"rule".as_ptr(), &mut words));
        assert_eq!(text(words), "bad-event");
    }
}
