//! The input buffers of all ports, and the requests that their head packets make.

use std::hint::select_unpredictable;

use nvlsim_link_layer::Packet;
use nvlsim_rtl_model::{Time, set_bits};

use crate::Queues;
use crate::ports::{Mask, PerPort};

/// Cell 0 ends every list. It holds no packet, and takes the writes that have nowhere else to go.
const NONE: u32 = 0;

/// What a packet holds while it is in the switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holds {
    /// Its own space in the input buffer.
    Buffer,
    /// The same, in the channel that it came on, which is not the one that it leaves on.
    BufferOf(u16),
    /// A share of a multicast request's space. The number is the request's table entry.
    Branch(u16),
}

/// A packet that has left its queue.
pub(crate) struct Departure {
    pub(crate) packet: Packet,
    pub(crate) holds: Holds,
    pub(crate) input: usize,
    pub(crate) arrived: Time,
}

#[repr(align(64))]
struct Cell {
    packet: Option<Packet>,
    arrived: Time,
    holds: Holds,
    input: u16,
    output: u16,
    flits: u16,
    /// Whether [`Buffers::mark_heads`] has found it at the head.
    is_marked: bool,
    next: u32,
}

impl Cell {
    const SPARE: Self = Self {
        packet: None,
        arrived: Time::ZERO,
        holds: Holds::Buffer,
        input: 0,
        output: 0,
        flits: 0,
        is_marked: false,
        next: NONE,
    };
}

#[derive(Clone, Copy)]
struct List {
    head: u32,
    tail: u32,
    flits: u32,
}

/// The requests for one output.
#[derive(Clone, Copy)]
pub(crate) struct Demand<const W: usize> {
    pub(crate) inputs: Mask<W>,
    /// A bit for each virtual channel, and the longest packet, that has requested since there were
    /// no requests. An output waits until that much fits, so short packets cannot starve long ones.
    pub(crate) vcs: u32,
    pub(crate) longest: u32,
}

/// Linked queues over one pool of cells. Credits bound what each input holds.
///
/// A *row* is the queues that share one way into the crossbar. It belongs to an input; but ideal
/// output queues are a row for each output, whose requests then never conflict.
///
/// Whether a queue is empty is a toss-up under load, so nothing here branches on it.
pub(crate) struct Buffers<const W: usize> {
    /// The outputs with any request.
    pub(crate) requested: Mask<W>,
    pub(crate) demand: PerPort<Demand<W>, W>,
    /// For each input, the outputs that it requests.
    pub(crate) requested_by: PerPort<Mask<W>, W>,
    /// For each input and output, a bit for each channel that requests.
    request_vcs: Box<[[PerPort<u8, W>; 64]; W]>,
    queues: Queues,
    /// The distances between the lists of successive inputs, channels and outputs.
    strides: [usize; 3],
    lists: Vec<List>,
    cells: Vec<Cell>,
    spare: u32,
}

impl<const W: usize> Buffers<W> {
    pub(crate) fn new(ports: usize, vcs: usize, queues: Queues) -> Self {
        let strides = match queues {
            Queues::Fifo | Queues::Output => [vcs, 1, 0],
            Queues::Voq => [vcs * ports, ports, 1],
        };
        Self {
            requested: Mask::EMPTY,
            demand: PerPort::new(Demand { inputs: Mask::EMPTY, vcs: 0, longest: 0 }),
            requested_by: PerPort::new(Mask::EMPTY),
            request_vcs: vec![[PerPort::new(0); 64]; W].try_into().expect("it has W rows"),
            queues,
            strides,
            lists: vec![List { head: NONE, tail: NONE, flits: 0 }; ports * strides[0]],
            cells: vec![Cell::SPARE],
            spare: NONE,
        }
    }

    #[inline(always)]
    pub(crate) fn request_vcs(&self, input: usize, output: usize) -> u8 {
        self.request_vcs.as_flattened()[input % (64 * W)][output]
    }

    #[inline(always)]
    fn request_vcs_mut(&mut self, input: usize, output: usize) -> &mut u8 {
        &mut self.request_vcs.as_flattened_mut()[input % (64 * W)][output]
    }

    /// The row in which a packet from `input` to `output` waits.
    #[inline(always)]
    fn row(&self, input: usize, output: usize) -> usize {
        select_unpredictable(self.queues == Queues::Output, output, input)
    }

    /// Those of `inputs` that request `output` on one of the channels `vcs`.
    #[inline(always)]
    pub(crate) fn requesting(&self, output: usize, inputs: Mask<W>, vcs: u8) -> Mask<W> {
        let mut left = inputs;
        inputs.for_each(|input| left.remove_if(input, self.request_vcs(input, output) & vcs == 0));
        left
    }

    /// A bit for each channel on which one of `inputs` requests `output`.
    #[inline(always)]
    pub(crate) fn channels_of(&self, output: usize, inputs: Mask<W>) -> u8 {
        let mut vcs = 0;
        (inputs & self.demand[output].inputs)
            .for_each(|input| vcs |= self.request_vcs(input, output));
        vcs
    }

    /// The first packet of a queue, and when it arrived.
    pub(crate) fn head(&self, row: usize, vc: u8, output: usize) -> Option<(&Packet, Time)> {
        let cell = &self.cells[self.lists[self.list(row, vc, output)].head as usize];
        Some((cell.packet.as_ref()?, cell.arrived))
    }

    pub(crate) fn queue_flits(&self, row: usize, vc: u8, output: usize) -> u32 {
        self.lists[self.list(row, vc, output)].flits
    }

    /// The flits in all of a row's queues on `vc`. It is 0 if there is no such row or channel.
    pub(crate) fn buffered_flits(&self, row: usize, vc: u8) -> u32 {
        let mut flits = 0;
        if row < 64 * W {
            self.requested_by[row].for_each(|output| {
                if self.request_vcs(row, output).unbounded_shr(vc.into()) & 1 == 1 {
                    flits += self.queue_flits(row, vc, output);
                }
            });
        }
        flits
    }

    /// When the packet that has waited longest arrived.
    pub(crate) fn first_arrival(&self) -> Option<Time> {
        self.cells.iter().filter(|cell| cell.packet.is_some()).map(|cell| cell.arrived).min()
    }

    /// Marks the packet at the head of each queue. Those that were marked already are given to
    /// `overdue`, as a row, a channel, an output and a length.
    pub(crate) fn mark_heads(&mut self, mut overdue: impl FnMut(usize, u8, usize, u16)) {
        self.requested.for_each(|output| {
            self.demand[output].inputs.for_each(|row| {
                for vc in set_bits(self.request_vcs(row, output).into()).map(|vc| vc as u8) {
                    let head = self.lists[self.list(row, vc, output)].head;
                    let cell = &mut self.cells[head as usize];
                    if std::mem::replace(&mut cell.is_marked, true) {
                        overdue(row, vc, output, cell.flits);
                    }
                }
            });
        });
    }

    /// The packets in all queues.
    pub(crate) fn len(&self) -> usize {
        self.cells.iter().filter(|cell| cell.packet.is_some()).count()
    }

    #[inline(always)]
    fn list(&self, row: usize, vc: u8, output: usize) -> usize {
        row * self.strides[0] + usize::from(vc) * self.strides[1] + output * self.strides[2]
    }

    /// Queues a packet, and says whether it is at the head and so requests `output`.
    #[inline(always)]
    pub(crate) fn push(
        &mut self,
        now: Time,
        input: usize,
        output: usize,
        packet: Packet,
        holds: Holds,
    ) -> bool {
        let (row, vc, flits) = (self.row(input, output), packet.vc(), packet.flits());
        if self.spare == NONE {
            self.grow();
        }
        let index = self.spare;
        let list = self.list(row, vc, output);
        let list = &mut self.lists[list];
        let tail = std::mem::replace(&mut list.tail, index);
        list.flits += u32::from(flits);
        let is_head = list.head == NONE;
        list.head = select_unpredictable(is_head, index, list.head);
        let cells = self.cells.as_mut_slice();
        cells[select_unpredictable(is_head, NONE, tail) as usize].next = index;
        let cell = Cell {
            packet: Some(packet),
            arrived: now,
            holds,
            input: input as u16,
            output: output as u16,
            flits,
            is_marked: false,
            next: NONE,
        };
        let spare = std::mem::replace(&mut cells[index as usize], cell);
        self.spare = spare.next;
        // A spare cell holds no packet to drop.
        std::mem::forget(spare);
        self.raise_if(is_head, row, vc, output, flits);
        is_head
    }

    #[cold]
    fn grow(&mut self) {
        self.spare = self.cells.len() as u32;
        self.cells.push(Cell::SPARE);
    }

    /// Takes the packet that requests `output`. Also returns the output that the one behind it
    /// requests, and whether there is one.
    #[inline(always)]
    pub(crate) fn pop(&mut self, row: usize, vc: u8, output: usize) -> (Departure, (usize, bool)) {
        let list = self.list(row, vc, output);
        let List { head, flits: queued, .. } = &mut self.lists[list];
        let cells = self.cells.as_mut_slice();
        let cell = &mut cells[*head as usize];
        *queued -= u32::from(cell.flits);
        let departure = Departure {
            packet: cell.packet.take().expect("a request has a packet"),
            holds: cell.holds,
            input: cell.input.into(),
            arrived: cell.arrived,
        };
        let next = std::mem::replace(&mut cell.next, self.spare);
        self.spare = std::mem::replace(head, next);
        let Cell { output: next_output, flits, .. } = cells[next as usize];
        self.lower(row, vc, output);
        self.raise_if(next != NONE, row, vc, next_output.into(), flits);
        (departure, (next_output.into(), next != NONE))
    }

    #[inline(always)]
    fn raise_if(&mut self, really: bool, input: usize, vc: u8, output: usize, flits: u16) {
        let channel = u32::from(really) << vc;
        self.requested.insert_if(output, really);
        self.requested_by[input].insert_if(output, really);
        *self.request_vcs_mut(input, output) |= channel as u8;
        let demand = &mut self.demand[output];
        demand.inputs.insert_if(input, really);
        demand.vcs |= channel;
        let is_longer = really & (u32::from(flits) > demand.longest);
        demand.longest = select_unpredictable(is_longer, flits.into(), demand.longest);
    }

    #[inline(always)]
    fn lower(&mut self, input: usize, vc: u8, output: usize) {
        let vcs = self.request_vcs_mut(input, output);
        *vcs &= !(1 << vc);
        let was_last = *vcs == 0;
        self.requested_by[input].remove_if(output, was_last);
        let demand = &mut self.demand[output];
        demand.inputs.remove_if(input, was_last);
        let remains = !demand.inputs.is_empty();
        demand.vcs = select_unpredictable(remains, demand.vcs, 0);
        demand.longest = select_unpredictable(remains, demand.longest, 0);
        self.requested.remove_if(output, !remains);
    }
}
