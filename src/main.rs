fn main() -> std::process::ExitCode {
    eigenfaced::cli::main()
}
