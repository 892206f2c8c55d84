//! jsonrpsee's client over a local socket, one JSON value a line.

use std::{io, time::Duration};

use interprocess::local_socket::tokio::Stream;
use jsonrpsee::core::client::{Client, ClientBuilder, ReceivedMessage, TransportReceiverT, TransportSenderT};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, ReadHalf, WriteHalf};

pub(crate) fn client(stream: Stream) -> Client {
    let (input, output) = tokio::io::split(stream);
    ClientBuilder::new()
        // Timeouts are set for each call, since some wait on purpose.
        .request_timeout(Duration::from_secs(u32::MAX.into()))
        .build_with_tokio(Sender(output), Receiver(BufReader::new(input)))
}

struct Sender(WriteHalf<Stream>);

impl TransportSenderT for Sender {
    type Error = io::Error;

    async fn send(&mut self, message: String) -> io::Result<()> {
        self.0.write_all((message + "\n").as_bytes()).await
    }
}

struct Receiver(BufReader<ReadHalf<Stream>>);

impl TransportReceiverT for Receiver {
    type Error = io::Error;

    async fn receive(&mut self) -> io::Result<ReceivedMessage> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).await?;
        match line.pop() {
            Some(b'\n') => Ok(ReceivedMessage::Bytes(line)),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}
