//! A link to a server that can be cut the way a network is: silently, with neither end told.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;

pub struct Relay {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    cut: bool,
    /// Counts cuts. A connection that has seen one never carries anything again.
    cuts: u64,
    /// Bytes from the client that cut the link, and whether they still arrive.
    trap: Option<(&'static [u8], bool)>,
    /// Kept open, so that a dead connection is never closed.
    sockets: Vec<Arc<TcpStream>>,
    dropped: bool,
}

impl Relay {
    pub fn to(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let shared = relay.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().map(Arc::new) {
                let mut state = shared.lock();
                if state.dropped {
                    return;
                } else if state.cut {
                    state.sockets.push(client);
                } else if let Ok(server) = TcpStream::connect(("127.0.0.1", server)).map(Arc::new) {
                    for (from, to) in [(client.clone(), server.clone()), (server, client)] {
                        state.sockets.push(from.clone());
                        let (shared, cuts) = (shared.clone(), state.cuts);
                        thread::spawn(move || carry(&from, &to, &shared, cuts));
                    }
                }
            }
        });
        relay
    }

    pub fn cut(&self) {
        self.state.lock().cut();
    }

    pub fn cut_before(&self, bytes: &'static [u8]) {
        self.state.lock().trap = Some((bytes, false));
    }

    pub fn cut_after(&self, bytes: &'static [u8]) {
        self.state.lock().trap = Some((bytes, true));
    }

    pub fn is_cut(&self) -> bool {
        self.state.lock().cut
    }

    /// Only new connections get through.
    pub fn mend(&self) {
        self.state.lock().cut = false;
    }
}

impl State {
    fn cut(&mut self) {
        (self.cut, self.cuts, self.trap) = (true, self.cuts + 1, None);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.dropped = true;
        state.sockets.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        // Wakes the listening thread.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn carry(mut from: &TcpStream, mut to: &TcpStream, state: &Mutex<State>, cuts: u64) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        let bytes = &buffer[..length];
        let mut state = state.lock();
        if state.cuts != cuts {
            return Ok(());
        }
        if let Some((trap, arrives)) = state.trap
            && bytes.windows(trap.len()).any(|window| window == trap)
        {
            state.cut();
            return if arrives { to.write_all(bytes) } else { Ok(()) };
        }
        drop(state);
        if length == 0 {
            return to.shutdown(Shutdown::Write);
        }
        to.write_all(bytes)?;
    }
}
