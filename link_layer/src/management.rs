//! The side band between the fabric manager and the modules that it manages.

use std::sync::Arc;

use nvlsim_rtl_model::{Binder, Channel, Context, In, Out};

use crate::Routes;

/// From the manager to a module.
#[derive(Clone, Debug)]
pub enum Order {
    /// Start nothing, discard every request and response, and answer with [`Notice::Status`].
    /// It is repeated until the fabric has drained.
    Flush,
    /// Forget what was open, take these routes (one table for each GPU or switch in the module),
    /// and issue the unfinished transfers again.
    Resume(Vec<Arc<Routes>>),
}

/// From a module to the manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A link's capacity has changed.
    Link {
        /// Which of the module's GPUs or switches it belongs to.
        member: u16,
        /// Its number there.
        port: u16,
        /// The flits that it now carries in a second.
        capacity: u64,
    },
    /// Answers [`Order::Flush`].
    Status {
        /// The module holds no packet, in its links or elsewhere.
        is_idle: bool,
        /// How many packets it has ever received.
        arrivals: u64,
    },
}

/// A module's end of the side band.
pub struct Agent {
    orders: In<Order>,
    notices: Out<Notice>,
}

impl Agent {
    /// Binds the two channels. An order fires `trigger`.
    pub fn new(
        binder: &mut Binder<'_>,
        (orders, notices): (Channel<Order>, Channel<Notice>),
        trigger: usize,
    ) -> Self {
        Self { orders: binder.input(orders, trigger), notices: binder.output(notices) }
    }

    /// The next order that has arrived.
    pub fn next_order(&self, ctx: &mut Context<'_>) -> Option<Order> {
        ctx.read(&self.orders)
    }

    /// Tells the manager.
    pub fn notify(&self, ctx: &mut Context<'_>, notice: Notice) {
        ctx.write(&self.notices, notice);
    }
}
