#![crate_name = "main"]
use std::panic;

#[inline(never)]
fn check(x: u64) -> u64 {
    if x % 4 == 3 {
        panic!("rejected");
    }
    x
}

#[inline(never)]
fn relay(x: u64) -> u64 {
    check(x) + 1
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let sum: u64 = (0..100)
        .map(|i| panic::catch_unwind(|| relay(i)).unwrap_or(1000))
        .sum();
    println!("{}", sum);
}
