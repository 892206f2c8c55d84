//! A running `loopx dashboard`, and plain HTTP to it.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use ureq::http::{Request, Response};

use crate::support::{LOOPX, Sandbox};

pub(crate) struct Served {
    process: Child,
    links: mpsc::Receiver<String>,
    /// The last that it printed.
    pub(crate) link: String,
    pub(crate) origin: String,
    http: ureq::Agent,
}

impl Served {
    pub(crate) fn start(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        let mut command = sandbox.command(LOOPX);
        command.args(["dashboard", "--format", "json"]).args(arguments);
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        // Read apart, so that a link that is never used fails its test and does not hang it.
        let (lines, (printed, links)) = (BufReader::new(process.stdout.take().unwrap()).lines(), mpsc::channel());
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| printed.send(line)));
        let http = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let mut served = Self { process, links, link: String::new(), origin: String::new(), http };
        served.next_link();
        served.origin = served.link.split_once("/#").unwrap().0.to_owned();
        served
    }

    /// Waits until the last link has been used.
    pub(crate) fn next_link(&mut self) {
        let line = self.links.recv_timeout(Duration::from_secs(60)).expect("the dashboard prints a link");
        let line: Value = serde_json::from_str(&line).unwrap();
        self.link = line["url"].as_str().unwrap_or_else(|| panic!("{line}")).to_owned();
    }

    pub(crate) fn port(&self) -> &str {
        self.origin.rsplit_once(':').unwrap().1
    }

    pub(crate) fn ticket(&self) -> &str {
        self.link.split_once("ticket=").unwrap().1
    }

    /// Uses up the link, as the page does.
    pub(crate) fn token(&mut self) -> String {
        let (_, answer) = self.post("token", "", &json!({"ticket": self.ticket()}));
        self.next_link();
        answer["result"].as_str().unwrap().to_owned()
    }

    pub(crate) fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Response<String> {
        let request = Request::builder().method(method).uri(format!("{}{path}", self.origin));
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let request = request.header("content-type", "application/json").body(body).unwrap();
        self.http.run(request).unwrap().map(|mut body| body.with_config().read_to_string().unwrap())
    }

    /// A request as the page makes it: its status, and its answer if that is JSON.
    pub(crate) fn post(&self, path: &str, token: &str, body: &Value) -> (u16, Value) {
        let headers = [("origin", self.origin.as_str()), ("authorization", &format!("Bearer {token}"))];
        let response = self.send("POST", &format!("/api/{path}"), &headers, &body.to_string());
        (response.status().as_u16(), serde_json::from_str(response.body()).unwrap_or_default())
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
