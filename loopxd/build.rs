fn main() {
    // `sqlx::migrate!` embeds the migrations, but cannot tell cargo that a new file matters.
    println!("cargo::rerun-if-changed=../migrations");
}
