fn main() -> std::process::ExitCode {
    loopx_daemon::main()
}
