#![crate_name = "main"]
use std::sync::atomic::{AtomicU64, Ordering};
use std::{panic, thread};

static DROPPED: AtomicU64 = AtomicU64::new(0);

struct Job(u64);

impl Drop for Job {
    fn drop(&mut self) {
        DROPPED.fetch_add(1, Ordering::SeqCst);
    }
}

impl Job {
    #[inline(never)]
    fn run(self) -> u64 {
        assert!(self.0 % 2 == 0);
        self.0
    }
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let threads: Vec<_> = (0..20).map(|i| thread::spawn(move || Job(i).run())).collect();
    let sum: u64 = threads.into_iter().filter_map(|t| t.join().ok()).sum();
    println!("{} {}", sum, DROPPED.load(Ordering::SeqCst));
}
