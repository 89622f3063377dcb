//! What is written reads back, and is laid out as Qlik does it.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod support;

use std::collections::HashSet;
use std::io::Cursor;

use fastrand::Rng;
use qvd_codec::Symbol::{Dual, Number, Text};
use qvd_codec::{Base, Error, Header, Lineage, Reader, Sameness, serial};
use support::{InMemory, Table, header, random_table, read, write, writer};

fn open(file: Vec<u8>) -> Reader<InMemory> {
    Reader::new(Cursor::new(file)).unwrap()
}

fn revise(base: Base<InMemory>, added: &Table, sameness: Sameness) -> Reader<InMemory> {
    let (mut file, header) = (Vec::new(), base.reader.header().clone());
    writer(added, sameness).finish_on(base, header, &mut file).unwrap();
    open(file)
}

#[test]
fn revisions_have_the_right_rows_and_no_spare_symbol() {
    for seed in 0..60 {
        let dice = &mut Rng::with_seed(seed);
        let (fields, rows) = (dice.usize(1..20), [0, 1, 2, 300, 300, 8000][seed as usize % 6]);
        let [old, added] = [rows, dice.usize(..50)].map(|rows| random_table(dice, fields, rows));
        let base = open(write(&old, header(fields)));
        assert_eq!(read(&base).unwrap(), old, "seed {seed}");

        let mut cuts: Vec<_> = (0..2 * dice.usize(..9)).map(|_| dice.u64(..=rows as u64)).collect();
        cuts.sort_unstable();
        let kept: Vec<_> = cuts.chunks(2).map(|ends| ends[0]..ends[1]).collect();
        let continued: Vec<_> = (0..fields).map(|_| Some(dice.usize(..=fields)).filter(|old| *old < fields)).collect();
        let revised = revise(Base { reader: &base, fields: &continued, rows: &kept }, &added, Sameness::Number);

        let Header { fields, record_byte_size, .. } = revised.header();
        assert_eq!(fields.iter().map(|field| field.bit_width).sum::<usize>(), 8 * record_byte_size);
        for (((found, field), continued), added) in read(&revised).unwrap().iter().zip(fields).zip(continued).zip(added)
        {
            let stayed = kept.iter().cloned().flatten().map(|row| old[continued?][row as usize]);
            assert_eq!(*found, stayed.chain(added).collect::<Vec<_>>(), "seed {seed}");
            let distinct: HashSet<_> = found.iter().flatten().map(|symbol| format!("{symbol:?}")).collect();
            assert_eq!(field.no_of_symbols, distinct.len(), "seed {seed}");
            assert_eq!(field.bias, if found.contains(&None) { -2 } else { 0 }, "seed {seed}");
        }
    }
}

#[test]
fn a_value_that_the_old_file_has_keeps_its_symbol() {
    let ten = serial::from_micros(3_913_264_800_000_000);
    for (sameness, old, new) in [
        (Sameness::Number, Dual(10.0, "$10.00"), Number(10.0)),
        (Sameness::Text, Dual(0.0, "000000"), Text("000000")),
        (Sameness::Text, Number(5.0), Text("5")),
        (Sameness::Time, Dual(0.25_f64.next_up(), "6:00 AM"), Dual(0.25, "06:00:00")),
        (Sameness::Time, Number(ten), Dual(ten, "2024-01-02 10:00:00")),
    ] {
        let base = open(write(&vec![vec![Some(old)]], header(1)));
        let revised = revise(Base { reader: &base, fields: &[Some(0)], rows: &[] }, &vec![vec![Some(new)]], sameness);
        assert_eq!(read(&revised).unwrap(), [[Some(old)]]);
    }
}

#[test]
fn the_bytes_are_those_that_qlik_would_write() {
    let table = vec![vec![Some(Dual(1.0, "A")), None, Some(Number(0.5))], vec![Some(Text("é")); 3]];
    let file = write(&table, header(2));
    let data = b"</QvdTableHeader>\r\n\0\x05\x01\0\0\0A\0\x02\0\0\0\0\0\0\xe0\x3f\x04\xc3\xa9\0\x02\x00\x03";
    assert!(file.ends_with(data), "{}", file.escape_ascii());
    let xml = String::from_utf8_lossy(&file);
    assert!(xml.contains("<Compression></Compression>\r\n") && xml.contains("<Tags></Tags>\r\n"), "{xml}");
}

#[test]
fn the_header_keeps_its_texts() {
    let mut sent = header(1);
    sent.fields[0].name = " a <b> & \"c\" ".to_owned();
    sent.fields[0].number_format.thousands_separator = " ".to_owned();
    sent.fields[0].tags = vec!["$key".to_owned(), "mine".to_owned()];
    sent.table_tags = vec!["gold".to_owned()];
    sent.lineage = vec![Lineage { discriminator: "db;".to_owned(), statement: "SELECT 1\n  FROM t\n".to_owned() }];
    let reader = open(write(&vec![vec![]], sent.clone()));
    let (found, field) = (reader.header(), &reader.header().fields[0]);
    assert_eq!((&found.lineage, &found.table_tags), (&sent.lineage, &sent.table_tags));
    assert_eq!(qvd_codec::Field { bit_width: 0, ..field.clone() }, sent.fields[0]);
}

#[test]
fn only_tags_that_a_new_value_contradicts_go() {
    let mut tagged = header(2);
    tagged.fields[0].tags = ["$numeric", "$integer", "$key"].map(String::from).into();
    tagged.fields[1].tags = ["$ascii", "$text"].map(String::from).into();
    let reader = open(write(&vec![vec![Some(Number(0.5))], vec![Some(Text("é"))]], tagged));
    assert_eq!(reader.header().fields[0].tags, ["$numeric", "$key"]);
    assert_eq!(reader.header().fields[1].tags, ["$text"]);
}

#[test]
fn what_a_file_cannot_hold_is_refused() {
    let mut writer = writer(&vec![vec![]], Sameness::Text);
    assert!(matches!(writer.code(0, Text("a\0b")), Err(Error::NulInText)));
    let bell = Header { table_name: "\x07".to_owned(), ..header(1) };
    assert!(matches!(writer.finish(bell, Vec::new()), Err(Error::BadName(_))));
}
