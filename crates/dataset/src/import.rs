//! Arrow's many types, as other programs write them, to logical ones.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray, make_array};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::extension::{self, ExtensionType};
use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use highwater_core::Result;
use highwater_core::data::{Batch, Column, Flaw, Rows, Type, record_batch};

/// Names the logical type where Arrow's does not tell it.
const TYPE_KEY: &str = "highwater:type";

pub fn column_of(field: &Field) -> Column {
    let ty = match field.extension_type_name() {
        Some(extension::Uuid::NAME) => Type::Uuid,
        Some(extension::Json::NAME) => Type::Json,
        _ => type_of(field.data_type()),
    };
    let noted = field.metadata().get(TYPE_KEY).and_then(|name| name.parse::<Type>().ok());
    Column {
        nullable: field.is_nullable(),
        ..Column::new(field.name(), noted.filter(|noted| noted.arrow() == ty.arrow()).unwrap_or(ty))
    }
}

/// The field that [`column_of`] takes for this column.
pub fn field_of(column: &Column) -> Field {
    let field = Field::new(&column.name, column.ty.arrow(), column.nullable);
    match column.ty {
        Type::Uuid => field.with_extension_type(extension::Uuid),
        ty if type_of(&ty.arrow()) == ty => field,
        ty => field.with_metadata([(TYPE_KEY.to_owned(), ty.to_string())]),
    }
}

fn type_of(data_type: &DataType) -> Type {
    use DataType::*;
    let digits = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond | TimeUnit::Nanosecond => 6,
    };
    match data_type {
        Null => Type::Unknown,
        Boolean => Type::Bool,
        Int8 | UInt8 | Int16 => Type::Int16,
        UInt16 | Int32 => Type::Int32,
        UInt32 | Int64 => Type::Int64,
        UInt64 => Type::Decimal(20, 0),
        Float16 | Float32 => Type::Float32,
        Float64 => Type::Float64,
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => {
            let scale = u8::try_from(*scale).ok().filter(|scale| scale <= precision);
            scale.map_or(Type::Numeric, |scale| Type::decimal((precision - scale).into(), scale.into()))
        }
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::Bytes,
        Date32 | Date64 => Type::Date,
        Time32(unit) | Time64(unit) => Type::Time(digits(unit)),
        Timestamp(unit, None) => Type::Timestamp(digits(unit)),
        Timestamp(unit, Some(_)) => Type::Instant(digits(unit)),
        Dictionary(_, values) => type_of(values),
        nested if nested.is_nested() => Type::Json,
        _ => Type::TEXT,
    }
}

/// A batch of any Arrow types as one of `columns`, which [`column_of`] gave for its fields.
pub fn import(batch: &RecordBatch, columns: &[Column]) -> Result<Batch> {
    let (mut arrays, mut flaws) = (Vec::new(), Vec::new());
    for ((array, field), column) in batch.columns().iter().zip(batch.schema_ref().fields()).zip(columns) {
        let imported = if column.ty == Type::Json && array.data_type().is_nested() {
            to_json(field, array)?
        } else {
            convert(array, &column.ty.arrow())?
        };
        if let DataType::Timestamp(TimeUnit::Nanosecond, _) | DataType::Time64(TimeUnit::Nanosecond) = array.data_type()
        {
            let nanos = cast(array, &DataType::Int64)?;
            let nanos = nanos.as_primitive::<arrow_array::types::Int64Type>().iter().enumerate();
            flaws.extend(nanos.filter(|(_, nanos)| nanos.is_some_and(|nanos| nanos % 1000 != 0)).map(|(row, _)| {
                Flaw {
                    row,
                    check: format!("fits({})", column.name),
                    message: format!("`{}` has digits past the microsecond", column.name),
                }
            }));
        }
        arrays.push(imported);
    }
    Ok(Batch::Rows(Rows { values: record_batch(columns, arrays, batch.num_rows())?, flaws }))
}

/// Converts between Arrow types, and fails on a value that does not fit.
pub fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    // A zone is only a label on an instant, and the library would want to look it up.
    let labelled = |array: &ArrayRef, zone: &Option<Arc<str>>| match array.data_type() {
        DataType::Timestamp(unit, _) => {
            array.to_data().into_builder().data_type(DataType::Timestamp(*unit, zone.clone())).build().map(make_array)
        }
        _ => Ok(array.clone()),
    };
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    Ok(match to {
        _ if array.data_type() == to => array.clone(),
        DataType::Timestamp(unit, zone) => {
            labelled(&cast_with_options(&labelled(array, &None)?, &DataType::Timestamp(*unit, None), &strict)?, zone)?
        }
        _ => cast_with_options(array, to, &strict)?,
    })
}

fn to_json(field: &FieldRef, array: &ArrayRef) -> Result<ArrayRef> {
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut encoder = make_encoder(field, array, &options)?;
    let json = (0..array.len()).map(|row| {
        let mut json = Vec::new();
        array.is_valid(row).then(|| encoder.encode(row, &mut json))?;
        String::from_utf8(json).ok()
    });
    Ok(Arc::new(json.collect::<StringArray>()))
}
