//! Fuzzing the lines on the socket.

use std::{io::BufRead, net::Shutdown};

use loopx_fuzz::fuzz;
use serde_json::{Value, json};

use crate::running;

const LINES: [&str; 7] = [
    r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#,
    r#"{"jsonrpc":"2.0","id":"a\"\u00e9","method":"getGoal","params":{"goal":"g"}}"#,
    r#"{"jsonrpc":"2.0","id":null,"method":"checkRecord","params":{"kind":"action_receipt","record":[[{"a":[]}]]}}"#,
    r#"{"jsonrpc":"2.0","method":"shouldRun","params":{"goal":"g","agent":"a1"}}"#,
    r#"{"jsonrpc":"2.0","id":2,"method":"addTodo","params":{"goal":"g","text":"[{\\","idempotency_key":"k"}}"#,
    r#"[{"jsonrpc":"2.0","id":3,"method":"ping","params":[]}, {"jsonrpc":"2.0","method":"ping"}, 7]"#,
    r#"{"jsonrpc":"2.0","id":4,"method":"unsubscribe","params":[1]}"#,
];

#[test]
fn fuzzed_lines_get_one_well_formed_reply_each_and_spoil_no_other() {
    let sandbox = running();
    sandbox.goal("g", json!({}));
    fuzz(1_000, |fuzzer| {
        let mut sent = Vec::new();
        for _ in 0..fuzzer.rng.usize(1..6) {
            sent.extend(fuzzer.bytes(&LINES));
            sent.extend(fuzzer.pick(&["\n", "\r\n", "\n\n"]).bytes());
        }
        sent.extend(br#"{"jsonrpc":"2.0","id":"last","method":"ping"}"#);
        let mut wire = sandbox.agent();
        sent.chunks(fuzzer.rng.usize(1..200).max(sent.len() / 50)).for_each(|part| wire.send(part));
        wire.stream.get_ref().shutdown(Shutdown::Write).unwrap();
        let replies: Vec<Value> = wire.stream.lines().map(|line| line.unwrap().parse().unwrap()).collect();

        for reply in replies.iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice)) {
            assert!(reply["jsonrpc"] == "2.0" && reply.get("id").is_some(), "{reply}");
            assert!(reply.get("result").is_some() != reply["error"]["code"].is_i64(), "{reply}");
            assert_ne!(reply["error"]["code"], -32_603, "{reply}");
        }
        assert!(replies.contains(&json!({"jsonrpc": "2.0", "id": "last", "result": {}})), "{replies:?}");
        // Only a line that could be a notification may go unanswered.
        let lines: Vec<_> = sent.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).collect();
        let is_owed = |line: &&&[u8]| match serde_json::from_slice::<Value>(line.trim_ascii()) {
            Ok(call) => !call.is_array() && (call.get("id").is_some() || !call["method"].is_string()),
            Err(_) => !matches!(line.trim_ascii(), [b'{', .., b'}'] | [b'[', .., b']']),
        };
        assert!((lines.iter().filter(is_owed).count()..=lines.len()).contains(&replies.len()), "{replies:?}");
    });
    sandbox.assert_sound();
}
