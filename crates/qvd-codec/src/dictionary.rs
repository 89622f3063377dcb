//! Gives each distinct value of a field one code.

use std::borrow::Cow;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::{Code, Result, Symbol, Symbols, serial};

/// What makes two symbols of a field one value. A symbol with no number always goes by its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sameness {
    Text,
    Number,
    /// The number, as a time rounded to the microsecond.
    Time,
}

#[derive(Hash, PartialEq)]
enum Key<'a> {
    Text(Cow<'a, str>),
    Number(u64),
    Time(i64),
}

impl Sameness {
    #[inline]
    fn key(self, symbol: Symbol<'_>) -> Key<'_> {
        // Adding zero turns -0 into 0.
        let by_number = |number: f64| Key::Number((number + 0.0).to_bits());
        match (self, symbol.number()) {
            (Self::Text, _) | (_, None) => Key::Text(symbol.text()),
            (Self::Number, Some(number)) => by_number(number),
            (Self::Time, Some(number)) => serial::to_micros(number).map_or(by_number(number), Key::Time),
        }
    }
}

pub struct Dictionary {
    pub symbols: Symbols,
    sameness: Sameness,
    /// Each code with its key's hash, so that the table grows without visiting the symbols.
    codes: HashTable<(Code, u32)>,
    hasher: DefaultHashBuilder,
}

/// The table looks at both ends of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Dictionary {
    pub fn new(sameness: Sameness) -> Self {
        Self { symbols: Symbols::default(), sameness, codes: HashTable::new(), hasher: DefaultHashBuilder::default() }
    }

    /// The symbol's code, or else the hash to enter it under.
    #[inline]
    fn search(&self, symbol: Symbol) -> Result<Code, u32> {
        let key = self.sameness.key(symbol);
        let hash = self.hasher.hash_one(&key) as u32;
        let is_it = |&(code, known_hash): &(Code, u32)| {
            known_hash == hash && self.symbols.get(code).is_some_and(|known| self.sameness.key(known) == key)
        };
        self.codes.find(spread(hash), is_it).map(|(code, _)| *code).ok_or(hash)
    }

    pub fn find(&self, symbol: Symbol) -> Option<Code> {
        self.search(symbol).ok()
    }

    pub fn enter(&mut self, symbol: Symbol) -> Result<Code> {
        self.search(symbol).or_else(|hash| {
            let code = self.symbols.push(symbol)?;
            self.codes.insert_unique(spread(hash), (code, hash), |(_, hash)| spread(*hash));
            Ok(code)
        })
    }
}
