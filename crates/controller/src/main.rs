//! The `jobset-controller` binary.

fn main() -> std::process::ExitCode {
    jobset_controller::main()
}
