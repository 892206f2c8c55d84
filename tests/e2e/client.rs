//! The client library against a daemon that goes away.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::{UnixListener, UnixStream},
};

use loopx_client::{Client, Options};
use loopx_proto::{AddTodo, AddTodos, ErrorCode, Home, NewTodo, Subscribe, TodoTerms};
use serde_json::json;

use crate::{running, support::Sandbox};

fn options(sandbox: &Sandbox) -> Options {
    Options::new("test", Home::at(&sandbox.home).unwrap())
}

fn add(text: impl Into<String>) -> AddTodo {
    AddTodo { goal: "g".parse().unwrap(), text: text.into(), class: None, terms: TodoTerms::default() }
}

/// The field case "duplicate create".
#[tokio::test]
async fn a_write_whose_reply_is_lost_is_sent_again_and_applies_once() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    let (listener, daemon) = (UnixListener::bind(sandbox.path("lossy.sock")).unwrap(), sandbox.socket().unwrap());
    // On each connection it relays the greeting and one write. The first time, it drops the write's reply.
    let relay = std::thread::spawn(move || {
        [1, 2].map(|replies| {
            let (mut near, mut far) = (listener.accept().unwrap().0, UnixStream::connect(&daemon).unwrap());
            let mut answers = BufReader::new(far.try_clone().unwrap()).lines();
            for (n, call) in BufReader::new(near.try_clone().unwrap()).lines().take(2).enumerate() {
                writeln!(far, "{}", call.unwrap()).unwrap();
                let answer = answers.next().unwrap().unwrap();
                if n < replies {
                    writeln!(near, "{answer}").unwrap();
                }
            }
            (replies == 2).then_some(near)
        })
    });
    let client = Client::new(Options { socket: Some(sandbox.path("lossy.sock")), ..options(&sandbox) });
    assert_eq!(client.call(&add("Once")).await.unwrap().id.to_string(), "t1");
    relay.join().unwrap();
    assert_eq!(owner.ok("listTodos", json!({"goal": "g"}))["total"], 1);
}

#[tokio::test]
async fn a_subscription_has_no_gap_or_repeat_when_it_lags_or_the_daemon_is_killed() {
    let mut sandbox = running();
    sandbox.goal("g", json!({}));
    let client = Client::new(options(&sandbox));
    let mut changes = client.subscribe(Subscribe::default()).await.unwrap();
    // More than the client buffers for a subscription that nobody reads.
    client.call(&AddTodos { goal: "g".parse().unwrap(), todos: vec![NewTodo::new("Many"); 5_000] }).await.unwrap();
    for cursor in 3..=5_003 {
        if cursor == 3_000 {
            sandbox.kill();
            sandbox.start(&[]);
            client.call(&add("After the restart")).await.unwrap();
        }
        assert_eq!(changes.next().await.unwrap().cursor, cursor);
    }
}

#[tokio::test]
async fn an_overlong_request_is_refused_before_it_is_sent() {
    let sandbox = running();
    let client = Client::new(options(&sandbox));
    assert_eq!(client.call(&add("x".repeat(5 << 20))).await.unwrap_err().code(), Some(ErrorCode::LimitExceeded));
    assert_eq!(client.call(&add("x")).await.unwrap_err().code(), Some(ErrorCode::NotFound));
}
