//! Whole tables in memory, to and from the bytes of a file.

use std::io::Cursor;

use fastrand::Rng;
use qvd_codec::{Field, Header, NULL, Reader, Result, Sameness, Symbol, Writer};

/// A list of values for each field.
pub type Table<'a> = Vec<Vec<Option<Symbol<'a>>>>;
pub type InMemory = Cursor<Vec<u8>>;

pub fn header(fields: usize) -> Header {
    Header { fields: (0..fields).map(|number| Field::named(&format!("f{number}"))).collect(), ..Header::default() }
}

pub fn writer(table: &Table, sameness: Sameness) -> Writer<InMemory> {
    let mut writer = Writer::new(vec![sameness; table.len()], Cursor::default());
    let mut columns = Vec::new();
    for (field, values) in table.iter().enumerate() {
        let code = |value: &Option<Symbol>| value.map_or(NULL, |symbol| writer.code(field, symbol).unwrap());
        columns.push(values.iter().map(code).collect());
    }
    writer.append(&columns).unwrap();
    writer
}

pub fn write(table: &Table, header: Header) -> Vec<u8> {
    let mut file = Vec::new();
    writer(table, Sameness::Number).finish(header, &mut file).unwrap();
    file
}

pub fn read(reader: &Reader<InMemory>) -> Result<Table<'_>> {
    let column = |field| {
        let (symbols, mut values) = (reader.symbols(field)?, Vec::new());
        for block in reader.blocks() {
            values.extend(reader.records(block)?.codes(field)?.into_iter().map(|code| symbols.get(code)));
        }
        Ok(values)
    };
    (0..reader.header().fields.len()).map(column).collect()
}

/// Fields get every kind of symbol, few or many distinct ones, and NULL never, sometimes or always.
pub fn random_table(dice: &mut Rng, fields: usize, rows: usize) -> Table<'static> {
    const TEXTS: [&str; 5] = ["", "007", "Åse <&> \"ø\"", " ", "a\r\nb"];
    let column = |_| {
        let (variety, nulls) = (1 << dice.u32(..12), dice.u8(..3));
        let mut value = || {
            let pick: i32 = dice.i32(0..variety);
            let (number, text) = (f64::from(pick) * -0.75, TEXTS[pick as usize % TEXTS.len()]);
            let symbol = [Symbol::Number(number), Symbol::Text(text), Symbol::Dual(number, text)][pick as usize % 3];
            (dice.u8(..2) >= nulls).then_some(symbol)
        };
        (0..rows).map(|_| value()).collect()
    };
    (0..fields).map(column).collect()
}
