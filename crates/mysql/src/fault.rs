//! The server's errors and the network's, and whether they may pass.

use highwater_core::Error;
use highwater_core::plan::Refusal;

use crate::SYSTEM;

/// Too many connections (three ways), a shutdown, a lock that was not granted, a deadlock, and a killed connection.
const PASSING: [u16; 7] = [1040, 1203, 1226, 1053, 1205, 1213, 1927];

/// What an error packet says.
pub struct Complaint {
    pub code: u16,
    pub message: String,
}

impl Complaint {
    pub fn of(packet: &[u8]) -> Option<Self> {
        let [0xff, low, high, rest @ ..] = packet else { return None };
        let message = if let [b'#', _, _, _, _, _, message @ ..] = rest { message } else { rest };
        let message = String::from_utf8_lossy(message).trim_end_matches('.').to_owned();
        Some(Self { code: u16::from_le_bytes([*low, *high]), message })
    }

    pub fn is_passing(&self) -> bool {
        PASSING.contains(&self.code)
    }

    /// What to do about it, if it came while logging in.
    pub fn fix(&self) -> &'static str {
        match self.code {
            _ if self.is_passing() => "Try again shortly",
            1044 | 1049 => "Check the database's name, and that the user has a grant on it",
            1045 | 1698 => "Check the user and the password",
            3159 => "The server insists on TLS, so check `ssl-mode`",
            _ => "Check the user, and that it may log in from here",
        }
    }
}

impl From<Complaint> for Error {
    fn from(complaint: Complaint) -> Self {
        Self::Database { system: SYSTEM, passing: complaint.is_passing(), message: complaint.message }
    }
}

pub fn lost(cause: impl std::fmt::Display) -> Error {
    Error::Database { system: SYSTEM, message: format!("the connection failed: {cause}"), passing: true }
}

/// Something that the server cannot do, or not safely.
pub fn unfit(problem: String) -> Error {
    Refusal::Unsupported(problem).into()
}

pub fn malformed(what: &str) -> Error {
    Error::Damaged { place: "the server's answer".to_owned(), format: SYSTEM, problem: what.to_owned() }
}
