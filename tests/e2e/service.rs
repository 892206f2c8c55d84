//! The service, and handing over to a new daemon.
