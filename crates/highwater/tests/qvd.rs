//! QVD files that other programs wrote, as sources and as targets. PyQvd judges what Highwater makes of them.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod support;

use std::path::PathBuf;
use std::sync::LazyLock;

use highwater_testkit::Python;
use highwater_testkit::ends::{PYQVD, kind};
use serde_json::{Value, json};
use support::{Trial, sorted};

/// `make` lays a file out in Qlik's manner, from a name, a type, a pattern, tags and values for each field. A value
/// is a number, a text, or both in a list. `dump` gives the same form back.
const SCRIPT: &str = r#"
import pathlib, struct, pyqvd
from pyqvd.io.reader import QvdFileReader
def stored(value):
    number, text = value if isinstance(value, list) else (None, value) if isinstance(value, str) else (value, None)
    kind, data = (0, b'') if number is None else (1, struct.pack('<i', number)) if isinstance(number, int) else (2, struct.pack('<d', number))
    return bytes([kind]) + data if text is None else bytes([kind + 4]) + data + text.encode() + b'\0'
def elements(**content):
    return ''.join(f'<{name}>{text}</{name}>\r\n' for name, text in content.items())
def make(path, fields):
    xml, data, columns = '', b'', []
    for place, (name, kind, pattern, tags, values) in enumerate(fields):
        symbols = list(dict.fromkeys(stored(value) for value in values if value is not None))
        bias = -2 if None in values else 0
        columns.insert(0, [0 if value is None else symbols.index(stored(value)) - bias for value in values])
        xml += elements(QvdFieldHeader=elements(
            FieldName=name, BitOffset=8 * (len(fields) - 1 - place), BitWidth=8, Bias=bias,
            NumberFormat=elements(Type=kind, nDec=0, UseThou=0, Fmt=pattern, Dec='', Thou=''), NoOfSymbols=len(symbols),
            Offset=len(data), Length=sum(map(len, symbols)), Comment=f'about {name}',
            Tags=''.join(elements(String=tag) for tag in tags.split())))
        data += b''.join(symbols)
    index = b''.join(map(bytes, zip(*columns)))
    header = elements(QvdTableHeader=elements(
        QvBuildNo=50668, CreatorDoc='sales.qvw', CreateUtcTime='2024-01-01 00:00:00', SourceCreateUtcTime='',
        SourceFileUtcTime='', SourceFileSize=-1, StaleUtcTime='', TableName='Sales', Fields=xml, Compression='',
        RecordByteSize=len(fields), NoOfRecords=len(columns[0]), Offset=len(data), Length=len(index),
        Lineage=elements(LineageInfo=elements(Discriminator='INLINE;', Statement='')), Comment='nightly'))
    pathlib.Path(path).parent.mkdir(exist_ok=True)
    pathlib.Path(path).write_bytes(header.encode() + b'\0' + data + index)
def dump(path):
    def plain(value):
        pair = value and [value.calculation_value, value.display_value]
        return pair and (pair if isinstance(value, (pyqvd.DualIntegerValue, pyqvd.DualDoubleValue)) else pair[0])
    reader = QvdFileReader(path)
    rows, header = sorted(reader.read().data, key=lambda row: row[0].calculation_value), reader._header
    assert (header.table_name, header.comment, header.lineage[0].discriminator) == ('Sales', 'nightly', 'INLINE;')
    assert all(field.comment == f'about {field.field_name}' for field in header.fields)
    return [[field.field_name, field.number_format.type, field.number_format.fmt or '', ' '.join(field.tags),
        [plain(row[place]) for row in rows]] for place, field in enumerate(header.fields)]
def answer(function, *arguments):
    return globals()[function](*arguments)
"#;

static PYTHON: LazyLock<Python> = LazyLock::new(|| Python::start(PYQVD.0, PYQVD.1, SCRIPT));

const DATE_TAGS: &str = "$numeric $integer $timestamp $date";
const AMERICAN: &str = "M/D/YYYY h:mm:ss[.fff] TT";

fn sales() -> Value {
    json!([
        ["id", "UNKNOWN", "", "$numeric $integer $key", [[1, "1"], [2, "2"], [3, "3"]]],
        ["born", "DATE", "", "", [40182, null, 25569]],
        ["due", "UNKNOWN", "", DATE_TAGS, [[40182, "1/4/2010"], [40183, "1/5/2010"], null]],
        [
            "at",
            "TIMESTAMP",
            AMERICAN,
            "$numeric $timestamp",
            [[45292, "1/1/2024 12:00:00 AM"], [45292.25, "1/1/2024 6:00:00 AM"], [45292.5, "1/1/2024 12:00:00 PM"]]
        ],
        ["price", "MONEY", "$#,##0.00", "$numeric $integer", [[1200, "$1,200.00"], [5, "$5.00"], [7, "$7.00"]]],
        ["rgb", "UNKNOWN", "", "", ["05131D", [8.45e86, "845E84"], [0, "000000"]]],
        ["month", "UNKNOWN", "", "$numeric $integer", [[1, "Jan"], [2, "Feb"], [1, "Jan"]]],
        ["note", "REAL", "", "$ascii $text", ["", "b", null]],
        ["spare", "UNKNOWN", "", "", [null, null, null]],
    ])
}

fn make(trial: &Trial, role: &str, fields: &Value) -> PathBuf {
    let path = trial.folder.path().join(role).join("t.qvd");
    PYTHON.ask(&json!(["make", path, fields]));
    path
}

/// The target is [`sales`], and the source has the same rows.
fn takeover() -> (Trial, PathBuf) {
    let mut trial = Trial::new(kind("sqlite"), kind("qvd"));
    trial.source.sql(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, born DATE, due DATE, at TIMESTAMP, price NUMERIC(9, 2), rgb TEXT, month TEXT, note TEXT);
         INSERT INTO t VALUES (1, '2010-01-04', '2010-01-04', '2024-01-01 00:00:00', 1200, '05131D', 'Jan', ''),
           (2, NULL, '2010-01-05', '2024-01-01 06:00:00', 5, '845E84', 'Feb', 'b'),
           (3, '1970-01-01', NULL, '2024-01-01 12:00:00', 7, '000000', 'Jan', NULL)",
    );
    trial.table("{mode: merge, cursor: at}");
    let path = make(&trial, "target", &sales());
    (trial, path)
}

#[test]
fn a_file_from_qlik_is_typed_by_its_symbols() {
    let mut trial = Trial::new(kind("qvd"), kind("parquet"));
    make(&trial, "source", &sales());
    trial.table("{}");
    trial.run("run");
    trial.job(&json!({ "source": "file:source", "tables": { "dropped": { "from": "*.qvd" } } }));
    trial.run("run");
    let columns = ["id", "born", "at", "price", "rgb"];
    assert_eq!(trial.rows("dropped", &columns), trial.rows("t", &columns));
    assert_eq!(
        trial.rows("t", &["id", "born", "due", "at", "price", "rgb", "month", "note", "spare"]),
        [
            "1|2010-01-04|2010-01-04|2024-01-01 00:00:00|1200|05131D|Jan||NULL",
            "2|NULL|2010-01-05|2024-01-01 06:00:00|5|845E84|Feb|b|NULL",
            "3|1970-01-01|NULL|2024-01-01 12:00:00|7|000000|Jan|NULL|NULL",
        ]
    );
}

#[test]
fn a_takeover_resumes_at_the_highest_value_and_keeps_every_symbol() {
    let (trial, path) = takeover();
    trial.run("verify");
    let report = trial.run("run");
    assert_eq!((&report["read"], &report["unchanged"]), (&json!(1), &json!(1)));
    assert_eq!(PYTHON.ask(&json!(["dump", path])), sales());
}

#[test]
fn new_values_look_like_the_old_and_those_beside_them_are_untouched() {
    let (mut trial, path) = takeover();
    trial.source.sql(
        "UPDATE t SET at = '2024-01-02 18:00:00', note = 'é' WHERE id = 2;
         INSERT INTO t VALUES (4, '2010-01-05', '2010-01-06', '2024-01-03 00:00:00', 9.5, '123456', 'Feb', 'b'),
           (5, NULL, NULL, '2024-01-03 00:00:00', 1200, '0', 'Mar', NULL)",
    );
    let report = trial.run("run");
    assert_eq!((&report["inserted"], &report["updated"]), (&json!(2), &json!(1)));
    let midnight = json!([45294, "1/3/2024 12:00:00 AM"]);
    let merged = json!([
        ["id", "UNKNOWN", "", "$numeric $integer $key", [[1, "1"], [2, "2"], [3, "3"], [4, "4"], [5, "5"]]],
        ["born", "DATE", "", "", [40182, null, 25569, 40183, null]],
        [
            "due",
            "UNKNOWN",
            "",
            DATE_TAGS,
            [[40182, "1/4/2010"], [40183, "1/5/2010"], null, [40184, "2010-01-06"], null]
        ],
        [
            "at",
            "TIMESTAMP",
            AMERICAN,
            "$numeric $timestamp",
            [
                [45292, "1/1/2024 12:00:00 AM"],
                [45293.75, "1/2/2024 6:00:00 PM"],
                [45292.5, "1/1/2024 12:00:00 PM"],
                midnight,
                midnight
            ]
        ],
        [
            "price",
            "MONEY",
            "$#,##0.00",
            "$numeric",
            [[1200, "$1,200.00"], [5, "$5.00"], [7, "$7.00"], 9.5, [1200, "$1,200.00"]]
        ],
        ["rgb", "UNKNOWN", "", "", ["05131D", [8.45e86, "845E84"], [0, "000000"], [123456, "123456"], "0"]],
        ["month", "UNKNOWN", "", "", [[1, "Jan"], [2, "Feb"], [1, "Jan"], [2, "Feb"], "Mar"]],
        ["note", "REAL", "", "$text", ["", "é", null, "b", null]],
        ["spare", "UNKNOWN", "", "", [null, null, null, null, null]],
    ]);
    assert_eq!(PYTHON.ask(&json!(["dump", path])), merged);
    trial.run("verify");
    trial.run("run --full-refresh");
    assert_eq!(PYTHON.ask(&json!(["dump", path])), merged);
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_left_alone() {
    let (trial, path) = takeover();
    let theirs = std::fs::read(&path).unwrap();
    trial.run("run");
    for intact in [theirs, std::fs::read(&path).unwrap()] {
        let with = |old: &[u8], new: &[u8]| {
            let at = intact.windows(old.len()).position(|window| window == old).unwrap();
            [&intact[..at], new, &intact[at + old.len()..]].concat()
        };
        for (bytes, message) in [
            (intact[..intact.len() - 1].to_vec(), "t.qvd is not valid QVD: it is truncated"),
            (Vec::new(), "t.qvd is not valid QVD"),
            (with(b"\x0405131D", b"\x0905131D"), "`rgb` has values that cannot be read"),
            ([&intact[..intact.len() - 2], &[255, 255]].concat(), "row 3 refers to a value"),
            (with(b"</Compression>", b"lz4</Compression>"), "t.qvd: it is compressed"),
            (with(b"</QvdT", b"<EncryptionInfo><Key>1</Key></EncryptionInfo></QvdT"), "t.qvd: it is encrypted"),
        ] {
            std::fs::write(&path, &bytes).unwrap();
            trial.attempt("run").failed_saying(message);
            assert_eq!(std::fs::read(&path).unwrap(), bytes);
        }
    }
}

#[test]
fn a_run_that_stops_before_the_rename_changes_nothing() {
    let (mut trial, path) = takeover();
    trial.source.sql("INSERT INTO t (id, at) VALUES (4, '2024-02-01 00:00:00')");
    let before = std::fs::read(&path).unwrap();
    let mut paused = trial.pause_at("written");
    assert_eq!(trial.attempt("run").json["tables"][0]["status"], "busy");
    paused.0.kill().unwrap();
    paused.resume();
    assert_eq!(std::fs::read(&path).unwrap(), before);
    assert_eq!(trial.run("run")["inserted"], 1);
    assert_eq!(trial.rows("t", &["id"]), ["1", "2", "3", "4"]);
}

#[test]
fn types_and_the_key_survive_a_trip_through_a_bare_file() {
    let mut trial = Trial::new(kind("postgres"), kind("postgres"));
    trial.source.sql(
        "CREATE TABLE t (id bigint PRIMARY KEY, n numeric(20, 3), f float8, ok boolean, d date, z timestamptz, u uuid, b bytea, s text);
         INSERT INTO t SELECT i * 450359962737049, i ^ 4 / 7, 1.0 / i, i % 2 = 0, date '1850-01-01' + i * 7,
           timestamptz '1850-01-01 00:00+00' + i * interval '7 days 1.000001 seconds', md5(i::text)::uuid,
           int4send(i), nullif(lpad((i % 9)::text, 3, '0'), '000') FROM generate_series(1, 16000) i",
    );
    trial.run(&format!("sync {} copy.qvd --table t", trial.source.url()));
    trial.job(&json!({ "source": "copy.qvd", "tables": { "t": { "from": "copy", "mode": "merge" } } }));
    assert_eq!(trial.run("run")["inserted"], 16000);
    let types = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass";
    for sql in ["SELECT t::text FROM t", types] {
        assert!(sorted(trial.target.sql(sql)) == sorted(trial.source.sql(sql)), "{sql}");
    }
}

#[test]
fn a_field_with_no_values_takes_the_type_of_its_first() {
    let (mut trial, path) = takeover();
    trial.source.sql("ALTER TABLE t ADD COLUMN spare");
    trial.run("run");
    assert_eq!(PYTHON.ask(&json!(["dump", path])), sales());
    trial.source.sql("UPDATE t SET spare = 7 WHERE id = 3");
    assert_eq!(trial.run("run")["updated"], 1);
    let typed = json!(["spare", "INTEGER", "###0", "$numeric $integer", [null, null, 7]]);
    assert_eq!(PYTHON.ask(&json!(["dump", path]))[8], typed);
}

#[test]
fn codes_that_had_only_digits_can_get_letters() {
    let mut trial = Trial::new(kind("sqlite"), kind("qvd"));
    let id = |values: Value| json!(["id", "INTEGER", "", "", values]);
    let path = make(&trial, "target", &json!([id(json!([1])), ["zip", "UNKNOWN", "", "$numeric", [[150, "150"]]]]));
    trial.source.sql(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, zip TEXT);
         INSERT INTO t VALUES (1, '150'), (2, '0150'), (3, 'SW1'), (4, '151')",
    );
    trial.table("{mode: merge}");
    assert_eq!([trial.run("run")["unchanged"].take(), trial.run("run")["unchanged"].take()], [1, 4]);
    let zip = json!(["zip", "UNKNOWN", "", "", [[150, "150"], "0150", "SW1", [151, "151"]]]);
    assert_eq!(PYTHON.ask(&json!(["dump", path])), json!([id(json!([1, 2, 3, 4])), zip]));
}
