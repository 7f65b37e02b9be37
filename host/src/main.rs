fn main() -> std::process::ExitCode {
    bucketsieve::main()
}
