//! A network between one daemon and the database, which a test can cut without closing a connection.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

#[derive(Default)]
struct State {
    cut: AtomicBool,
    cut_after: Mutex<Option<&'static [u8]>>,
    lose_commit_reply: AtomicBool,
}

pub(crate) struct Relay {
    pub(crate) url: String,
    state: Arc<State>,
}

impl Relay {
    pub(crate) fn to(url: &str) -> Self {
        let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<State>::default());
        let url = url.replace(&server, &listener.local_addr().unwrap().to_string()) + "?sslmode=disable";
        let shared = state.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(&server) else { continue };
                let loses = Arc::new(AtomicBool::new(false));
                for (from, to, outward) in [(&near, &far, true), (&far, &near, false)] {
                    to.set_nodelay(true).unwrap();
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let (state, loses) = (shared.clone(), loses.clone());
                    thread::spawn(move || carry(from, to, outward, &state, &loses));
                }
            }
        });
        Self { url, state }
    }

    pub(crate) fn cut(&self, cut: bool) {
        self.state.cut.store(cut, SeqCst);
    }

    /// The next message that holds these bytes arrives, and then nothing more does.
    pub(crate) fn cut_after(&self, part: &'static [u8]) {
        *self.state.cut_after.lock().unwrap() = Some(part);
    }

    /// The next turn that starts is committed, and the connection breaks before the daemon hears so.
    pub(crate) fn lose_reply_to_next_claim(&self) {
        self.state.lose_commit_reply.store(true, SeqCst);
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, outward: bool, state: &State, loses: &AtomicBool) {
    let mut buffer = [0; 1 << 16];
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        while state.cut.load(SeqCst) {
            thread::sleep(Duration::from_millis(10));
        }
        let has = |part: &[u8]| outward && buffer[..length].windows(part.len()).any(|window| window == part);
        if state.cut_after.lock().unwrap().take_if(|part| has(part)).is_some() {
            state.cut.store(true, SeqCst);
        }
        if has(b"turn_started") && state.lose_commit_reply.swap(false, SeqCst) {
            loses.store(true, SeqCst);
        }
        if length == 0 || !outward && loses.load(SeqCst) || to.write_all(&buffer[..length]).is_err() {
            let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
            return;
        }
    }
}
