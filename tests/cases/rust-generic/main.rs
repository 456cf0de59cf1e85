#![crate_name = "main"]

#[inline(never)]
fn note<T: ToString>(log: &mut String, value: T) {
    log.push_str(&value.to_string());
}

fn main() {
    let mut log = String::new();
    for i in 0..100u32 {
        note(&mut log, i);
        note(&mut log, i > 50);
        note(&mut log, i + 1);
    }
    println!("{}", log.len());
}
