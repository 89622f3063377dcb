//! A field's distinct values.

use std::borrow::Cow;
use std::ops::Range;

use crate::{Error, Result};

/// Stands for a symbol in one field: [`NULL`], or its place counted from 1.
pub type Code = u32;
pub const NULL: Code = 0;
pub(crate) const MOST_SYMBOLS: usize = i32::MAX as usize;

/// The bits of a symbol's first byte, which tell the parts that follow.
const INTEGER: u8 = 1;
const DOUBLE: u8 = 2;
const TEXT: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Symbol<'a> {
    Number(f64),
    Text(&'a str),
    /// A number with the text that shows it.
    Dual(f64, &'a str),
}

impl<'a> Symbol<'a> {
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) | Self::Dual(number, _) => Some(number),
            Self::Text(_) => None,
        }
    }

    /// Its text, or else its number spelled out.
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) | Self::Dual(_, text) => text.into(),
            Self::Number(number) => number.to_string().into(),
        }
    }

    /// The symbol that `bytes` start with, and its length.
    #[inline]
    fn parse(bytes: &'a [u8]) -> Option<(Self, usize)> {
        let (kind, rest) = bytes.split_first()?;
        let (number, start) = match kind & !TEXT {
            INTEGER => (Some(i32::from_le_bytes(*rest.first_chunk()?).into()), 5),
            DOUBLE => (Some(f64::from_le_bytes(*rest.first_chunk()?)), 9),
            0 => (None, 1),
            _ => return None,
        };
        if kind & TEXT == 0 {
            return Some((Self::Number(number?), start));
        }
        let end = start + memchr::memchr(0, &bytes[start..])?;
        let text = str::from_utf8(&bytes[start..end]).ok()?;
        Some((number.map_or(Self::Text(text), |number| Self::Dual(number, text)), end + 1))
    }

    fn write(self, out: &mut Vec<u8>) {
        let text_bit = if matches!(self, Self::Number(_)) { 0 } else { TEXT };
        match self.number() {
            None => out.push(TEXT),
            Some(number) if f64::from(number as i32) == number => {
                out.push(INTEGER | text_bit);
                out.extend((number as i32).to_le_bytes());
            }
            Some(number) => {
                out.push(DOUBLE | text_bit);
                out.extend(number.to_le_bytes());
            }
        }
        if let Self::Text(text) | Self::Dual(_, text) = self {
            out.extend(text.as_bytes());
            out.push(0);
        }
    }
}

/// A symbol table, as it is stored.
#[derive(Default)]
pub struct Symbols {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Symbols {
    /// `None` unless `bytes` are exactly `count` symbols.
    pub(crate) fn parse(bytes: Vec<u8>, count: usize) -> Option<Self> {
        let (mut starts, mut next) = (Vec::with_capacity(count), 0);
        for _ in 0..count {
            starts.push(next);
            next += Symbol::parse(&bytes[next..])?.1;
        }
        (next == bytes.len()).then_some(Self { bytes, starts })
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// `None` for [`NULL`].
    #[inline]
    pub fn get(&self, code: Code) -> Option<Symbol<'_>> {
        let start = *self.starts.get((code as usize).checked_sub(1)?)?;
        Symbol::parse(&self.bytes[start..]).map(|(symbol, _)| symbol)
    }

    pub fn iter(&self) -> impl Iterator<Item = Symbol<'_>> + Clone {
        (1..=self.len() as Code).filter_map(|code| self.get(code))
    }

    pub(crate) fn push(&mut self, symbol: Symbol) -> Result<Code> {
        if matches!(symbol, Symbol::Text(text) | Symbol::Dual(_, text) if text.contains('\0')) {
            return Err(Error::NulInText);
        } else if self.len() == MOST_SYMBOLS {
            return Err(Error::TooManySymbols);
        }
        self.starts.push(self.bytes.len());
        symbol.write(&mut self.bytes);
        Ok(self.len() as Code)
    }

    /// The stored form of the symbols with these codes.
    pub(crate) fn bytes(&self, codes: Range<Code>) -> &[u8] {
        let start = |code: Code| self.starts.get(code as usize - 1).copied().unwrap_or(self.bytes.len());
        &self.bytes[start(codes.start)..start(codes.end)]
    }
}
