//! A damaged file gives an error: never a panic, and never more than it could hold.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod support;

use std::io::Cursor;

use fastrand::Rng;
use qvd_codec::Symbol::{Number, Text};
use qvd_codec::{Base, Reader, Result, Sameness};
use support::{header, random_table, read, write, writer};

/// Reads all of a file, and revises it. Whatever reads has to come through that unchanged.
fn rows_in(file: &[u8]) -> Result<usize> {
    let reader = Reader::new(Cursor::new(file.to_vec()))?;
    let table = read(&reader)?;
    let (fields, rows): (Vec<_>, _) = ((0..table.len()).map(Some).collect(), table[0].len());
    assert!(rows <= file.len());
    let (base, mut copy) =
        (Base { reader: &reader, fields: &fields, rows: &Vec::from_iter(reader.blocks()) }, Vec::new());
    writer(&vec![Vec::new(); table.len()], Sameness::Text).finish_on(base, header(table.len()), &mut copy).unwrap();
    // As text, NaN equals NaN.
    assert_eq!(format!("{:?}", read(&Reader::new(Cursor::new(copy)).unwrap()).unwrap()), format!("{table:?}"));
    Ok(rows)
}

fn sample() -> Vec<u8> {
    write(
        &vec![[1.0, 2.0, 3.0].map(|number| Some(Number(number))).into(), vec![Some(Text("x")), None, None]],
        header(2),
    )
}

fn edited(file: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = file.windows(old.len()).position(|window| window == old).unwrap();
    [&file[..at], new, &file[at + old.len()..]].concat()
}

#[test]
fn each_kind_of_damage_is_named() {
    for (old, new, message) in [
        ("<?xml", "PK", "does not start with a whole header"),
        ("</Fields>", "", "header cannot be read"),
        ("<Compression>", "<Compression>zlib", "compressed"),
        ("</QvdT", "<EncryptionInfo>AES</EncryptionInfo></QvdT", "encrypted"),
        ("</QvdT", "<EncryptionInfo><Key><Id>1</Id></Key></EncryptionInfo></QvdT", "encrypted"),
        ("<NoOfRecords>3", "<NoOfRecords>9999999999999", "do not make an index"),
        ("<Length>3</Length>\r\n  <L", "<Length>18446744073709551615</Length><L", "truncated"),
        ("<NoOfSymbols>3", "<NoOfSymbols>2000000000", "`f0` claims more values"),
        ("<NoOfSymbols>3", "<NoOfSymbols>2", "`f0` has values that cannot be read"),
        ("<Length>15", "<Length>9999999999999", "`f0` has its values out of place"),
        ("<BitOffset>2", "<BitOffset>1", "`f1` has its bits out of place"),
        ("<BitWidth>2", "<BitWidth>64", "`f0` takes too many bits"),
        ("<Bias>0", "<Bias>1", "row 3 refers to a value that the field `f0` does not have"),
        (">f1<", ">f0<", "`f0` is there twice"),
        ("\x04x\0", "\x03x\0", "`f1` has values that cannot be read"),
    ] {
        let error = rows_in(&edited(&sample(), old.as_bytes(), new.as_bytes())).unwrap_err().to_string();
        assert!(error.contains(message), "{new}: {error}");
    }
}

#[test]
fn the_ways_of_other_writers_are_no_damage() {
    for (old, new) in [
        ("<?xml", "\u{FEFF}<?xml"),
        ("\r\n\0", "\n\0"),
        ("<Compression></Compression>", "<Compression/>"),
        ("</QvdT", "<EncryptionInfo>\r\n </EncryptionInfo><ProfilingData><New>1</New></ProfilingData></QvdT"),
        ("<Type>UNKNOWN", "<Type>0"),
    ] {
        assert_eq!(rows_in(&edited(&sample(), old.as_bytes(), new.as_bytes())).unwrap(), 3, "{new}");
    }
}

#[test]
fn the_place_after_the_last_symbol_is_null_only_for_qvdrs() {
    let mut file = sample();
    *file.last_mut().unwrap() |= 3;
    assert!(rows_in(&file).is_err());
    let reader = Reader::new(Cursor::new(edited(&file, b"50689", b"50699"))).unwrap();
    assert_eq!(read(&reader).unwrap()[0], [Some(Number(1.0)), Some(Number(2.0)), None]);
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused_at_once() {
    let file = sample();
    assert!((0..file.len()).all(|length| Reader::new(Cursor::new(&file[..length])).is_err()));
}

fn mutate(file: &mut Vec<u8>, dice: &mut Rng) {
    const NUMBERS: [i128; 14] =
        [0, 1, -1, -2, 7, 8, 33, 56, 64, (1 << 31) - 1, 1 << 32, 1 << 40, 1 << 63, (1 << 64) - 1];
    let data = file.iter().position(|byte| *byte == 0).unwrap_or(0);
    let [anywhere, in_data] = [dice.usize(..file.len()), dice.usize(data..file.len())];
    let near = anywhere..file.len().min(anywhere + dice.usize(..40));
    match dice.u8(..8) {
        0 => file[anywhere] = dice.u8(..),
        1 => drop(file.drain(near)),
        2 => drop(file.splice(anywhere..anywhere, file[near].to_vec())),
        3 | 4 => file[in_data] ^= 1 << dice.u8(..8),
        _ => {
            let starts = (1..data).filter(|&at| file[at - 1] == b'>' && b"-0123456789".contains(&file[at]));
            let Some(start) = dice.choice(starts.collect::<Vec<_>>()) else { return };
            let length = file[start..].iter().take_while(|byte| **byte != b'<').count();
            let number = if dice.bool() { dice.i128(0..40) } else { NUMBERS[dice.usize(..NUMBERS.len())] };
            file.splice(start..start + length, number.to_string().into_bytes());
        }
    }
}

/// `QVD_FUZZ_SEEDS` makes the run longer.
#[test]
fn mutated_files_are_read_or_refused() {
    let seeds = std::env::var("QVD_FUZZ_SEEDS").map_or(100, |seeds| seeds.parse().unwrap());
    let mut outcomes = [0_u64; 2];
    for seed in 0..seeds {
        let dice = &mut Rng::with_seed(seed);
        let (fields, rows) = (dice.usize(1..4), [0, 1, 20, 20][seed as usize % 4]);
        let intact = write(&random_table(dice, fields, rows), header(fields));
        for _ in 0..50 {
            let mut file = intact.clone();
            (0..dice.u8(1..4)).for_each(|_| mutate(&mut file, dice));
            let outcome = std::panic::catch_unwind(|| rows_in(&file).is_ok());
            assert!(outcome.is_ok(), "seed {seed}: {}", file.escape_ascii());
            outcomes[usize::from(outcome.unwrap())] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count > seeds * 5), "too few get past the header, or fail: {outcomes:?}");
}
