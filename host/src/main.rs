/// Events are made on one thread and freed on another. jemalloc hands out next the block that was freed last, which is
/// still in the cache; the system's allocator and mimalloc are about a twentieth slower here.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    bucketsieve::main()
}
