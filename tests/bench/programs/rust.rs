//! rust leaf|caller CALLS [hazard]: calls a function under `catch_unwind`. `leaf` calls nothing;
//! `caller` calls code that could panic. With `hazard` it does panic, once. Result: time per call.
//! bench.h describes the protocol.

use std::io::Read;
use std::time::Instant;

type Function = fn(i64) -> i64;

/// Hides the function from the optimiser, as `black_box` does in newer compilers.
fn opaque(function: Function) -> Function {
    // SAFETY: the pointer comes from a live reference.
    unsafe { std::ptr::read_volatile(&function) }
}

fn checked(value: i64) -> i64 {
    assert!(value >= 0);
    value
}

#[no_mangle]
pub fn leaf(mut value: i64) -> i64 {
    let mut digits = 0;
    while value != 0 {
        value /= 10;
        digits += 1;
    }
    digits
}

#[no_mangle]
pub fn caller(value: i64) -> i64 {
    opaque(checked)(value) + 1
}

fn say_and_wait(line: &str) {
    println!("{line}");
    let _ = std::io::stdin().read(&mut [0]);
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let function = opaque(if arguments[1] == "leaf" { leaf } else { caller });
    let calls: i64 = arguments[2].parse().expect("CALLS is a number");

    say_and_wait("ready");
    let start = Instant::now();
    std::panic::catch_unwind(|| {
        for value in 0..calls {
            function(value);
        }
    })
    .expect("no call panics");
    let per_call_ns = start.elapsed().as_nanos() as f64 / calls as f64;
    if arguments.len() > 3 {
        let _ = std::panic::catch_unwind(|| function(-1));
    }
    say_and_wait(&format!("result {per_call_ns}"));
}
