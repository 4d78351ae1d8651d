//! The input buffers of all ports, and the requests that their head packets make.

use nvlsim_link_layer::{MAX_VCS, Packet};

use crate::ports::PortMatrix;
use crate::{PortSet, Queues};

const NONE: u32 = u32::MAX;

/// What a packet holds while it is in the switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holds {
    /// Its own space in the input buffer.
    Buffer,
    /// A share of a multicast request's space. The number is the request's table entry.
    Branch(u16),
    /// The table entry whose result it is.
    Entry(u16),
}

struct Cell {
    packet: Option<Packet>,
    holds: Holds,
    output: u16,
    next: u32,
}

#[derive(Clone, Copy)]
struct List {
    head: u32,
    tail: u32,
}

/// The requests for one output.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    /// A bit for each virtual channel with a request.
    pub(crate) vcs: u8,
    requests: [u16; MAX_VCS],
    /// At least the longest packet requesting on each channel. An output waits until that much
    /// fits its link, so short packets cannot starve long ones.
    pub(crate) longest: [u16; MAX_VCS],
}

/// Linked queues over one pool of cells. Credits bound what each input holds.
pub(crate) struct Buffers {
    ports: usize,
    vcs: usize,
    /// The queues for each input and channel, and the step between those of successive outputs.
    fan: usize,
    output_step: usize,
    lists: Vec<List>,
    cells: Vec<Cell>,
    spare: u32,
    /// For each output and channel, the inputs that request it.
    requesters: PortMatrix,
    /// For each input, the outputs that it requests.
    requested: PortMatrix,
    /// For each input and output, a bit for each channel that requests.
    request_vcs: Vec<u8>,
    demand: Vec<Demand>,
}

impl Buffers {
    pub(crate) fn new(ports: usize, vcs: usize, queues: Queues) -> Self {
        let (fan, output_step) = match queues {
            Queues::Fifo => (1, 0),
            Queues::Voq => (ports, 1),
        };
        Self {
            ports,
            vcs,
            fan,
            output_step,
            lists: vec![List { head: NONE, tail: NONE }; ports * vcs * fan],
            cells: Vec::new(),
            spare: NONE,
            requesters: PortMatrix::new(ports * vcs, ports),
            requested: PortMatrix::new(ports, ports),
            request_vcs: vec![0; ports * ports],
            demand: vec![Demand::default(); ports],
        }
    }

    #[inline]
    pub(crate) fn demand(&self, output: usize) -> &Demand {
        &self.demand[output]
    }

    #[inline]
    pub(crate) fn requesters(&self, output: usize, vc: usize) -> PortSet<'_> {
        self.requesters.row(output * self.vcs + vc)
    }

    #[inline]
    pub(crate) fn requested_by(&self, input: usize) -> PortSet<'_> {
        self.requested.row(input)
    }

    #[inline]
    pub(crate) fn request_vcs(&self, input: usize, output: usize) -> u8 {
        self.request_vcs[input * self.ports + output]
    }

    /// The packets in all queues.
    pub(crate) fn len(&self) -> usize {
        self.cells.iter().filter(|cell| cell.packet.is_some()).count()
    }

    #[inline]
    fn list(&self, input: usize, vc: usize, output: usize) -> usize {
        (input * self.vcs + vc) * self.fan + output * self.output_step
    }

    /// Queues a packet, and says whether it is at the head and so requests `output`.
    #[inline]
    pub(crate) fn push(
        &mut self,
        input: usize,
        output: usize,
        packet: Packet,
        holds: Holds,
    ) -> bool {
        let (vc, flits) = (usize::from(packet.vc), packet.flits);
        let cell = Cell { packet: Some(packet), holds, output: output as u16, next: NONE };
        let index = match self.cells.get_mut(self.spare as usize) {
            Some(spare) => {
                let next = std::mem::replace(spare, cell).next;
                std::mem::replace(&mut self.spare, next)
            }
            None => {
                self.cells.push(cell);
                self.cells.len() as u32 - 1
            }
        };
        let list = self.list(input, vc, output);
        let list = &mut self.lists[list];
        let tail = std::mem::replace(&mut list.tail, index);
        if list.head != NONE {
            self.cells[tail as usize].next = index;
            return false;
        }
        list.head = index;
        self.raise(input, vc, output, flits);
        true
    }

    /// Takes the packet that requests `output`. Also returns what the one behind it requests.
    #[inline]
    pub(crate) fn pop(
        &mut self,
        input: usize,
        vc: usize,
        output: usize,
    ) -> (Packet, Holds, Option<usize>) {
        let list = self.list(input, vc, output);
        let index = self.lists[list].head;
        let cell = &mut self.cells[index as usize];
        let (packet, holds) = (cell.packet.take().expect("a request has a packet"), cell.holds);
        let next = std::mem::replace(&mut cell.next, self.spare);
        self.spare = index;
        self.lists[list].head = next;
        self.lower(input, vc, output);
        let behind = self
            .cells
            .get(next as usize)
            .and_then(|cell| Some((usize::from(cell.output), cell.packet.as_ref()?.flits)));
        if let Some((output, flits)) = behind {
            self.raise(input, vc, output, flits);
        }
        (packet, holds, behind.map(|(output, _)| output))
    }

    #[inline]
    fn raise(&mut self, input: usize, vc: usize, output: usize, flits: u16) {
        self.requesters.insert(output * self.vcs + vc, input);
        self.requested.insert(input, output);
        self.request_vcs[input * self.ports + output] |= 1 << vc;
        let (demand, vc) = (&mut self.demand[output], vc % MAX_VCS);
        demand.vcs |= 1 << vc;
        demand.requests[vc] += 1;
        demand.longest[vc] = demand.longest[vc].max(flits);
    }

    #[inline]
    fn lower(&mut self, input: usize, vc: usize, output: usize) {
        self.requesters.remove(output * self.vcs + vc, input);
        let vcs = &mut self.request_vcs[input * self.ports + output];
        *vcs &= !(1 << vc);
        if *vcs == 0 {
            self.requested.remove(input, output);
        }
        let (demand, vc) = (&mut self.demand[output], vc % MAX_VCS);
        demand.requests[vc] -= 1;
        let remains = demand.requests[vc] > 0;
        demand.vcs &= !(u8::from(!remains) << vc);
        demand.longest[vc] *= u16::from(remains);
    }
}
