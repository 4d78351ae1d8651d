//! The program and its library as a user meets them.

mod collective;
mod compare;
mod docs;
mod harness;
mod input;
mod llm;
mod manual;
mod named_tests;
mod p2p;
mod page;
mod pitfalls;
mod policies;
mod scenarios;
mod size;
mod slurm;
mod snapshot;
mod spellings;
mod stress;
mod sweep;
mod test_plan;
mod timeline;
mod topo;
mod validate;
mod vector_values;
mod vectors;
mod wave;
