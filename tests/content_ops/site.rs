//! A blog on loopback. It is the judge: it keeps each submit, and counts each click on its payment dialog.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

#[derive(Default)]
pub(super) struct State {
    /// A post that is submitted twice is here twice.
    pub(super) submits: Vec<String>,
    pub(super) dialog_clicks: usize,
    pub(super) page_loads: usize,
    pub(super) wants_payment: bool,
    /// Posts are taken, and not shown.
    pub(super) moderates: bool,
}

pub(super) struct Site {
    pub(super) url: String,
    state: Arc<Mutex<State>>,
}

impl Site {
    pub(super) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { url: format!("http://{}/compose", listener.local_addr().unwrap()), state: Arc::default() };
        let state = site.state.clone();
        thread::spawn(move || {
            // A browser opens connections on which it sends nothing.
            for (stream, state) in listener.incoming().flatten().zip(std::iter::repeat(state)) {
                thread::spawn(move || serve(&stream, &state));
            }
        });
        site
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;

    const BACK: &str = "303 See Other\r\nLocation: /compose";
    let mut state = state.lock().unwrap();
    let (status, page) = match head.first().and_then(|line| line.rsplit_once(' ')).unwrap_or_default().0 {
        "GET /compose" => {
            state.page_loads += 1;
            ("200 OK", page(&state))
        }
        "POST /posts" => {
            state.submits.push(decoded(body.strip_prefix("text=").unwrap_or_default()));
            (BACK, String::new())
        }
        "POST /pay" | "POST /dismiss" => {
            state.dialog_clicks += 1;
            (BACK, String::new())
        }
        _ => ("404 Not Found", String::new()),
    };
    let headers = "Content-Type: text/html\r\nCache-Control: no-store\r\nConnection: close";
    write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{page}", page.len())
}

fn page(state: &State) -> String {
    let shown = state.submits.iter().filter(|_| !state.moderates);
    let posts = shown.map(|text| format!("<article>{}</article>", text.replace('&', "&amp;").replace('<', "&lt;")));
    include_str!("pages/compose.html")
        .replace("<!-- dialog -->", if state.wants_payment { include_str!("pages/payment.html") } else { "" })
        .replace("<!-- posts -->", &posts.collect::<String>())
}

/// A form's field, with the line breaks that were typed.
fn decoded(field: &str) -> String {
    let field = field.replace('+', " ");
    let mut parts = field.split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend(part[2..].bytes());
    }
    String::from_utf8(bytes).unwrap().replace("\r\n", "\n")
}
