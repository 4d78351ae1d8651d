//! Operations that a GPU takes on while it runs. All of this is done from outside, between edges.

use nvlsim_rtl_model::Time;

use super::Gpu;
use crate::{Contents, Crew, Memory, OUTPUT, Program, Room, Workers};

impl Gpu {
    /// Enough of its [spare](crate::Job::has_spare_workers) workers for `crew`, if they are idle.
    pub fn idle_workers(&self, crew: Crew) -> Option<Workers> {
        self.executor.idle_workers(crew)
    }

    /// Has idle `workers` run `programs` as if they had begun at `at`, as far as that is possible at
    /// `now`: a first delay is shortened. Returns the triggers of its board that the caller must
    /// fire, each with its time.
    pub fn launch(
        &mut self,
        workers: &Workers,
        programs: Vec<Program>,
        (at, now): (Time, Time),
    ) -> Vec<(usize, Time)> {
        self.executor.launch((workers, programs), (at, now))
    }

    /// Lets the input of `room` hold `operand`, in a run that carries data.
    pub fn give_operand(&mut self, room: &Room, operand: Contents) {
        if let Some(memory) = &mut self.responder.memory {
            memory.back(room.input().clone(), operand);
        }
    }

    /// When the last of `workers` finished, if all have.
    pub fn ended_at(&self, workers: &Workers) -> Option<Time> {
        self.executor.ended_at(workers)
    }

    /// Takes back what an operation had, once it has ended on all its GPUs. Returns a memory that
    /// holds only its result, at the start of [`OUTPUT`].
    pub fn release(&mut self, workers: &Workers, room: &Room) -> Memory {
        self.executor.release(workers, room);
        let Some(memory) = &mut self.responder.memory else { return Memory::default() };
        let result = memory.cut(room.output(), OUTPUT.start);
        room.addresses().for_each(|addresses| _ = memory.cut(&addresses, 0));
        result
    }
}
