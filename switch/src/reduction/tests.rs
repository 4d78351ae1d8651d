//! One engine, stepped by hand on a clock of one nanosecond.

use nvlsim_link_layer::{Command, Format, Packet};
use nvlsim_rtl_model::{Accumulate, Clock, Counters, Element, Op, Reduction, Time};

use super::{Engine, OperandOrder, ReductionParams, Ticket};
use crate::MAX_PORTS;

const SUM: Reduction = Reduction::new(Element::F32, Op::Sum);

fn ns(time: u64) -> Time {
    Time::from_ns(time)
}

fn packet(command: Command, bytes: u16) -> Packet {
    Format::new(16).packet(command, 0, bytes).reducing(SUM)
}

/// Twelve copies of `value`, which take the default ALU three cycles.
fn operand(value: f32) -> Packet {
    packet(Command::ReduceResponse, 48).carrying(Some(value.to_le_bytes().repeat(12).into()))
}

/// Gives `request` an entry at time zero, and sends its copies.
fn open(engine: &mut Engine, request: Packet, branches: usize) -> u16 {
    engine.request(request, branches);
    let entry = admit(engine, 0).unwrap();
    (0..branches).for_each(|_| _ = engine.copy_sent(entry));
    entry
}

fn admit(engine: &mut Engine, time: u64) -> Option<u16> {
    engine.admit(ns(time)).map(|(_, entry)| entry)
}

/// The answer to these responses, each with its time and port. Only the last may give one.
fn merge(engine: &mut Engine, entry: u16, responses: &[(u64, usize, Packet)]) -> (Time, Packet) {
    let mut answer = None;
    for (time, port, response) in responses {
        assert_eq!(answer, None);
        answer = engine.merge(ns(*time), &Clock::new(ns(1)), entry, *port, response.clone());
    }
    answer.unwrap()
}

fn counters<const N: usize>(engine: &Engine, time: u64, names: [&str; N]) -> [u64; N] {
    let mut all = Vec::new();
    engine.report(ns(time), &Clock::new(ns(1)), &mut Counters::new("it", &mut all));
    names.map(|name| all.iter().find(|(path, _)| *path == format!("it.{name}")).unwrap().1)
}

#[test]
fn the_order_sets_the_result_and_when_the_alu_works() {
    // In f32, 1e8 swallows a 1 that is added before it has been cancelled.
    let responses = [(10, 7, 1.0), (20, 2, 1e8), (21, 5, -1e8), (40, 9, 2.0)];
    let responses = responses.map(|(time, port, value)| (time, port, operand(value)));
    for (order, accumulate, ready, sum) in [
        (OperandOrder::Port, Accumulate::F32, 40 + 3 * 3 + 8, 3.0),
        (OperandOrder::Arrival, Accumulate::F32, 40 + 3 + 8, 2.0),
        (OperandOrder::Arrival, Accumulate::Exact, 40 + 3 + 8, 3.0),
    ] {
        let mut engine = Engine::new(&ReductionParams { order, accumulate, ..Default::default() });
        // The second request has the entry of the first, and nothing else of it.
        for start in [0, 100] {
            let entry = open(&mut engine, packet(Command::LoadReduce, 48).from(6).tagged(77), 4);
            let later = responses.clone().map(|(time, port, it)| (start + time, port, it));
            let expected = (ns(start + ready), operand(sum).from(6).to(6).tagged(77));
            assert_eq!((entry, merge(&mut engine, entry, &later)), (0, expected));
            engine.close(entry);
        }
        assert_eq!(counters(&engine, 200, ["results", "alu_cycles"]), [2, 2 * 3 * 3]);
    }
}

#[test]
fn requests_queue_for_the_alu_and_a_part_of_a_word_takes_a_cycle() {
    let mut engine = Engine::new(&ReductionParams { alu_bytes: 20, ..Default::default() });
    let entries = [(); 2].map(|()| open(&mut engine, packet(Command::LoadReduce, 48), 2));
    let lengths_only = [0, 1].map(|port| (10, port, packet(Command::ReduceResponse, 48)));
    let answers = entries.map(|entry| merge(&mut engine, entry, &lengths_only));
    assert_eq!(answers.map(|(time, it)| (time, it.payload)), [(ns(21), None), (ns(24), None)]);
}

#[test]
fn stores_and_reds_need_neither_sram_nor_the_alu() {
    for command in [Command::MulticastStore, Command::MulticastReduce] {
        let mut engine = Engine::new(&ReductionParams { sram_bytes: 0, ..Default::default() });
        let entry = open(&mut engine, packet(command, 48).from(6).tagged(77), 2);
        let ack = packet(Command::MulticastAck, 1);
        let answer = merge(&mut engine, entry, &[(10, 0, ack.clone()), (15, 1, ack.clone())]);
        assert_eq!(answer, (ns(15), ack.from(6).to(6).tagged(77)));
        assert_eq!(counters(&engine, 20, ["results", "alu_cycles"]), [1, 0]);
    }
}

#[test]
fn an_entry_awaits_one_response_for_each_copy_that_has_left() {
    let mut engine = Engine::new(&ReductionParams::default());
    engine.request(packet(Command::LoadReduce, 48), 3);
    let entry = admit(&mut engine, 0).unwrap();
    for is_last in [false, false, true] {
        assert!(!engine.awaits(entry));
        assert_eq!(engine.copy_sent(entry), is_last);
        assert!(engine.awaits(entry) && !engine.awaits(entry + 1));
        let answer = engine.merge(ns(1), &Clock::new(ns(1)), entry, 0, operand(1.0));
        assert_eq!(answer.is_some(), is_last);
    }
    assert!(!engine.awaits(entry));
}

/// Three entries and 256 bytes, which requests of these sizes with two branches each wait for.
fn crowded(sizes: &[u16]) -> Engine {
    let small = ReductionParams { entries: 3, sram_bytes: 256, ..Default::default() };
    let mut engine = Engine::new(&ReductionParams { measures_occupancy: true, ..small });
    sizes.iter().for_each(|&bytes| engine.request(packet(Command::LoadReduce, bytes), 2));
    engine
}

/// Admits as many as it can, as its owner does.
fn admit_all(engine: &mut Engine, time: u64) -> Vec<u16> {
    std::iter::from_fn(|| admit(engine, time)).take(10).collect()
}

const STALLS: [&str; 2] = ["table_stall_cycles", "sram_stall_cycles"];
const LEVELS: [&str; 4] =
    ["table.peak_entries", "table.full_cycles", "sram.peak_bytes", "sram.full_cycles"];

#[test]
fn a_full_table_holds_requests_back_and_takes_the_blame_before_the_sram() {
    let mut engine = crowded(&[16, 48, 16, 64]);
    assert_eq!(admit_all(&mut engine, 10), [0, 1, 2]);
    assert_eq!((engine.open_entries(), engine.waiting()), (3, 1));
    engine.close(1);
    assert_eq!(admit_all(&mut engine, 30), [1]);
    assert_eq!((engine.open_entries(), engine.waiting()), (3, 0));
    assert_eq!(counters(&engine, 100, STALLS), [20, 0]);
    assert_eq!(counters(&engine, 100, LEVELS), [3, 90, 192, 0]);
}

#[test]
fn a_request_waits_for_sram_and_a_smaller_one_does_not_pass_it() {
    let mut engine = crowded(&[48, 112, 16]);
    assert_eq!((admit_all(&mut engine, 10), engine.waiting()), (vec![0], 2));
    engine.close(0);
    // These two fill it to the byte.
    assert_eq!(admit_all(&mut engine, 25), [0, 1]);
    engine.close(1);
    assert_eq!(admit_all(&mut engine, 60), []);
    assert_eq!(counters(&engine, 100, STALLS), [0, 15]);
    assert_eq!(counters(&engine, 100, LEVELS), [2, 0, 256, 15 + 35]);
}

#[test]
fn the_probe_records_each_change_of_the_levels_once() {
    let mut engine = crowded(&[128, 16]);
    engine.start_probe();
    assert_eq!([10, 20].map(|time| admit_all(&mut engine, time).len()), [1, 0]);
    engine.close(0);
    admit_all(&mut engine, 30);
    let records = engine.drain_probe();
    let records =
        records.map(|(time, it)| (time, it.entries, it.sram_bytes, it.waiting, it.lacks_sram));
    let expected =
        [(10, 0, 0, 2, false), (10, 1, 256, 1, true), (30, 0, 0, 1, false), (30, 1, 32, 0, false)];
    assert!(records.eq(expected.map(|(time, entries, bytes, waiting, lacks)| (
        ns(time),
        entries,
        bytes,
        waiting,
        lacks
    ))));
}

#[test]
fn a_flush_gives_back_what_waits_and_the_entries_are_freed_later() {
    let mut engine = crowded(&[128, 16, 32]);
    assert_eq!(admit_all(&mut engine, 10), [0]);
    engine.finished.push_back((operand(1.0), 0));
    assert_eq!(engine.flush(ns(30)).map(|request| request.bytes()).collect::<Vec<_>>(), [16, 32]);
    assert_eq!((engine.finished.len(), engine.waiting(), engine.open_entries()), (0, 0, 1));
    engine.close_all(ns(50));
    assert_eq!(counters(&engine, 100, STALLS), [0, 20]);
    assert_eq!(counters(&engine, 100, LEVELS), [1, 0, 256, 40]);
    engine.request(packet(Command::LoadReduce, 128), 2);
    assert_eq!(admit_all(&mut engine, 100), [0]);
}

#[test]
fn a_request_reserves_its_operands_or_one_accumulator_if_that_is_smaller() {
    let room = |order, accumulate| {
        let params = ReductionParams { order, accumulate, ..Default::default() };
        [1, 3, 20].map(|branches| params.room_for(Element::Bf16, 64, branches))
    };
    assert_eq!(room(OperandOrder::Port, Accumulate::F32), [64, 192, 1280]);
    assert_eq!(room(OperandOrder::Arrival, Accumulate::Element), [64; 3]);
    assert_eq!(room(OperandOrder::Arrival, Accumulate::F32), [64, 128, 128]);
    assert_eq!(room(OperandOrder::Arrival, Accumulate::Exact), [64, 192, 32 * 35]);
}

#[test]
fn a_ticket_is_the_documented_number_and_a_response_brings_it_back() {
    for (port, entry) in [(0, 0), (0, 1023), (3, 1500), (MAX_PORTS - 1, 8191)] {
        let ticket = Ticket { port, entry };
        let copy = ticket.stamp(packet(Command::LoadReduce, 16).from(9).tagged(9));
        let number = usize::from(copy.source()) << 10 | usize::from(copy.tag());
        assert_eq!(number, 8192 * port + usize::from(entry));
        assert_eq!(Ticket::of(&operand(1.0).to(copy.source()).tagged(copy.tag())), ticket);
    }
}
