//! The `nvlsim` command.

fn main() -> std::process::ExitCode {
    nvlsim::main(nvlsim::Policies::new())
}
