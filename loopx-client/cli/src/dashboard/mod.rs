//! `loopx dashboard`: a page on loopback, and the few calls that it may make as the owner.

mod allowed;
mod api;
mod assets;
mod feed;
mod guard;
mod keys;
mod opener;

use std::{
    io::{self, Write},
    net::Ipv4Addr,
    sync::Arc,
};

use axum::middleware::from_fn_with_state;
use clap::Args;
use loopx_client::{Client, Options};
use tokio::net::TcpListener;

use self::{api::Api, feed::Feed, keys::Keys};
use crate::{
    context::{Context, Exit, hinted},
    terminal,
};

#[derive(Args)]
#[command(after_help = "It runs until Ctrl-C. A link lets one browser in, and then the next link is printed. \
                        With -g it leads to that goal.")]
pub(crate) struct Dashboard {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    /// Only print the link
    #[arg(long)]
    no_open: bool,
}

impl Dashboard {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        if !cx.is_owner() {
            return Err(hinted(
                "the dashboard acts as the owner, and this is an agent's session",
                "Run `loopx dashboard` in a terminal of your own.",
            ));
        }
        let view = cx.named_goal()?.map(|goal| format!("goals/{goal}")).unwrap_or_default();
        let listener = self.listen().await?;
        let port = listener.local_addr()?.port();

        // Like any command, this starts the daemon. But it must not undo a later `loopx daemon stop`.
        cx.client.connect().await?;
        let client = Client::new(Options { daemon: None, ..cx.client.options().clone() });
        let env = cx.environment().unwrap_or_default();
        let api = Arc::new(Api { client, env, keys: Keys::new(), feed: Feed::default() });
        let routes = assets::routes().merge(api::routes(&api)).layer(from_fn_with_state(port, guard::same_origin));

        tokio::select! {
            served = axum::serve(listener, routes).into_future() => served?,
            never = api.feed.follow(&api.client) => match never {},
            () = self.invite(cx, &api.keys, format!("http://127.0.0.1:{port}/#/{view}")) => {}
            _ = tokio::signal::ctrl_c() => {}
        }
        Ok(Exit::Ok)
    }

    async fn listen(&self) -> anyhow::Result<TcpListener> {
        let port = self.port.unwrap_or(0);
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
            hinted(format!("cannot listen on 127.0.0.1:{port}: {error}"), "Choose another --port, or leave it out.")
        })
    }

    /// Keeps one unused link on the terminal.
    async fn invite(&self, cx: &Context, keys: &Keys, page: String) {
        let mut tickets = keys.tickets();
        let link = |ticket| format!("{page}?ticket={ticket}");
        let show = |words: &str, url: &str| {
            let line =
                if cx.is_json() { serde_json::json!({"url": url}).to_string() } else { format!("{words} {url}") };
            // Unlike `terminal::print`, this goes on serving when a script has read one link and closed the pipe.
            let _ = writeln!(io::stdout(), "{line}");
        };

        let first = link(*tickets.borrow_and_update());
        show("The dashboard runs until Ctrl-C, at", &first);
        let opened = (!self.no_open).then(|| opener::open(cx.client.options().home.path(), &first));
        let mut signpost = opened.transpose().unwrap_or_else(|error| {
            terminal::complain(&format!("Open that link yourself: {error}."));
            None
        });
        while tickets.changed().await.is_ok() {
            drop(signpost.take());
            show("That link is used up. For another browser:", &link(*tickets.borrow_and_update()));
        }
    }
}
