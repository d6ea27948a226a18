fn main() -> std::process::ExitCode {
    coldframe::cli::main()
}
