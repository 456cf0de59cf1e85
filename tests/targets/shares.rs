// As shares.cpp with `callees`: prints the percentage of the CPU time that the first took.
use std::hint::black_box;

const UNIT: u64 = 200_000;
const RUN_NS: i64 = 200_000_000;
const CLOCK_THREAD_CPUTIME_ID: i32 = 3;

extern "C" {
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
}

fn cpu_ns() -> i64 {
    let mut time = [0; 2];
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time[0] * 1_000_000_000 + time[1]
}

#[inline(always)]
fn first(count: u64) -> u64 {
    (0..count).fold(1, |x: u64, i| x.wrapping_mul(x) ^ i)
}

#[inline(always)]
fn second(count: u64) -> u64 {
    (0..count).fold(2, |x: u64, i| x.wrapping_mul(x) ^ i)
}

#[inline(never)]
fn callees(spent_ns: &mut [i64; 2]) {
    let start = cpu_ns();
    black_box(first(black_box(7 * UNIT))); // first call
    let middle = cpu_ns();
    black_box(second(black_box(3 * UNIT))); // second call
    spent_ns[0] += middle - start;
    spent_ns[1] += cpu_ns() - middle;
}

fn main() {
    let mut spent_ns = [0; 2];
    while spent_ns[0] + spent_ns[1] < RUN_NS {
        callees(&mut spent_ns);
    }
    println!("{}", 100 * spent_ns[0] / (spent_ns[0] + spent_ns[1]));
}
