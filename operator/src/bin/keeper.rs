//! What Lavka runs in place of an image's own program. It is static and small, so it starts in any image, with or
//! without a shell.
//!
//! With a path it copies itself there, and with none it sleeps until it is killed.

fn main() -> std::io::Result<()> {
    match std::env::args_os().nth(1) {
        // A repeated init container finds the copy there, and perhaps running, which a rename does not mind.
        Some(path) => {
            let partial = std::path::Path::new(&path).with_extension("partial");
            std::fs::copy(std::env::current_exe()?, &partial)?;
            std::fs::rename(partial, path)
        }
        None => loop {
            std::thread::park();
        },
    }
}
